// Views are functions of the state in these modules. Whoever changes some calls redraw(), and the whole page follows.

let draw: (() => void) | undefined;
let isDue = false;

export function drawWith(drawPage: () => void): void {
  draw = drawPage;
}

export function redraw(): void {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw?.();
  });
}
