// The state of components and destinations, and the buttons that change it.
import { h } from "preact";
import { path, post } from "../core/api";
import { sum } from "../core/format";
import { backlogs } from "../core/gateway";
import { may, session } from "../core/session";
import type { Destination, RouteComponent } from "../core/types";
import { Badge, Button, isTripped, type Tone } from "./basics";
import { ask } from "./dialog";
import { confirmChange, reportFailure, tell } from "./toasts";

/** This minute's and the last one's, at a component whose failures do not show in the Error Queue. */
export function recentFallbacks({ continues_on_failure, throughput }: RouteComponent): number {
  return continues_on_failure ? sum(throughput.hour.failed_series.slice(-2)) : 0;
}

export function conditionOf(component: RouteComponent): { tone: Tone; text: string } {
  const { name, state, breaker } = component;
  if (state === "stopped") return { tone: "warn", text: state };
  if (isTripped(breaker)) return { tone: "bad", text: `breaker ${breaker}` };
  if (recentFallbacks(component) > 0) return { tone: "warn", text: "failing" };
  const isRetrying = backlogs().data?.some((each) => each.output === name && each.last_error_copy !== null);
  return isRetrying ? { tone: "warn", text: "retrying" } : { tone: "good", text: state };
}

export function ConditionBadge({ component }: { component: RouteComponent }) {
  const { tone, text } = conditionOf(component);
  return <Badge tone={tone}>{text}</Badge>;
}

export function StartStopButton({ component: { name, kind, state, locker } }: { component: RouteComponent }) {
  if (!may("control", locker.name)) return null;
  const start = () => reportFailure(confirmChange(post(path`components/${name}/start`), `Started ${name}.`));
  const effect = kind === "input" ? "It refuses new messages" : "It makes no more attempts, and its queue grows,";
  const stop = () =>
    ask({
      title: `Stop ${name}`,
      body: () => <p>{effect} until it is started. A restart of the gateway does not start it.</p>,
      offers: [
        {
          label: "Stop",
          isDangerous: true,
          run: () => confirmChange(post(path`components/${name}/stop`), `Stopped ${name}.`),
        },
      ],
    });
  return state === "stopped" ? (
    <Button look="primary" onClick={start}>
      Start
    </Button>
  ) : (
    <Button onClick={stop}>Stop</Button>
  );
}

export function ResetButton({ component: { name, locker } }: { component: RouteComponent }) {
  const run = () => confirmChange(post(path`components/${name}/reset-counts`), `The counts of ${name} are reset.`);
  const reset = () =>
    ask({
      title: `Reset the counts of ${name}`,
      body: () => <p>Sent, Errors and Failed since reset go back to zero. No message is touched.</p>,
      offers: [{ label: "Reset", run }],
    });
  return may("control", locker.name) ? <Button onClick={reset}>Reset counts</Button> : null;
}

export function PauseButton({ destination: { destination, paused } }: { destination: Destination }) {
  const [verb, done] = paused ? ["resume", "Resumed"] : ["pause", "Paused"];
  const flip = () =>
    reportFailure(confirmChange(post(`destinations/${verb}`, { destination }), `${done} ${destination}.`));
  return may("control") ? <Button onClick={flip}>{paused ? "Resume" : "Pause"}</Button> : null;
}

export function ReloadButton() {
  const run = async () => {
    const reloading = post<{ warnings: string[] }>("reload");
    await confirmChange(reloading, "The configuration is reloaded.");
    const { warnings } = await reloading;
    if (warnings.length > 0) tell("warn", warnings.join("\n"));
  };
  const reload = () =>
    ask({
      title: "Reload the configuration",
      body: () => <p>The gateway reads its file again. If the file has a mistake, nothing changes.</p>,
      offers: [{ label: "Reload", run }],
    });
  return session.user?.superuser ? <Button onClick={reload}>Reload configuration</Button> : null;
}
