// Who is signed in. The token lasts as long as the tab, and a new tab asks the open ones for it.
import { call, explain, useToken } from "./api";
import { forgetAll } from "./live";
import { forgetPulse } from "./pulse";
import { redraw } from "./redraw";
import type { Right, User } from "./types";

type TabNote = { type: "ask" } | { type: "token"; token: string } | { type: "sign-out" };

const TOKEN_KEY = "safegate-token";
const REFUSED = "The gateway does not accept this token. It may have been changed.";
const otherTabs = new BroadcastChannel("safegate-session");
const tell = (note: TabNote) => otherTabs.postMessage(note);

export const session: { user?: User; problem?: string; isChecking: boolean } = { isChecking: false };

function end(problem?: string): void {
  sessionStorage.removeItem(TOKEN_KEY);
  useToken("");
  forgetAll();
  forgetPulse();
  Object.assign(session, { user: undefined, problem });
  redraw();
}

export async function signIn(typed: string): Promise<void> {
  const token = typed.trim();
  // fetch() throws on most other characters in a header, which would pass for a gateway that is down.
  if (!/^[ -~]+$/.test(token)) return end("A token has only ASCII letters, digits and punctuation.");
  forgetAll();
  Object.assign(session, { user: undefined, problem: undefined, isChecking: true });
  redraw();
  useToken(token, () => end(REFUSED));
  try {
    session.user = (await call<User>("user")).data;
    sessionStorage.setItem(TOKEN_KEY, token);
  } catch (error) {
    session.problem ??= explain(error);
  }
  session.isChecking = false;
  redraw();
}

export function signOut(): void {
  tell({ type: "sign-out" });
  end();
}

export function resumeSession(linkedToken?: string): void {
  otherTabs.onmessage = ({ data: note }: MessageEvent<TabNote>) => {
    const token = sessionStorage.getItem(TOKEN_KEY);
    if (note.type === "sign-out") end();
    if (note.type === "ask" && token && session.user) tell({ type: "token", token });
    if (note.type === "token" && !session.user && !session.isChecking) void signIn(note.token);
  };
  const token = linkedToken ?? sessionStorage.getItem(TOKEN_KEY);
  if (token === null) tell({ type: "ask" });
  else void signIn(token);
}

/** Without a locker: whether they have the right in any. It only hides controls, and the gateway decides. */
export function may(right: Right, locker?: string): boolean {
  const { superuser = false, lockers = [] } = session.user ?? {};
  return superuser || lockers.some((each) => each.rights.includes(right) && (!locker || each.name === locker));
}
