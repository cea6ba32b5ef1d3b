import { h } from "preact";
import { linkTo } from "../core/address";
import { compact, count, counted, duration, size, sum } from "../core/format";
import { components, health, status } from "../core/gateway";
import { watch } from "../core/live";
import { totalRate } from "../core/samples";
import type { Destination, RouteComponent, Status } from "../core/types";
import { Card, Empty, loaded, Notice, Page, Tile } from "../parts/basics";
import { BacklogCard, ThroughputCard } from "../parts/traffic";
import { DestinationTable } from "./destinations";
import { ProblemList } from "./problems";

const MOST_DESTINATIONS = 10;

// Routers and redirectors only hand a message on, so counting them would count it twice.
const delivers = ({ kind, type }: RouteComponent) => kind === "output" && type !== "router" && type !== "redirector";

function Tiles({ now, outputs }: { now: Status; outputs: RouteComponent[] }) {
  const { used_bytes: used, limit_bytes: limit } = now.storage;
  const rate = totalRate(outputs);
  const atLeast = now.partial ? "≥ " : "";
  const inFailedQueues = sum(outputs.map((each) => each.failed_queue));
  return (
    <div class="tiles">
      <Tile label="Sent a second" value={compact(rate.sent)}>
        {count(sum(outputs.map((each) => each.throughput.hour.sent)))} in the last hour
      </Tile>
      <Tile label="Pending" value={count(now.queued)} href={linkTo("messages", { state: "pending" })}>
        copies waiting or being sent
      </Tile>
      <Tile
        label="Failed Queues"
        value={count(inFailedQueues)}
        tone={inFailedQueues > 0 ? "warn" : "plain"}
        href={linkTo("messages", { queue: "failed" })}
      >
        waiting at a fallback
      </Tile>
      <Tile label="Error Queue" value={atLeast + count(now.error)} tone={now.error ? "bad" : "plain"} href="#/errors">
        waiting for an operator
      </Tile>
      <Tile label="Storage" value={size(used)} tone={used > 0.8 * limit ? "warn" : "plain"}>
        {Math.round((100 * used) / limit)}% of {size(limit)}
      </Tile>
    </div>
  );
}

function Attention({ isUnused }: { isUnused: boolean }) {
  const { data, error } = health();
  if (!data) return <div>{loaded({ error }, () => null)}</div>;
  if (!data.ok) {
    return (
      <Card title="Needs attention">
        <ProblemList problems={data.problems} />
        {data.omitted > 0 && <footer>And {counted(data.omitted, "other problem")}</footer>}
      </Card>
    );
  }
  if (error) return <Notice tone="warn">The gateway's health is not known just now.</Notice>;
  if (!isUnused)
    return <Notice tone="good">All is well: nothing is failing, hanging, discarding, paused or stopped.</Notice>;
  return (
    <Card title="Getting started">
      <Empty title="No messages yet">
        Send one, and it shows here. <code>safegate send --help</code> has examples.
      </Empty>
    </Card>
  );
}

function TroubledDestinations() {
  const { data = [], next } = watch<Destination[]>(`destinations?troubled=true&limit=${MOST_DESTINATIONS}`, 3000);
  if (data.length === 0) return null;
  const more = next && <a href={linkTo("destinations", { troubled: "true" })}>See all</a>;
  return (
    <Card title="Destinations in trouble" tools={more}>
      <DestinationTable destinations={data} />
    </Card>
  );
}

function aboutGateway({ version, uptime_seconds, node, leader, nodes }: Status): string {
  const about = `safegate ${version}, up for ${duration(uptime_seconds)}`;
  if (!node) return about;
  const living = nodes ? `, one of ${counted(nodes.length, "living node")}` : "";
  return `${about}. This is ${node}${living}; ${leader ? `the leader is ${leader}` : "no leader is known"}.`;
}

export function Overview() {
  const now = status().data;
  const outputs = (components().data ?? []).filter(delivers);
  return (
    <Page title="Overview" about={now && aboutGateway(now)}>
      {now && <Tiles now={now} outputs={outputs} />}
      <Attention isUnused={now !== undefined && now.pending + now.error + now.finished === 0} />
      <div class="columns">
        <ThroughputCard components={outputs} />
        {now && <BacklogCard />}
      </div>
      <TroubledDestinations />
    </Page>
  );
}
