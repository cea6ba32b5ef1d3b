import "./styles/base.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/views.css";
import "./styles/narrow.css";
import { h } from "preact";
import { takeLinkedToken } from "./core/address";
import { resumeSession, session, signIn } from "./core/session";
import { chosenTheme, followTheme } from "./core/theme";
import { listenToKeys } from "./keyboard";
import { sectionAt } from "./sections";
import { Shell } from "./shell";
import { startPage } from "./start";
import { SignIn } from "./views/sign_in";

followTheme(chosenTheme);
listenToKeys();
resumeSession(takeLinkedToken("token"));
startPage({
  followLink() {
    const token = takeLinkedToken("token");
    if (token !== undefined) void signIn(token);
  },
  isSignedIn: () => session.user !== undefined,
  draw: (address) => (session.user ? <Shell address={address} /> : <SignIn />),
  titleOf(address) {
    const title = session.user ? address.subject || sectionAt(address)?.title : "Sign in";
    return title ? `${title} · safegate` : "safegate";
  },
});
