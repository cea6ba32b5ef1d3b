import { Component, type ComponentChildren, h } from "preact";
import { redraw } from "../core/redraw";

export interface Binding {
  value: string;
  onInput: (event: Event) => void;
}

export function onValue(take: (value: string) => void): Binding["onInput"] {
  return (event) => {
    take((event.target as HTMLInputElement).value);
    redraw();
  };
}

/** The attributes that tie a field to one member of a draft. */
export function bind<Key extends string>(draft: Record<NoInfer<Key>, string>, key: Key): Binding {
  return { value: draft[key], onInput: onValue((value) => (draft[key] = value)) };
}

export function onSubmit(submit: () => unknown): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    submit();
  };
}

export function FieldProblem({ text }: { text?: string }) {
  return text ? (
    <div class="field-problem" role="alert">
      {text}
    </div>
  ) : null;
}

interface FieldProps {
  label: string;
  hint?: ComponentChildren;
  problem?: string;
  children?: ComponentChildren;
}

export function Field(props: FieldProps) {
  return (
    <div class="field">
      <label>
        <span class="label">{props.label}</span>
        {props.children}
      </label>
      <FieldProblem text={props.problem} />
      {props.hint && <small>{props.hint}</small>}
    </div>
  );
}

interface ChoiceProps extends Binding {
  label: string;
  options: string[];
  /** What to call the empty value, if that may be chosen. */
  none?: string;
  nameOf?: (option: string) => string;
}

export function Choice({ label, options, none, nameOf = String, value, onInput }: ChoiceProps) {
  // A link may hold a value that is not among the options, and it must still show.
  const all = value && !options.includes(value) ? [...options, value] : options;
  return (
    <Field label={label}>
      <select aria-label={label} value={value} onInput={onInput}>
        {none && <option value="">{none}</option>}
        {all.map((option) => (
          <option value={option}>{nameOf(option)}</option>
        ))}
      </select>
    </Field>
  );
}

/** A text field for a time, because the browser's own time field refuses a date alone. */
export const TimeInput = ({ value, onInput }: Binding) => (
  <input placeholder="YYYY-MM-DD HH:MM" value={value} onInput={onInput} />
);

const TYPING_PAUSE_MS = 250;

/** A field that searches when the user pauses in typing. `value` is what was last searched for. */
export class SearchInput extends Component<{ value: string; search: (text: string) => void }> {
  private text = this.props.value;
  private searched = this.props.value;
  private timer?: number;

  private readonly type = onValue((text) => {
    this.text = text;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.props.search((this.searched = text)), TYPING_PAUSE_MS);
  });

  override componentWillReceiveProps({ value }: { value: string }) {
    if (value !== this.props.value && value !== this.searched) this.text = this.searched = value;
  }

  override componentWillUnmount() {
    clearTimeout(this.timer);
  }

  render() {
    return <input type="search" value={this.text} onInput={this.type} />;
  }
}
