import { h } from "preact";
import { count, inWords } from "../core/format";
import { watch } from "../core/live";
import type { Job } from "../core/types";
import { Badge, Button, Card, Empty, loaded, Page, When } from "../parts/basics";
import { cancelJob } from "../parts/jobs";
import { type Column, Table } from "../parts/table";

function condition({ state, cancelled, failed }: Job) {
  if (state === "running") return <Badge tone="info">running</Badge>;
  return cancelled ? <Badge tone="plain">stopped</Badge> : <Badge tone={failed > 0 ? "warn" : "good"}>done</Badge>;
}

const COLUMNS: Column<Job>[] = [
  { title: "Action", cell: (row) => inWords(row.action) },
  { title: "State", cell: condition },
  { title: "Started", cell: (row) => <When time={row.started_at} /> },
  { title: "By", cell: (row) => row.user },
  { title: "Matched", look: "number", cell: (row) => count(row.matched) },
  { title: "Done", look: "number", cell: (row) => count(row.done) },
  { title: "Not done", look: "number", cell: (row) => count(row.failed) },
  { title: "Last error", look: "wide", cell: (row) => <div class="reason">{row.last_error}</div> },
  {
    title: "Actions",
    look: "buttons",
    cell: (row) => row.state === "running" && <Button onClick={() => cancelJob(row)}>Stop</Button>,
  },
];

export function Jobs() {
  const none = (
    <Empty title="No jobs since the gateway started">
      An action on all that match, in <a href="#/messages">Output search</a> or the <a href="#/errors">Error Queue</a>,
      runs as a job.
    </Empty>
  );
  return (
    <Page title="Jobs" about="A job goes on if you close this page. A restart of the gateway ends it.">
      <Card title="Recent jobs">
        {loaded(watch<Job[]>("jobs", 1000), (jobs) =>
          jobs.length > 0 ? <Table rows={jobs} columns={COLUMNS} keyOf={(row) => row.id} /> : none,
        )}
      </Card>
    </Page>
  );
}
