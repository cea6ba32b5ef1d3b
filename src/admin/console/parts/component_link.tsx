import { h } from "preact";
import { linkToComponent } from "../core/address";
import { may } from "../core/session";

/** The users of a sender's locker see its messages at `forward` and `callback`, but not those components. */
export function ComponentLink({ name }: { name: string | null }) {
  if (!name) return <span class="quiet">–</span>;
  const isHidden =
    ["http-safe", "forward", "callback"].includes(name) &&
    !may("read_messages", "default") &&
    !may("control", "default");
  return isHidden ? <span>{name}</span> : <a href={linkToComponent(name)}>{name}</a>;
}
