// Runs a page, which is the console or the portal: draws it, and follows its address, the pointer and the scrolling.
import { h, render, type VNode } from "preact";
import { type Address, currentAddress } from "./core/address";
import { awaitsFirstAnswer, beginDrawing, refreshAll } from "./core/live";
import { followPointer, holdingStill } from "./core/pointer";
import { drawWith, redraw } from "./core/redraw";
import { enterScrollPosition, keepScrollPositions, restoreScrollPosition } from "./core/scroll_position";
import { closeUnlessEdited } from "./parts/dialog";
import { forgetToasts } from "./parts/toasts";

interface PageSpec {
  /** Signs in with the token in the address, if there is one. It is called whenever the address changes. */
  followLink: () => void;
  isSignedIn: () => boolean;
  draw: (address: Address) => VNode;
  titleOf: (address: Address) => string;
}

export function startPage(page: PageSpec): void {
  let root: Element | undefined;
  let address = currentAddress();

  drawWith(() => {
    beginDrawing();
    if (!page.isSignedIn()) forgetToasts();
    holdingStill(() => {
      root = render(<div>{page.draw(address)}</div>, document.body, root);
    });
    if (page.isSignedIn())
      restoreScrollPosition(awaitsFirstAnswer() || document.querySelector("main [aria-busy=true]") !== null);
    document.title = page.titleOf(address);
  });

  addEventListener("hashchange", () => {
    page.followLink();
    const before = address;
    address = currentAddress();
    closeUnlessEdited();
    const isReturn = enterScrollPosition();
    // A change of filters leaves the user where they are typing.
    if (address.view === before.view && address.subject === before.subject) return;
    document.querySelector("main")?.focus({ preventScroll: true });
    if (!isReturn) scrollTo(0, 0);
  });

  followPointer();
  keepScrollPositions();
  enterScrollPosition();
  document.addEventListener("visibilitychange", refreshAll);
  redraw();
}
