// What surrounds every view of the portal, and what stands in their place without a good link.
import { h } from "preact";
import type { Address } from "../core/address";
import { staleness } from "../core/live";
import { Empty, loaded, Notice } from "../parts/basics";
import { Dialog } from "../parts/dialog";
import { Toasts } from "../parts/toasts";
import { EndpointView } from "./endpoint";
import { Endpoints } from "./endpoints";
import { followSession, link } from "./link";
import { MessageView } from "./message";
import { Messages } from "./messages";
import type { Session } from "./types";

function viewAt(address: Address) {
  if (address.view === "messages") return address.subject ? <MessageView {...address} /> : <Messages {...address} />;
  return address.view === "endpoints" && address.subject ? <EndpointView {...address} /> : <Endpoints />;
}

function Shell({ address, session }: { address: Address; session: Session }) {
  const showsMessages = address.view === "messages";
  return (
    <div class="portal">
      <header class="portal-head">
        <div>
          <strong>{session.appName}</strong>
          <nav aria-label="Sections">
            <a href="#/" aria-current={!showsMessages && "page"}>
              Endpoints
            </a>
            <a href="#/messages" aria-current={showsMessages && "page"}>
              Messages
            </a>
          </nav>
        </div>
      </header>
      <main tabIndex={-1}>
        <div class="outage">
          {staleness() && (
            <Notice tone="bad">The server does not answer, so what you see may be old. Trying again…</Notice>
          )}
        </div>
        <div class="view" key={`${address.view}/${address.subject}`}>
          {viewAt(address)}
        </div>
      </main>
      <Toasts />
      <Dialog />
    </div>
  );
}

export function Portal({ address }: { address: Address }) {
  const live = link.isRefused ? {} : followSession();
  if (link.session) return <Shell address={address} session={link.session} />;
  return (
    <main class="sign-in">
      {link.isRefused ? (
        <div class="card" role="alert">
          <Empty title="This link has expired or is not valid">
            Go back to the site that gave it to you, and open your webhooks again.
          </Empty>
        </div>
      ) : (
        loaded(live, () => null)
      )}
    </main>
  );
}
