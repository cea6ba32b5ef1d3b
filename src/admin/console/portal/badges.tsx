// The words and colours for the states of endpoints and of deliveries.
import { h } from "preact";
import { Badge, type Tone, When } from "../parts/basics";
import type { Delivery, DeliveryStatus, Endpoint } from "./types";

/** `number` is what the API's filter calls the status. */
export const STATUSES: Record<DeliveryStatus, { name: string; tone: Tone; number: string }> = {
  success: { name: "Delivered", tone: "good", number: "0" },
  pending: { name: "Pending", tone: "info", number: "1" },
  fail: { name: "Failed", tone: "bad", number: "2" },
  sending: { name: "Retrying", tone: "warn", number: "3" },
  canceled: { name: "Cancelled", tone: "plain", number: "4" },
};

export function DeliveryBadge({ of: { statusText, nextAttempt } }: { of: Delivery }) {
  return (
    <div>
      <Badge tone={STATUSES[statusText].tone}>{STATUSES[statusText].name}</Badge>{" "}
      {nextAttempt && (
        <span class="quiet">
          next <When time={nextAttempt} />
        </span>
      )}
    </div>
  );
}

export function EndpointBadge({ of: { disabled, disabledReason, failingSince } }: { of: Endpoint }) {
  if (!disabled && failingSince) return <Badge tone="warn">Failing</Badge>;
  return <Badge tone={disabledReason ? "bad" : disabled ? "plain" : "good"}>{disabled ? "Disabled" : "Enabled"}</Badge>;
}
