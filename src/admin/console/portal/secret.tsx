import { Component, h } from "preact";
import { call, post } from "../core/api";
import { redraw } from "../core/redraw";
import { Button, Card } from "../parts/basics";
import { ask } from "../parts/dialog";
import { bind, Choice } from "../parts/fields";
import { confirmChange, reportFailure } from "../parts/toasts";
import { may, ofApp } from "./link";
import type { Endpoint } from "./types";

/** How long the old secret goes on signing, in seconds. */
const OVERLAPS: Record<string, number> = {
  "In 24 hours": 86_400,
  "In 7 days": 604_800,
  "At once, as it has leaked": 0,
};

/** The secret is fetched only when the user asks to see it. */
export class SecretCard extends Component<{ endpoint: Endpoint }> {
  private secret?: string;

  private show(secret?: string): void {
    this.secret = secret;
    redraw();
  }

  private async reveal(): Promise<void> {
    this.show((await call<{ key: string }>(ofApp`endpoint/${this.props.endpoint.id}/secret`)).data.key);
  }

  private readonly rotate = () => {
    const draft = { overlap: "In 24 hours" };
    const run = async () => {
      const target = ofApp`endpoint/${this.props.endpoint.id}/secret/rotate`;
      const rotating = post<{ key: string }>(target, { gracePeriodSeconds: OVERLAPS[draft.overlap] });
      await confirmChange(rotating, "The secret is rotated.");
      this.show((await rotating).key);
    };
    ask({
      title: "Rotate the secret",
      body: () => [
        <p>The endpoint gets a new secret. Until the old one expires, each request is signed with both.</p>,
        <Choice label="The old secret expires" options={Object.keys(OVERLAPS)} {...bind(draft, "overlap")} />,
      ],
      offers: () => [{ label: "Rotate", isDangerous: true, run }],
    });
  };

  render() {
    const tools = [
      <Button onClick={() => (this.secret ? this.show() : reportFailure(this.reveal()))}>
        {this.secret ? "Hide" : "Reveal"}
      </Button>,
      may("ManageEndpointSecret", "ManageEndpoint") && <Button onClick={this.rotate}>Rotate</Button>,
    ];
    return (
      <Card title="Signing secret" tools={tools}>
        <div class="card-text">
          <code class="secret" aria-live="polite">
            {this.secret ?? "whsec_••••••••••••••••"}
          </code>
          <p class="quiet">Check the header webhook-signature of each request with this secret.</p>
        </div>
      </Card>
    );
  }
}
