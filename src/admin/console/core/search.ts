import { call, explain } from "./api";
import { redraw } from "./redraw";
import type { MessageSummary } from "./types";

const PAGE_SIZE = 50;
// A page that scans takes the gateway most of a second of one core, so the user decides whether to go on.
const MOST_CALLS_UNASKED = 5;

/** The results of one search, as far as they have been read, and the selection among them. */
export class Search {
  rows: MessageSummary[] = [];
  readonly selected = new Set<string>();
  next: string | null = null;
  isLoading = false;
  problem?: string;
  private stopper = new AbortController();

  constructor(readonly filter: URLSearchParams) {}

  /** The old rows stay until the new ones come, so the page does not jump. */
  reload = () => this.load(null);
  loadMore = () => this.load(this.next);

  stop(): void {
    this.stopper.abort();
  }

  select(rows: MessageSummary[], isSelected: boolean): void {
    for (const { id } of rows) {
      if (isSelected) this.selected.add(id);
      else this.selected.delete(id);
    }
    redraw();
  }

  get selection(): MessageSummary[] {
    return this.rows.filter((row) => this.selected.has(row.id));
  }

  private async load(from: string | null): Promise<void> {
    this.stop();
    const { signal } = (this.stopper = new AbortController());
    Object.assign(this, { isLoading: true, problem: undefined });
    redraw();
    try {
      await this.readPages(from, signal);
    } catch (error) {
      if (signal.aborted) return;
      this.problem = explain(error);
    }
    this.isLoading = false;
    redraw();
  }

  private async readPages(from: string | null, signal: AbortSignal): Promise<void> {
    const rows = from === null ? [] : [...this.rows];
    const wanted = rows.length + PAGE_SIZE;
    const parameters = new URLSearchParams(this.filter);
    let cursor = from;
    for (let calls = 0; calls < MOST_CALLS_UNASKED && rows.length < wanted; ++calls) {
      parameters.set("limit", String(wanted - rows.length));
      if (cursor !== null) parameters.set("cursor", cursor);
      const page = await call<MessageSummary[]>(`messages?${parameters.toString()}`, { signal });
      rows.push(...page.data);
      this.rows = rows;
      this.next = cursor = page.next;
      redraw();
      if (cursor === null) return;
    }
  }
}
