// The headers that an endpoint gets with each request: their card, and their editor.
import { h } from "preact";
import { ApiError, call, request } from "../core/api";
import { watch } from "../core/live";
import { redraw } from "../core/redraw";
import { Button, Card, Facts, loaded } from "../parts/basics";
import { ask, problemAt } from "../parts/dialog";
import { bind, FieldProblem } from "../parts/fields";
import { confirmChange, reportFailure } from "../parts/toasts";
import { ofApp } from "./link";
import type { Endpoint, EndpointHeaders } from "./types";

interface HeaderRow {
  name: string;
  value: string;
  /** The API does not give out the value, which therefore stays as it is unless a new one is typed. */
  isHidden?: boolean;
}

export class HeadersDraft {
  private rows: HeaderRow[];
  private readonly initial: string;

  constructor(private readonly before: EndpointHeaders = { headers: {}, sensitive: [] }) {
    this.rows = [
      ...Object.entries(before.headers).map(([name, value]) => ({ name, value })),
      ...before.sensitive.map((name) => ({ name, value: "", isHidden: true })),
    ];
    this.initial = JSON.stringify(this.rows);
  }

  get isChanged(): boolean {
    return JSON.stringify(this.rows) !== this.initial;
  }

  change(): { headers: Record<string, string>; deleteHeaders: string[] } {
    const rows = this.rows.map((row) => ({ ...row, name: row.name.trim() })).filter((row) => row.name || row.value);
    const names = rows.map(({ name }) => name.toLowerCase());
    const repeated = rows.find((_, index) => names.indexOf(names[index] ?? "") !== index);
    if (names.includes("")) throw new ApiError(422, "A header needs a name.", "headers");
    if (repeated) throw new ApiError(422, `The header ${repeated.name} is given twice.`, "headers");
    const stored = [...Object.keys(this.before.headers), ...this.before.sensitive];
    return {
      headers: Object.fromEntries(rows.filter((row) => row.value || !row.isHidden).map((row) => [row.name, row.value])),
      deleteHeaders: stored.filter((name) => !names.includes(name.toLowerCase())),
    };
  }

  private setRows(rows: HeaderRow[]): void {
    this.rows = rows;
    redraw();
  }

  editor() {
    const problem = problemAt("headers");
    return (
      <fieldset tabIndex={-1} aria-invalid={problem && "true"}>
        <legend class="label">Headers</legend>
        <div>
          {this.rows.map((row) => (
            <div class="pair">
              <input
                aria-label="Header name"
                placeholder="Name"
                readOnly={row.isHidden === true}
                {...bind(row, "name")}
              />
              <input
                aria-label="Header value"
                placeholder={row.isHidden ? "Unchanged" : "Value"}
                {...bind(row, "value")}
              />
              <Button onClick={() => this.setRows(this.rows.filter((other) => other !== row))}>Remove</Button>
            </div>
          ))}
        </div>
        <Button onClick={() => this.setRows([...this.rows, { name: "", value: "" }])}>Add a header</Button>
        <FieldProblem text={problem} />
      </fieldset>
    );
  }
}

async function editHeaders(target: string): Promise<void> {
  const draft = new HeadersDraft((await call<EndpointHeaders>(target)).data);
  const save = () =>
    confirmChange(request(target, { method: "PATCH", body: draft.change() }), "The headers are saved.");
  ask({
    title: "Edit the headers",
    isWide: true,
    fields: ["headers"],
    body: () => draft.editor(),
    offers: () => [{ label: "Save", run: save }],
    isEdited: () => draft.isChanged,
  });
}

export function HeadersCard({ endpoint }: { endpoint: Endpoint }) {
  const target = ofApp`endpoint/${endpoint.id}/headers`;
  return (
    <Card title="Headers" tools={<Button onClick={() => reportFailure(editHeaders(target))}>Edit headers</Button>}>
      {loaded(watch<EndpointHeaders>(target, 30_000), ({ headers, sensitive }) => {
        const rows = [...Object.entries(headers), ...sensitive.map((name): [string, string] => [name, "(hidden)"])];
        return rows.length > 0 ? (
          <Facts rows={rows} />
        ) : (
          <p class="card-text quiet">No headers of your own are sent.</p>
        );
      })}
    </Card>
  );
}
