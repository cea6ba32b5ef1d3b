// The one modal dialog. It stays open, with the gateway's reason, if its work fails.
import { Component, type ComponentChildren, h } from "preact";
import { explain } from "../core/api";
import { redraw } from "../core/redraw";
import { Button, Notice } from "./basics";
import { onSubmit } from "./fields";

interface Offer {
  label: string;
  isDangerous?: boolean;
  run: () => Promise<unknown>;
}

interface Question {
  title: string;
  isWide?: boolean;
  body: () => ComponentChildren;
  /** The last is the one that Enter takes. */
  offers: Offer[];
}

let open: (Question & { problem?: string; isBusy?: boolean }) | undefined;

export function ask(question: Question): void {
  open = question;
  redraw();
}

export function closeDialog(): void {
  open = undefined;
  redraw();
}

async function accept(offer: Offer | undefined): Promise<void> {
  const question = open;
  if (!offer || !question || question.isBusy) return;
  Object.assign(question, { isBusy: true, problem: undefined });
  redraw();
  try {
    await offer.run();
    if (open === question) open = undefined;
  } catch (error) {
    Object.assign(question, { isBusy: false, problem: explain(error) });
  }
  redraw();
}

/** The event comes a moment after the closing, and by then another question may be open. */
function noticeClosing({ target }: Event): void {
  if (!(target as HTMLDialogElement).open) closeDialog();
}

export class Dialog extends Component {
  private shown?: Question;

  override componentDidMount() {
    this.base?.addEventListener("close", noticeClosing);
  }

  override componentWillUnmount() {
    (this.base as HTMLDialogElement).close();
    open = undefined;
  }

  override componentDidUpdate() {
    const element = this.base as HTMLDialogElement;
    if (open === this.shown) return;
    this.shown = open;
    element.close();
    if (open) element.showModal();
  }

  render() {
    const main = open?.offers.at(-1);
    return (
      <dialog class={open?.isWide ? "wide" : ""} aria-labelledby="dialog-title">
        {open && (
          <form onSubmit={onSubmit(() => accept(main))} aria-busy={String(Boolean(open.isBusy))}>
            <h2 id="dialog-title">{open.title}</h2>
            <div class="dialog-body">{open.body()}</div>
            {open.problem && <Notice tone="bad">{open.problem}</Notice>}
            <footer class="tools">
              <Button onClick={closeDialog}>Close</Button>
              {open.offers.slice(0, -1).map((offer) => (
                <Button onClick={() => accept(offer)}>{offer.label}</Button>
              ))}
              {main && (
                <button type="submit" class={main.isDangerous ? "danger" : "primary"}>
                  {main.label}
                </button>
              )}
            </footer>
          </form>
        )}
      </dialog>
    );
  }
}
