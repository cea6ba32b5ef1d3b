// What is wrong now and why, the worst first, each with the button that is likeliest to mend it.
import { type ComponentChildren, h } from "preact";
import { linkTo, linkToComponent, linkToMessage, parametersOf } from "../core/address";
import { ADVICE } from "../core/causes";
import { count, counted } from "../core/format";
import { alerts, backlogs, components, errorGroups } from "../core/gateway";
import { may } from "../core/session";
import type { Alert, Backlog, ErrorGroup, RouteComponent } from "../core/types";
import { Badge, Button, isTripped, type Tone, When } from "../parts/basics";
import { recentFallbacks, StartStopButton } from "../parts/controls";
import { actOnSearch } from "../parts/message_actions";

export interface Problem {
  tone: Tone;
  kind: string;
  component: string | null;
  title: string;
  href?: string;
  reason?: string | null;
  note?: ComponentChildren;
  tools?: ComponentChildren;
}

function ofAlert({ level, component, text, since }: Alert): Problem {
  return {
    tone: level === "alarm" ? "bad" : "warn",
    kind: level,
    component,
    title: text,
    href: component ? linkToComponent(component) : undefined,
    note: ["Raised ", <When time={since} />],
  };
}

function ofComponent(component: RouteComponent): Problem[] {
  const { name, kind, state, breaker, queued } = component;
  const common = { component: name, href: linkToComponent(name) };
  if (state === "stopped") {
    const note = kind === "input" ? "It refuses new messages." : `Its queue holds ${counted(queued, "message")}.`;
    const tools = <StartStopButton component={component} />;
    return [{ ...common, tone: "warn", kind: "stopped", title: `${name} is stopped`, note, tools }];
  }
  const note = "Too many attempts failed in a row. It sends again once a probe succeeds.";
  const title = `The breaker of ${name} is ${breaker}`;
  return isTripped(breaker) ? [{ ...common, tone: "bad", kind: "breaker", title, note }] : [];
}

function ofFallbacks(component: RouteComponent): Problem[] {
  const { name, failed_queue } = component;
  const recent = recentFallbacks(component);
  if (recent === 0 && failed_queue === 0) return [];
  const queue = (
    <a href={linkTo("messages", { output: name, queue: "failed" })}>{count(failed_queue)} in its Failed Queue</a>
  );
  return [
    {
      tone: "warn",
      kind: "fallback",
      component: name,
      title:
        recent > 0
          ? `${name} failed ${counted(recent, "message")} in the last two minutes`
          : `Messages that ${name} failed wait at its fallback`,
      href: linkTo("messages", { output: name, outcome: "failed" }),
      note: ["They take its on_failure connector. ", failed_queue > 0 && queue],
    },
  ];
}

function ofBacklog({ output, backlog, oldest_received_at, last_error, last_error_copy }: Backlog): Problem[] {
  if (last_error_copy === null) return [];
  const filter = parametersOf({ state: "pending", output });
  return [
    {
      tone: "warn",
      kind: "retrying",
      component: output,
      title: `${counted(backlog, "message")} waiting at ${output}`,
      href: linkTo("messages", filter),
      reason: last_error,
      note: [
        "The oldest arrived ",
        <When time={oldest_received_at} />,
        ". ",
        <a href={linkToMessage(last_error_copy)}>See one that failed</a>,
      ],
      tools: may("modify_messages") && <Button onClick={() => actOnSearch("retry-now", filter)}>Retry now</Button>,
    },
  ];
}

function ofErrorGroup({ component, cause, count: copies, last_failed_at, error_detail }: ErrorGroup): Problem {
  const filter = { output: component, cause };
  const reprocess = () => actOnSearch("reprocess", parametersOf({ queue: "error", ...filter }), copies);
  return {
    tone: "bad",
    kind: "failed",
    component,
    title: `${counted(copies, "message")} from ${component} in the Error Queue`,
    href: linkTo("errors", filter),
    reason: error_detail ?? cause,
    note: ["The last failed ", <When time={last_failed_at} />, ". ", ADVICE.get(cause ?? "")],
    // Without a cause the filter would take in the component's other groups too.
    tools: cause && may("modify_messages") && <Button onClick={reprocess}>Reprocess</Button>,
  };
}

export const problemSources = () => [alerts(), errorGroups(), components(), backlogs()];

export function currentProblems(): Problem[] {
  const all = [
    ...(alerts().data ?? []).map(ofAlert),
    ...(errorGroups().data ?? []).map(ofErrorGroup),
    ...(components().data ?? []).flatMap(ofComponent),
    ...(components().data ?? []).flatMap(ofFallbacks),
    ...(backlogs().data ?? []).flatMap(ofBacklog),
  ];
  return all.sort((one, other) => Number(other.tone === "bad") - Number(one.tone === "bad"));
}

export function ProblemList({ problems }: { problems: Problem[] }) {
  return (
    <ul class="problems">
      {problems.map(({ tone, kind, title, href, reason, note, tools }) => (
        <li key={`${kind} ${href}`}>
          <Badge tone={tone}>{kind}</Badge>
          <div>
            <strong>{href ? <a href={href}>{title}</a> : title}</strong>
            {reason && <div class="reason">{reason}</div>}
            <div class="quiet">{note}</div>
          </div>
          <div class="tools">{tools}</div>
        </li>
      ))}
    </ul>
  );
}
