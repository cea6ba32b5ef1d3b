import { Component, h } from "preact";
import { count } from "../core/format";
import { watch } from "../core/live";
import { redraw } from "../core/redraw";
import { Card, loaded, Tabs, Tile } from "../parts/basics";
import { STATUSES } from "./badges";
import { ofApp } from "./link";
import { type Period, PERIOD_NAMES, startOf } from "./periods";
import type { DeliveryStatus, Endpoint } from "./types";

const COUNTED: DeliveryStatus[] = ["success", "pending", "sending", "fail"];

export class Statistics extends Component<{ endpoint: Endpoint }> {
  private period: Period = "Day";
  // The start stays fixed while the view is open, since a poll is known by its address.
  private since = startOf(this.period);

  private readonly choose = (period: Period) => {
    Object.assign(this, { period, since: startOf(period) });
    redraw();
  };

  render() {
    const target = ofApp`endpoint/${this.props.endpoint.id}/stats?since=${this.since}`;
    const tabs = <Tabs label="Period" all={PERIOD_NAMES} chosen={this.period} choose={this.choose} />;
    return (
      <Card title={`Messages of the last ${this.period.toLowerCase()}`} tools={tabs}>
        {loaded(watch<Record<DeliveryStatus, number>>(target, 3000), (counts) => (
          <div class="tiles">
            {COUNTED.map((status) => (
              <Tile
                label={STATUSES[status].name}
                value={count(counts[status])}
                tone={counts[status] > 0 ? STATUSES[status].tone : "plain"}
              />
            ))}
          </div>
        ))}
      </Card>
    );
  }
}
