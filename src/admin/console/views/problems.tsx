// The gateway's list of what is wrong, each with the button that is likeliest to mend it.
import { Component, h } from "preact";
import { linkTo, linkToComponent, parametersOf } from "../core/address";
import { adviceOn } from "../core/causes";
import { count, counted, inWords } from "../core/format";
import { components, errorGroups, mayAt } from "../core/gateway";
import { RowOrder } from "../core/pointer";
import { redraw } from "../core/redraw";
import { may } from "../core/session";
import type { Problem } from "../core/types";
import { Badge, Button, When } from "../parts/basics";
import { StartStopButton, toneOf } from "../parts/controls";
import { actOnSearch } from "../parts/search_actions";

function linkOf(problem: Problem): string | undefined {
  const { kind, component, destination } = problem;
  if (kind === "error_queue" && may("read_messages")) return linkTo("errors", { output: component });
  if (kind === "reload_failed") return linkTo("routes");
  if (kind === "flows_paused") return linkTo("flows", { paused: "true" });
  if (component) return linkToComponent(component);
  return destination ? linkTo("destinations", { search: destination }) : undefined;
}

function toolOf(problem: Problem) {
  const { kind, component: output, destination } = problem;
  const component = components().data?.find(({ name }) => name === output);
  if (kind === "stopped") return component?.state === "stopped" && <StartStopButton component={component} />;
  if (!output || !mayAt("modify_messages", output)) return null;
  if (kind === "error_queue") {
    return (
      <Button onClick={() => actOnSearch("reprocess", parametersOf({ queue: "error", output }))}>Reprocess</Button>
    );
  }
  const waiting = parametersOf({ state: "pending", output, destination });
  const hasBacklog = kind === "failing" && component?.state === "running" && component.queued > 0;
  return hasBacklog && <Button onClick={() => actOnSearch("retry-now", waiting)}>Retry now</Button>;
}

/** Returns advice only if the component's failures are of one kind, since no one advice fits several. */
function adviceAt(name: string | null) {
  const [first, ...others] = (errorGroups().data ?? []).filter(({ component }) => component === name);
  if (others.length === 0) return first && adviceOn(first.cause, first.status);
  return <a href={linkTo("errors", { output: name })}>They failed in {counted(others.length + 1, "way")}</a>;
}

// A problem's key leaves out its text, because the figures in that change.
const keyOf = ({ kind, component, destination, since }: Problem) =>
  JSON.stringify([kind, component, destination, kind === "alert" && since]);

function draw(problem: Problem) {
  const { kind, text, error, since, component } = problem;
  const href = linkOf(problem);
  return [
    <Badge tone={toneOf(kind)}>{inWords(kind).toLowerCase()}</Badge>,
    <div>
      <strong>{href ? <a href={href}>{text}</a> : text}</strong>
      {error && !text.includes(error) && <div class="reason">{error}</div>}
      <div class="quiet">
        {since && ["It began ", <When time={since} />, ". "]}
        {kind === "error_queue" && adviceAt(component)}
      </div>
    </div>,
    <div class="tools">{toolOf(problem)}</div>,
  ];
}

const SHOWN_UNASKED = 8;

export class ProblemList extends Component<{ problems: Problem[] }> {
  private readonly order = new RowOrder<{ key: string; problem: Problem }>();
  private showsAll = false;

  private readonly showAll = () => {
    this.showsAll = true;
    redraw();
  };

  render() {
    const { problems } = this.props;
    const shown = this.showsAll ? problems : problems.slice(0, SHOWN_UNASKED);
    // Problems that nothing else tells apart are numbered, so that none hides another.
    const seen = new Map<string, number>();
    const rows = shown.map((problem) => {
      const number = (seen.get(keyOf(problem)) ?? 0) + 1;
      seen.set(keyOf(problem), number);
      return { key: `${keyOf(problem)} ${number}`, problem };
    });
    return (
      <div>
        <ul class="problems">
          {this.order
            .arrange(this.base, rows, ({ key }) => key)
            .map(({ key, row, isGone }) => (
              <li key={key} data-key={key} class={isGone ? "gone" : ""}>
                {draw(row.problem)}
              </li>
            ))}
        </ul>
        {shown.length < problems.length && (
          <footer>
            <Button onClick={this.showAll}>Show {count(problems.length - shown.length)} more</Button>
          </footer>
        )}
      </div>
    );
  }
}
