// Edits a message. Only what the user changed is sent, so masked credentials and untouched bytes stay as they are.
import { h } from "preact";
import { path, post } from "../core/api";
import { base64Of, type Body, bytesOfHex, hexOf, indentedJson, isWhole, loadBody, rowsOf, textOf } from "../core/body";
import { size } from "../core/format";
import { redraw } from "../core/redraw";
import type { Message, Properties } from "../core/types";
import { Button, Notice } from "../parts/basics";
import { ask } from "../parts/dialog";
import { bind, Field } from "../parts/fields";
import { confirmChange } from "../parts/toasts";

const LARGEST_BODY = 64 * 1024 * 1024;
// The gateway derives these, or writes them with each failure.
const NOT_EDITABLE =
  /^(http:(method|path|query|header:(x-safe-.*|host|content-length|connection))|rhapsody:Error.*|ErrorDetail|Response(Code|Message|Body))$/;

class BodyDraft {
  text: string;
  private file?: File;
  private readonly initial: string;
  private readonly isHex: boolean;
  // A text area turns every line end into LF, and HL7 for one needs its CR back.
  private readonly lineEnds: string[];

  constructor(private readonly body: Body) {
    const text = textOf(body);
    this.isHex = text === null;
    this.lineEnds = [...new Set(text?.match(/\r\n?|\n/g))];
    this.text = this.initial = text?.replace(/\r\n?/g, "\n") ?? rowsOf(body.bytes, 16).map(hexOf).join("\n");
  }

  async change(): Promise<object> {
    if (this.file) {
      if (this.file.size > LARGEST_BODY) throw new Error(`a body may have at most ${size(LARGEST_BODY)}`);
      return { body_base64: base64Of(new Uint8Array(await this.file.arrayBuffer())) };
    }
    if (this.text === this.initial) return {};
    if (this.isHex) return { body_base64: base64Of(bytesOfHex(this.text)) };
    return { body: this.text.replaceAll("\n", this.lineEnds[0] ?? "\n") };
  }

  private hint(): string | undefined {
    if (this.isHex) return "It is not UTF-8 text, so its bytes are shown in hex.";
    const name = this.lineEnds[0]?.replace("\r", "CR").replace("\n", "LF");
    if (this.lineEnds.length > 1) return `Its line ends are mixed. If you change it, all become ${name}.`;
    return name && `Lines end in ${name}, and will when saved.`;
  }

  fields() {
    const chooseFile = (event: Event) => {
      this.file = (event.target as HTMLInputElement).files?.[0];
      redraw();
    };
    const indent = () => {
      this.text = indentedJson(this.text) ?? this.text;
      redraw();
    };
    return [
      isWhole(this.body) ? (
        <Field label="Body" hint={this.hint()}>
          <textarea rows={10} disabled={Boolean(this.file)} {...bind<"text">(this, "text")} />
        </Field>
      ) : (
        <Notice tone="info">
          At {size(this.body.size)} the body is too large to edit here. Download and replace it.
        </Notice>
      ),
      <div class="tools">
        {!this.isHex && /^\s*[[{]/.test(this.initial) && <Button onClick={indent}>Indent JSON</Button>}
        <label class="file">
          Or replace it with a file <input type="file" onChange={chooseFile} />
        </label>
      </div>,
    ];
  }
}

class PropertiesDraft {
  private rows: { name: string; value: string }[];
  private readonly initial: Map<string, string[]>;

  constructor(properties: Properties) {
    this.rows = Object.entries(properties)
      .filter(([name]) => !NOT_EDITABLE.test(name))
      .flatMap(([name, values]) => [values].flat().map((value) => ({ name, value })));
    this.initial = this.byName();
  }

  private byName(): Map<string, string[]> {
    const lists = new Map<string, string[]>();
    for (const { name, value } of this.rows) {
      if (name.trim() || value) lists.set(name.trim(), [...(lists.get(name.trim()) ?? []), value]);
    }
    return lists;
  }

  change(): object {
    const edited = this.byName();
    const changed = [...new Set([...this.initial.keys(), ...edited.keys()])]
      .filter((name) => JSON.stringify(edited.get(name)) !== JSON.stringify(this.initial.get(name)))
      .map((name) => [name, edited.get(name) ?? null] as const);
    return changed.length > 0 ? { properties: Object.fromEntries(changed) } : {};
  }

  private setRows(rows: typeof this.rows): void {
    this.rows = rows;
    redraw();
  }

  fields() {
    return (
      <fieldset>
        <legend class="label">Properties and headers</legend>
        {this.rows.map((row) => (
          <div class="pair">
            <input aria-label="Property name" placeholder="http:header:name" {...bind(row, "name")} />
            <input aria-label={`Value of ${row.name}`} {...bind(row, "value")} />
            <Button onClick={() => this.setRows(this.rows.filter((other) => other !== row))}>Remove</Button>
          </div>
        ))}
        <Button onClick={() => this.setRows([...this.rows, { name: "", value: "" }])}>Add a property</Button>
      </fieldset>
    );
  }
}

export async function editMessage(message: Message, canReprocess: boolean): Promise<void> {
  const body = new BodyDraft(await loadBody(message.copy));
  const properties = new PropertiesDraft(message.properties);
  const address = { target: message.target ?? "" };
  // If the edit is stored and reprocessing then fails, another try must not store it again.
  let stored = "{}";

  const save = async () => {
    const target = address.target === (message.target ?? "") ? {} : address;
    const edit = { ...(await body.change()), ...properties.change(), ...target };
    if (JSON.stringify(edit) === stored) return;
    await post(path`messages/${message.copy}/edit`, edit);
    stored = JSON.stringify(edit);
  };
  const saveAlone = async () => {
    await save();
    if (stored === "{}") throw new Error("nothing has been changed");
  };
  const saveAndReprocess = async () => {
    await save();
    await post(path`messages/${message.copy}/reprocess`);
  };
  const offers = [
    { label: "Save", run: () => confirmChange(saveAlone(), "Saved.") },
    { label: "Save and reprocess", run: () => confirmChange(saveAndReprocess(), "Saved, and on its way again.") },
  ];
  ask({
    title: "Edit the message",
    isWide: true,
    body: () => [
      message.target !== null && (
        <Field label="Target">
          <input {...bind(address, "target")} />
        </Field>
      ),
      body.fields(),
      properties.fields(),
    ],
    offers: canReprocess ? offers : offers.slice(0, 1),
  });
}
