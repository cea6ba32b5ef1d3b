// The one modal dialog. It stays open, with the gateway's reason, if its work fails.
import { Component, type ComponentChildren, h } from "preact";
import { ApiError, explain } from "../core/api";
import { redraw } from "../core/redraw";
import { Button, Notice } from "./basics";
import { onSubmit } from "./fields";
import { tell } from "./toasts";

export interface DialogButton {
  label: string;
  isDangerous?: boolean;
  isDisabled?: boolean;
  run: () => Promise<unknown>;
}

interface DialogSpec {
  title: string;
  isWide?: boolean;
  body: () => ComponentChildren;
  /** The dialog's buttons. Enter presses the last. */
  offers: () => DialogButton[];
  /** The fields whose mistakes the body shows itself, with problemAt(). */
  fields?: string[];
  /** Whether closing the dialog would lose something that the user typed. */
  isEdited?: () => boolean;
  onClose?: () => void;
}

let open: (DialogSpec & { problem?: string; wrongField?: string; isBusy?: boolean; isLeaving?: boolean }) | undefined;

export function ask(question: DialogSpec): void {
  close();
  open = question;
}

/** Why the gateway refused this field of the open dialog, if it did. */
export const problemAt = (field: string) => (open?.wrongField === field ? open.problem : undefined);

function close(): void {
  open?.onClose?.();
  open = undefined;
  redraw();
}

function setLeaving(isLeaving: boolean): void {
  if (open) open.isLeaving = isLeaving;
  redraw();
}

export function closeUnlessEdited(): void {
  if (open?.isEdited?.()) setLeaving(true);
  else close();
}

function warnOfEdit(event: Event): void {
  if (open?.isEdited?.()) event.preventDefault();
}

async function accept(offer: DialogButton | undefined): Promise<void> {
  const question = open;
  if (!offer || offer.isDisabled || !question || question.isBusy) return;
  Object.assign(question, { isBusy: true, problem: undefined, wrongField: undefined });
  redraw();
  try {
    await offer.run();
    if (open === question) close();
  } catch (error) {
    const wrongField = question.fields?.find((field) => error instanceof ApiError && error.field === field);
    Object.assign(question, { isBusy: false, problem: explain(error), wrongField });
    // The user may have closed it while the call was under way.
    if (open !== question) tell("bad", explain(error));
  }
  redraw();
}

function footerOf(offers: DialogButton[]) {
  const main = offers.at(-1);
  return (
    <footer class="tools" key="offers">
      <Button onClick={closeUnlessEdited}>Close</Button>
      {offers.slice(0, -1).map((offer) => (
        <Button onClick={() => accept(offer)}>{offer.label}</Button>
      ))}
      {main && (
        <button type="submit" class={main.isDangerous ? "danger" : "primary"} disabled={main.isDisabled}>
          {main.label}
        </button>
      )}
    </footer>
  );
}

const leavingFooter = () => (
  <footer class="tools" key="leaving">
    <strong role="alert">Your changes are not saved.</strong>
    <Button look="danger" onClick={close}>
      Discard them
    </Button>
    <Button look="primary" onClick={() => setLeaving(false)}>
      Keep editing
    </Button>
  </footer>
);

export class Dialog extends Component {
  private shown?: DialogSpec;
  private wrongField?: string;

  override componentDidMount() {
    const element = this.base as HTMLDialogElement;
    addEventListener("beforeunload", warnOfEdit);
    element.addEventListener("cancel", (event) => {
      // A file chooser that is dismissed sends this event too.
      if (event.target !== element) return;
      event.preventDefault();
      closeUnlessEdited();
    });
    // The browser closes the dialog at a second Esc whatever the page says. The event comes a moment after the closing,
    // and by then another question may be open.
    element.addEventListener("close", () => {
      if (element.open) return;
      this.shown = undefined;
      closeUnlessEdited();
    });
  }

  override componentWillUnmount() {
    removeEventListener("beforeunload", warnOfEdit);
    (this.base as HTMLDialogElement).close();
    close();
  }

  override componentDidUpdate() {
    const element = this.base as HTMLDialogElement;
    if (open?.wrongField !== this.wrongField) element.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
    this.wrongField = open?.wrongField;
    if (open === this.shown) return;
    this.shown = open;
    element.close();
    if (open) element.showModal();
  }

  render() {
    const offers = open?.offers() ?? [];
    return (
      <dialog class={open?.isWide ? "wide" : ""} aria-labelledby="dialog-title">
        {open && (
          <form onSubmit={onSubmit(() => accept(offers.at(-1)))} aria-busy={String(Boolean(open.isBusy))}>
            <h2 id="dialog-title">{open.title}</h2>
            <div class="dialog-body">{open.body()}</div>
            {open.problem && !open.wrongField && <Notice tone="bad">{open.problem}</Notice>}
            {open.isLeaving ? leavingFooter() : footerOf(offers)}
          </form>
        )}
      </dialog>
    );
  }
}
