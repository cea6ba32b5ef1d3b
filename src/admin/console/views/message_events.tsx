// The events of all of a message's copies, as one path.
import { Component, h } from "preact";
import { count, dateAndTime, duration, inWords } from "../core/format";
import { redraw } from "../core/redraw";
import type { Message, MessageEvent } from "../core/types";
import { Button, Card, type Tone, When } from "../parts/basics";
import { ComponentLink } from "../parts/component_link";

// A long list shows only its two ends, which say how the message began to fail and where it is now.
const SHOWN_AT_EACH_END = 10;

const LOOKS = new Map<string, [Tone, string]>([
  ["stored", ["info", "Stored from"]],
  ["failed", ["bad", "Failed at"]],
  ["routed", ["plain", "Routed from"]],
  ["redirected", ["info", "Redirected from"]],
  ["error_queue", ["bad", "Put in the Error Queue by"]],
  ["discarded", ["plain", "Discarded by"]],
  ["called_back", ["good", "Called back by"]],
]);

function lookOf({ type, attempt = 1, result }: MessageEvent): [Tone, string] {
  if (type !== "attempt") return LOOKS.get(type) ?? ["info", `${inWords(type)} at`];
  return result === "success" ? ["good", `Attempt ${attempt} succeeded at`] : ["warn", `Attempt ${attempt} failed at`];
}

function step(event: MessageEvent, { id, received_at }: Message) {
  const [tone, title] = lookOf(event);
  const elapsedMs = Date.parse(event.time) - Date.parse(received_at);
  const elapsed = elapsedMs < 1000 ? `+${elapsedMs} ms` : `+${duration(elapsedMs / 1000)}`;
  const isMove = (event.type === "routed" || event.type === "redirected") && Boolean(event.detail);
  return (
    <li class={tone}>
      <div class="step-head">
        <strong>
          {title} <ComponentLink name={event.component} />
          {isMove && ` to ${event.detail}`}
          {event.user && ` by ${event.user}`}
          {event.job && `, in job ${event.job}`}
        </strong>
        <time class="quiet" dateTime={event.time} title={event.time}>
          {event.type === "stored" ? dateAndTime(event.time) : elapsed}
        </time>
      </div>
      <div class="detail">
        {event.copy !== id && <code>copy {event.copy.slice(id.length + 1)}</code>}
        {event.status ? <code>{event.status}</code> : null}
        {event.cause && <code>{event.cause}</code>}
        {!isMove && event.detail}
        {event.answer && (
          <div class="reason" title={event.answer}>
            {event.answer}
          </div>
        )}
      </div>
    </li>
  );
}

export class Events extends Component<{ message: Message }> {
  private showsAll = false;

  private readonly showAll = () => {
    this.showsAll = true;
    redraw();
  };

  render() {
    const { message } = this.props;
    const { events, copies } = message;
    const steps = (some: MessageEvent[]) => some.map((event) => step(event, message));
    const hidden = this.showsAll ? 0 : events.length - 2 * SHOWN_AT_EACH_END;
    const waiting = copies.filter((copy) => copy.state === "pending").slice(0, SHOWN_AT_EACH_END);
    return (
      <Card title="Events">
        <ol class="path">
          {hidden > 1
            ? [
                steps(events.slice(0, SHOWN_AT_EACH_END)),
                <li class="plain">
                  <Button onClick={this.showAll}>Show {count(hidden)} more</Button>
                </li>,
                steps(events.slice(-SHOWN_AT_EACH_END)),
              ]
            : steps(events)}
          {waiting.map(({ component, due, delayed }) => (
            <li class="plain ahead">
              Waiting at <ComponentLink name={component} />
              {due &&
                Date.parse(due) > Date.now() && [
                  delayed ? ", delayed by its sender and due " : ", next attempt ",
                  <When time={due} />,
                ]}
            </li>
          ))}
        </ol>
      </Card>
    );
  }
}
