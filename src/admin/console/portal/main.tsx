// The portal, in which a customer manages the endpoints of one application.
import "../styles/base.css";
import "../styles/shell.css";
import "../styles/parts.css";
import "../styles/narrow.css";
import "./portal.css";
import { h } from "preact";
import { useDialect } from "../core/api";
import { followTheme } from "../core/theme";
import { startPage } from "../start";
import { WEBHOOKS_DIALECT } from "./dialect";
import { followLink, link, resumeLink } from "./link";
import { Portal } from "./shell";

useDialect(WEBHOOKS_DIALECT);
followTheme(() => new URLSearchParams(location.search).get("theme") ?? "system");
resumeLink();
startPage({
  followLink,
  isSignedIn: () => link.session !== undefined,
  draw: (address) => <Portal address={address} />,
  titleOf: () => (link.session ? `Webhooks · ${link.session.appName}` : "Webhooks"),
});
