// The dialogs that add an endpoint and edit one.
import { h } from "preact";
import { go, linkTo } from "../core/address";
import { call, path, post } from "../core/api";
import { redraw } from "../core/redraw";
import { ask, problemAt } from "../parts/dialog";
import { FieldProblem } from "../parts/fields";
import { confirmChange } from "../parts/toasts";
import { loadEventTypes } from "./event_types";
import { textField } from "./form_fields";
import { HeadersDraft } from "./headers";
import { ofApp } from "./link";
import type { Endpoint, EventType } from "./types";

const FIELDS = ["url", "description", "filterTypes", "channels", "throttleRate", "headers"];

const listOrNull = (names: string[]) => (names.length > 0 ? names : null);

class EndpointDraft {
  private readonly texts: Record<"url" | "description" | "channels" | "throttleRate", string>;
  private readonly chosen: Set<string>;
  private readonly types: EventType[];
  private readonly initial: Record<string, unknown>;

  constructor(types: EventType[], endpoint?: Endpoint) {
    this.texts = {
      url: endpoint?.url ?? "",
      description: endpoint?.description ?? "",
      channels: endpoint?.channels?.join(", ") ?? "",
      throttleRate: String(endpoint?.throttleRate ?? ""),
    };
    this.chosen = new Set(endpoint?.filterTypes);
    // The endpoint may have a type that is no longer offered.
    const unlisted = [...this.chosen].filter((name) => !types.some((type) => type.name === name));
    this.types = [...types, ...unlisted.map((name) => ({ name, description: "" }))];
    this.initial = this.values();
  }

  values(): Record<string, unknown> {
    const { url, description, channels } = this.texts;
    const rate = this.texts.throttleRate.trim();
    return {
      url,
      description,
      filterTypes: listOrNull([...this.chosen].sort()),
      channels: listOrNull(channels.split(/[\s,]+/).filter(Boolean)),
      // Any other text is passed on, and the gateway says what is wrong with it.
      throttleRate: /^\d{1,15}$/.test(rate) ? Number(rate) : rate || null,
    };
  }

  /** Only these fields are saved, so that an edit does not undo what someone else has changed in the others. */
  changes(): Record<string, unknown> {
    const isChanged = ([name, value]: [string, unknown]) =>
      JSON.stringify(value) !== JSON.stringify(this.initial[name]);
    return Object.fromEntries(Object.entries(this.values()).filter(isChanged));
  }

  get isChanged(): boolean {
    return Object.keys(this.changes()).length > 0;
  }

  private toggle(name: string): void {
    if (!this.chosen.delete(name)) this.chosen.add(name);
    redraw();
  }

  private typeChoices() {
    const problem = problemAt("filterTypes");
    return (
      <fieldset class="field" tabIndex={-1} aria-invalid={problem && "true"}>
        <legend class="label">Event types</legend>
        <div class="choices">
          {this.types.map(({ name, description }) => (
            <label class="check">
              <input type="checkbox" checked={this.chosen.has(name)} onClick={() => this.toggle(name)} />
              <div>
                <code>{name}</code>
                <div class="clipped quiet" title={description}>
                  {description}
                </div>
              </div>
            </label>
          ))}
        </div>
        <FieldProblem text={problem} />
        <small>With none chosen, the endpoint gets every type.</small>
      </fieldset>
    );
  }

  editor() {
    const draft = this.texts;
    return [
      textField({ draft, name: "url", label: "URL", placeholder: "https://example.com/webhooks", inputMode: "url" }),
      textField({ draft, name: "description", label: "Description" }),
      this.types.length > 0 && this.typeChoices(),
      textField({
        draft,
        name: "channels",
        label: "Channels",
        hint: "Separate them with commas, or leave this empty for all.",
      }),
      textField({
        draft,
        name: "throttleRate",
        label: "Rate limit",
        hint: "The most requests in a second. Messages over the limit wait.",
        inputMode: "numeric",
      }),
    ];
  }
}

export async function addEndpoint(): Promise<void> {
  const draft = new EndpointDraft(await loadEventTypes());
  const headers = new HeadersDraft();
  let isAdded = false;
  const add = async () => {
    const adding = post<Endpoint>(ofApp`endpoint`, { ...draft.values(), headers: headers.change().headers });
    await confirmChange(adding, "The endpoint is added.");
    isAdded = true;
    go(linkTo(path`endpoints/${(await adding).id}`));
  };
  ask({
    title: "Add an endpoint",
    isWide: true,
    fields: FIELDS,
    body: () => [draft.editor(), headers.editor()],
    offers: () => [{ label: "Add", run: add }],
    isEdited: () => !isAdded && (draft.isChanged || headers.isChanged),
  });
}

export const changeEndpoint = ({ id }: Endpoint, body: object, done: string) =>
  confirmChange(call(ofApp`endpoint/${id}`, { method: "PATCH", body }), done);

export async function editEndpoint(endpoint: Endpoint): Promise<void> {
  const draft = new EndpointDraft(await loadEventTypes(), endpoint);
  ask({
    title: "Edit the endpoint",
    isWide: true,
    fields: FIELDS.filter((field) => field !== "headers"),
    body: () => draft.editor(),
    offers: () => [{ label: "Save", run: () => changeEndpoint(endpoint, draft.changes(), "The endpoint is saved.") }],
    isEdited: () => draft.isChanged,
  });
}
