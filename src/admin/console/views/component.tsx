import { h } from "preact";
import { type Address, linkTo } from "../core/address";
import { count } from "../core/format";
import { components, connectors, health } from "../core/gateway";
import { may } from "../core/session";
import type { Period, RouteComponent } from "../core/types";
import { Card, Empty, Facts, loaded, Page, Tile, type Tone, When } from "../parts/basics";
import { HealthBadge, ResetButton, StartStopButton } from "../parts/controls";
import { ThroughputCard } from "../parts/traffic";
import { ProblemList } from "./problems";
import { ConnectorTable } from "./routes";

function Counts({ component }: { component: RouteComponent }) {
  const search = (filter: Record<string, string>) => linkTo("messages", { output: component.name, ...filter });
  const tile = (label: string, value: number, href: string, about: string, tone: Tone = "plain") => (
    <Tile
      label={label}
      value={count(value)}
      href={may("read_messages") ? href : undefined}
      tone={value > 0 ? tone : "plain"}
    >
      {about}
    </Tile>
  );
  const failures = search({ outcome: "failed" });
  return (
    <div class="tiles two-rows">
      {tile("Queued", component.queued, search({ state: "pending" }), "not sent yet")}
      {tile("Sent", component.sent, search({ outcome: "sent" }), "since the reset")}
      {tile("Errors", component.errors, linkTo("errors", { output: component.name }), "since the reset", "bad")}
      {tile("Failed Queue", component.failed_queue, search({ queue: "failed" }), "at the fallback now", "warn")}
      {tile("Failed Archive", component.failed_archive, search({ queue: "failed_archive" }), "past the fallback")}
      {tile("Failed since reset", component.failed_since_reset, failures, "wherever they went")}
      {tile("Failed in all", component.failed_total, failures, "since it first started")}
    </div>
  );
}

const PAST_RETRIES = {
  stop: "The output stops, and keeps its queue",
  discard: "The message is discarded",
};

const AFTER_A_STOP = {
  last: "The last missed tick makes a message",
  all: "Missed ticks make messages, in order",
  skip: "Missed ticks make no message",
};

function Details({ component }: { component: RouteComponent }) {
  const traffic = ({ sent, failed }: Period) => `${count(sent)} sent, ${count(failed)} failed`;
  const { kind, retries_exceeded: setting, last_error, last_error_at, schedule } = component;
  const sends = kind !== "input";
  const onFailure = component.continues_on_failure ? "It takes on_failure" : "It goes to the Error Queue";
  const pastRetries = setting && setting !== "error" && PAST_RETRIES[setting];
  return (
    <Card title="Details">
      <Facts
        rows={[
          ["Schedule", schedule && <code>{schedule.cron}</code>],
          ["Time zone", schedule?.timezone],
          ["Next tick", schedule && <When time={schedule.next_tick_at} />],
          ["After a stop", schedule && AFTER_A_STOP[schedule.missed]],
          ["Received", !sends && count(component.received)],
          ["Last hour", sends && traffic(component.throughput.hour)],
          ["Last day", sends && traffic(component.throughput.day)],
          ["Continues on success", component.kind === "output" && (component.continues_on_success ? "yes" : "no")],
          ["When retries run out", pastRetries],
          [pastRetries ? "When a message is refused" : "When a message fails", sends && onFailure],
          ["Last error", last_error && [<div class="reason">{last_error}</div>, <When time={last_error_at} />]],
          ["Breaker", sends && component.breaker],
          ["Locker", component.locker.name],
          ["Id", <code>{component.id}</code>],
        ]}
      />
    </Card>
  );
}

function Found({ component }: { component: RouteComponent }) {
  const { name, kind, type } = component;
  const problems = (health().data?.problems ?? []).filter(
    (problem) => problem.component === name && problem.kind !== "stopped",
  );
  const own = (connectors().data ?? []).filter(({ from, to }) => from === name || to === name);
  return (
    <Page
      title={name}
      about={[<HealthBadge of={component} />, `${type} ${kind}`]}
      tools={[<ResetButton component={component} />, <StartStopButton component={component} />]}
    >
      {kind !== "input" && <Counts component={component} />}
      {problems.length > 0 && (
        <Card title="Needs attention">
          <ProblemList problems={problems} />
        </Card>
      )}
      <div class="columns">
        {kind !== "input" && <ThroughputCard components={[component]} />}
        <Details component={component} />
      </div>
      {own.length > 0 && <ConnectorTable connectors={own} />}
    </Page>
  );
}

export function ComponentView({ subject }: Address) {
  const all = components();
  const component = all.data?.find((each) => each.name === subject);
  if (component) return <Found component={component} />;
  return (
    <Page title={subject}>
      {loaded(all, () => (
        <Empty title="There is no such component">
          A reload may have removed it, or it is in a locker that you may not see.{" "}
          <a href="#/components">See all components</a>
        </Empty>
      ))}
    </Page>
  );
}
