import { Component, type ComponentChildren, h } from "preact";
import { explain } from "../core/api";
import { dateAndTime, fromNow } from "../core/format";
import type { Live } from "../core/live";
import { redraw } from "../core/redraw";
import type { Copy } from "../core/types";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

interface Parent {
  children?: ComponentChildren;
}

export function Page(props: Parent & { title: string; about?: ComponentChildren; tools?: ComponentChildren }) {
  return (
    <div class="page">
      <header class="page-head">
        <div>
          <h1>{props.title}</h1>
          {props.about && <div class="about">{props.about}</div>}
        </div>
        <div class="tools">{props.tools}</div>
      </header>
      {props.children}
    </div>
  );
}

export function Card({ title, tools, children }: Parent & { title: string; tools?: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div class="tools">{tools}</div>
      </header>
      {children}
    </section>
  );
}

export function Tile(props: Parent & { label: string; value: string; href?: string; tone?: Tone }) {
  return h(
    props.href ? "a" : "div",
    { class: `tile ${props.tone ?? "plain"}`, href: props.href },
    <span class="label">{props.label}</span>,
    <strong>{props.value}</strong>,
    <span class="quiet">{props.children}</span>,
  );
}

export function Badge({ tone, children }: Parent & { tone: Tone }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function StateBadge({ state }: { state: Copy["state"] }) {
  const tones: Partial<Record<Copy["state"], Tone>> = { pending: "info", error: "bad", finished: "good" };
  return <Badge tone={tones[state] ?? "plain"}>{state}</Badge>;
}

interface ButtonProps extends Parent {
  onClick: () => unknown;
  look?: "primary" | "danger" | "subtle";
}

/** If onClick returns a promise, the button ignores clicks until that has settled. */
export class Button extends Component<ButtonProps> {
  private isBusy = false;

  private readonly click = () => {
    const work = this.isBusy || this.props.onClick();
    if (!(work instanceof Promise)) return;
    this.setBusy(true);
    void work.finally(() => this.setBusy(false));
  };

  private setBusy(isBusy: boolean): void {
    this.isBusy = isBusy;
    redraw();
  }

  render() {
    return (
      <button type="button" class={this.props.look} aria-disabled={this.isBusy && "true"} onClick={this.click}>
        {this.props.children}
      </button>
    );
  }
}

export function Tabs<T extends string>(props: { label: string; all: T[]; chosen: T; choose: (tab: T) => void }) {
  return (
    <div class="tabs" role="group" aria-label={props.label}>
      {props.all.map((tab) => (
        <button type="button" aria-pressed={String(tab === props.chosen)} onClick={() => props.choose(tab)}>
          {tab}
        </button>
      ))}
    </div>
  );
}

export function When({ time }: { time: string | null }) {
  if (!time) return <span class="quiet">–</span>;
  return (
    <time dateTime={time} title={`${dateAndTime(time)}\n${time}`}>
      {fromNow(time)}
    </time>
  );
}

/** The rows without a value are left out. */
export function Facts({ rows }: { rows: [string, ComponentChildren | undefined][] }) {
  return (
    <dl class="facts">
      {rows
        .filter(([, value]) => value !== null && value !== undefined && value !== false)
        .map(([name, value]) => (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Empty({ title, children }: Parent & { title: string }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <div>{children}</div>
    </div>
  );
}

export function Notice({ tone, children }: Parent & { tone: Tone }) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

export const Loading = () => <div class="empty quiet loading">Loading…</div>;

/** Shows the data once there is some, and until then why there is none. */
export function loaded<T>({ data, error }: Live<T>, show: (data: T) => ComponentChildren): ComponentChildren {
  if (data !== undefined) return show(data);
  return error ? <Notice tone="bad">{explain(error)}</Notice> : <Loading />;
}
