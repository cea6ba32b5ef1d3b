// Who is signed in. The token lasts as long as the tab, and a new tab asks the open ones for it.
import { call, canBeToken, explain, isOutage, RETRY_AFTER_MS, useToken } from "./api";
import { forgetAll, watch } from "./live";
import { forgetSamples } from "./samples";
import { redraw } from "./redraw";
import type { Right, User } from "./types";

type TabNote = { type: "ask" } | { type: "token"; token: string } | { type: "sign-out" };

const TOKEN_KEY = "safegate-token";
// A tab that is closed, or on another site, misses the broadcast of a sign-out. So each sign-out is also recorded in
// localStorage, and a tab's token is good only while that record is as it was when the tab signed in.
const SIGN_OUT_KEY = "safegate-signed-out";
const REFUSED = "The gateway does not accept this token. It may have been changed.";
const otherTabs = new BroadcastChannel("safegate-session");
const tell = (note: TabNote) => otherTabs.postMessage(note);

export const session: { user?: User; problem?: string; isChecking: boolean } = { isChecking: false };

let latestCheck = 0;

const lastSignOut = () => localStorage.getItem(SIGN_OUT_KEY) ?? "";

function keptToken(): string | null {
  if ((sessionStorage.getItem(SIGN_OUT_KEY) ?? "") !== lastSignOut()) end();
  return sessionStorage.getItem(TOKEN_KEY);
}

function end(problem?: string): void {
  ++latestCheck;
  sessionStorage.removeItem(SIGN_OUT_KEY);
  sessionStorage.removeItem(TOKEN_KEY);
  useToken("");
  forgetAll();
  forgetSamples();
  Object.assign(session, { user: undefined, problem, isChecking: false });
  redraw();
}

export async function signIn(typed: string): Promise<void> {
  const token = typed.trim();
  if (!canBeToken(token)) return end("A token has only ASCII letters, digits and punctuation.");
  forgetAll();
  Object.assign(session, { user: undefined, problem: undefined, isChecking: true });
  redraw();
  useToken(token, () => end(REFUSED));
  sessionStorage.setItem(SIGN_OUT_KEY, lastSignOut());
  await check(token, ++latestCheck);
}

async function check(token: string, thisCheck: number): Promise<void> {
  if (thisCheck !== latestCheck) return;
  try {
    const user = (await call<User>("user")).data;
    if (thisCheck !== latestCheck) return;
    Object.assign(session, { user, problem: undefined });
    sessionStorage.setItem(TOKEN_KEY, token);
  } catch (error) {
    if (thisCheck !== latestCheck) return;
    session.problem = explain(error);
    if (isOutage(error)) setTimeout(() => void check(token, thisCheck), RETRY_AFTER_MS);
  }
  session.isChecking = false;
  redraw();
}

/** Polls the user's rights, which a reload of the configuration may change. Call it while drawing. */
export function followRights(): void {
  watch<User>("user", 2000, (user) => (session.user = user));
}

export function signOut(): void {
  localStorage.setItem(SIGN_OUT_KEY, new Date().toISOString());
  tell({ type: "sign-out" });
  end();
}

export function resumeSession(linkedToken?: string): void {
  otherTabs.onmessage = ({ data: note }: MessageEvent<TabNote>) => {
    if (note.type === "sign-out") end();
    const token = note.type === "ask" && session.user && keptToken();
    if (token) tell({ type: "token", token });
    if (note.type === "token" && !session.user && !session.isChecking) void signIn(note.token);
  };
  // Back may bring the page out of the browser's cache, as it was when it was left.
  addEventListener("pageshow", ({ persisted }) => persisted && keptToken());
  const token = linkedToken ?? keptToken();
  if (token === null) tell({ type: "ask" });
  else void signIn(token);
}

/**
 * Whether the user has the right in that locker or, without one, in any. This only hides controls: the gateway enforces
 * rights.
 */
export function may(right: Right, locker?: string): boolean {
  const { superuser = false, lockers = [] } = session.user ?? {};
  return superuser || lockers.some((each) => each.rights.includes(right) && (!locker || each.name === locker));
}
