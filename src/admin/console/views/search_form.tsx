// The filters of a search. Their names are the API's, and the address holds them.
import { Component, h } from "preact";
import { go, linkTo } from "../core/address";
import { ADVICE } from "../core/causes";
import { fromLocalField, inWords, toLocalField } from "../core/format";
import { namesOf } from "../core/gateway";
import { redraw } from "../core/redraw";
import { Button } from "../parts/basics";
import { type Binding, Choice, Field, onSubmit, onValue, TimeInput } from "../parts/fields";

const QUEUES = new Map([
  ["error", "Error Queue"],
  ["failed", "Failed Queue"],
  ["failed_archive", "Failed Archive"],
]);
const STATES = ["pending", "error", "finished", "cancelled", "discarded"];
const RARER_FILTERS = ["destination", "property", "since", "until"];

interface Props {
  view: "messages" | "errors";
  query: URLSearchParams;
  onRepeat: () => unknown;
}

export class SearchForm extends Component<Props> {
  private draft = new URLSearchParams(this.props.query);
  private showsAll = false;

  override componentWillReceiveProps({ query }: Props) {
    if (query.toString() !== this.props.query.toString()) this.draft = new URLSearchParams(query);
  }

  private readonly submit = () => {
    const { view, query, onRepeat } = this.props;
    if (linkTo(view, this.draft) === linkTo(view, query)) onRepeat();
    else go(linkTo(view, this.draft));
  };

  private readonly showAll = () => {
    this.showsAll = true;
    redraw();
  };

  private typed(name: string): Binding {
    return { value: this.draft.get(name) ?? "", onInput: onValue((value) => this.draft.set(name, value)) };
  }

  /** A choice takes effect at once. */
  private chosen(name: string): Binding {
    const onInput = onValue((value) => {
      this.draft.set(name, value);
      this.submit();
    });
    return { ...this.typed(name), onInput };
  }

  private timeField(label: string, name: string) {
    const onInput = onValue((value) => this.draft.set(name, fromLocalField(value) ?? ""));
    return (
      <Field label={label}>
        <TimeInput value={toLocalField(this.draft.get(name))} onInput={onInput} />
      </Field>
    );
  }

  private propertyFields() {
    const conditions = [...this.draft.getAll("property").filter(Boolean), ""];
    const change = (index: number, value: string) => {
      conditions[index] = value;
      this.draft.delete("property");
      for (const condition of conditions) this.draft.append("property", condition);
    };
    return conditions.map((value, index) => (
      <Field label={index === 0 ? "Property" : "And property"}>
        <input placeholder="NAME=VALUE" value={value} onInput={onValue((typed) => change(index, typed))} />
      </Field>
    ));
  }

  render() {
    const { view, query } = this.props;
    const isErrors = view === "errors";
    const showsAll = this.showsAll || RARER_FILTERS.some((name) => query.has(name));
    const sources = isErrors ? namesOf("output", "filter", "input") : namesOf("output", "filter");
    return (
      <form class="card filters" role="search" aria-label="Filters" onSubmit={onSubmit(this.submit)}>
        <Choice label={isErrors ? "Failed at" : "Output"} none="Any" options={sources} {...this.chosen("output")} />
        {!isErrors && [
          <Choice
            label="Outcome"
            none="Any"
            options={["sent", "failed"]}
            nameOf={inWords}
            {...this.chosen("outcome")}
          />,
          <Choice label="State" none="Any" options={STATES} nameOf={inWords} {...this.chosen("state")} />,
          <Choice
            label="Queue"
            none="Any"
            options={[...QUEUES.keys()]}
            nameOf={(queue) => QUEUES.get(queue) ?? queue}
            {...this.chosen("queue")}
          />,
        ]}
        <Choice label="Cause" none="Any" options={[...ADVICE.keys()]} {...this.chosen("cause")} />
        <Field label="Body contains">
          <input type="search" placeholder="Exact text" {...this.typed("text")} />
        </Field>
        {showsAll && [
          <Field label="Destination">
            <input placeholder="https://api.example.com" {...this.typed("destination")} />
          </Field>,
          this.timeField("Since", "since"),
          this.timeField("Until", "until"),
          this.propertyFields(),
        ]}
        <div class="tools" key="tools">
          <button type="submit" class="primary">
            Search
          </button>
          {!showsAll && <Button onClick={this.showAll}>More filters</Button>}
          {query.toString() !== "" && <a href={linkTo(view)}>Clear</a>}
        </div>
      </form>
    );
  }
}
