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

export class Dialog extends Component {
  override componentDidMount() {
    this.base?.addEventListener("cancel", closeDialog);
  }

  override componentDidUpdate() {
    const element = this.base as HTMLDialogElement;
    if (open && !element.open) element.showModal();
    if (!open && element.open) element.close();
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
