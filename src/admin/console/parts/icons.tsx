import { h } from "preact";

const STROKES = {
  overview: "M2 10h3.5l2.5-6 4 12 2.5-6H18",
  routes: "M2 8h4v4H2zM14 3h4v4h-4zM14 13h4v4h-4zM6 10h4M14 5h-4v10h4",
  components: "M3 3h5.5v5.5H3zM11.5 3H17v5.5h-5.5zM3 11.5h5.5V17H3zM11.5 11.5H17V17h-5.5z",
  destinations: "M10 2.5a7.5 7.5 0 1 0 .01 0M10 6.5a3.5 3.5 0 1 0 .01 0M10 10h.01",
  flows: "M2 5h16M2 10h11M2 15h14M15 2.5L18 5l-3 2.5",
  applications: "M8 3a3 3 0 1 0 .01 0M2.5 17a5.5 5.5 0 0 1 11 0M13.5 3.5a3 3 0 0 1 0 5M15.5 12.5a5.5 5.5 0 0 1 2 4.5",
  search: "M9 3a6 6 0 1 0 .01 0M13.5 13.5l4 4",
  errors: "M10 3l8 14H2zM10 8.5v3.5M10 14.5h.01",
  jobs: "M3 5l1.5 1.5L7 4M10 5.5h7M3 13l1.5 1.5L7 12M10 13.5h7",
  state: "M7 3H5v5l-2 2 2 2v5h2M13 3h2v5l2 2-2 2v5h-2",
};

export type IconName = keyof typeof STROKES;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
      <path d={STROKES[name]} />
    </svg>
  );
}
