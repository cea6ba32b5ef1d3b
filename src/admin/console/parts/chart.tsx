import { Chart, Filler, LinearScale, LineController, LineElement, PointElement, Tooltip } from "chart.js";
import { Component, h } from "preact";
import { compact, count, dateAndTime, duration } from "../core/format";
import type { Tone } from "./basics";

Chart.register(Filler, LinearScale, LineController, LineElement, PointElement, Tooltip);

export interface Series {
  label: string;
  tone: Tone;
  /** x is in seconds, and 0 is the last point. */
  points: { x: number; y: number }[];
}

interface Props {
  unit: string;
  spanSeconds: number;
  series: Series[];
}

const TICK_SECONDS = [15, 60, 900, 21_600];
const styleOf = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const rounded = (number: number) => count(Number(number.toFixed(1)));

export class TimeChart extends Component<Props> {
  private chart?: Chart<"line">;
  private painted = "";

  override componentDidMount() {
    const canvas = this.base?.querySelector("canvas");
    if (canvas) this.chart = new Chart(canvas, { type: "line", data: { datasets: [] }, options: this.options() });
    this.componentDidUpdate();
  }

  override componentDidUpdate() {
    const wanted = JSON.stringify([this.props.series, document.documentElement.dataset.theme]);
    if (!this.chart || wanted === this.painted) return;
    this.painted = wanted;
    this.chart.options = this.options();
    this.chart.data.datasets = this.props.series.map(({ label, tone, points }) => ({
      label,
      data: points,
      borderColor: styleOf(tone),
      backgroundColor: `${styleOf(tone)}1f`,
      pointRadius: points.length === 1 ? 3 : 0,
      fill: true,
    }));
    this.chart.update();
  }

  override componentWillUnmount() {
    this.chart?.destroy();
  }

  private options(): Chart<"line">["options"] {
    const { spanSeconds, unit } = this.props;
    const ticks = { color: styleOf("quiet"), font: { family: styleOf("font"), size: 11 } };
    return {
      // An animation would keep a core busy for as long as the page is open.
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      elements: { line: { borderWidth: 2, cubicInterpolationMode: "monotone" } },
      scales: {
        x: {
          type: "linear",
          min: -spanSeconds,
          max: 0,
          grid: { display: false, drawBorder: false },
          ticks: {
            ...ticks,
            maxRotation: 0,
            stepSize: TICK_SECONDS.find((step) => spanSeconds / step <= 5),
            callback: (x) => (x === 0 ? "now" : `−${duration(-Number(x))}`),
          },
        },
        y: {
          min: 0,
          suggestedMax: 1,
          grid: { color: styleOf("line"), drawBorder: false },
          ticks: { ...ticks, maxTicksLimit: 5, precision: 0, callback: (y) => compact(Number(y)) },
        },
      },
      plugins: {
        tooltip: {
          callbacks: {
            title: ([item]) => dateAndTime(Date.now() + (item?.parsed.x ?? 0) * 1000),
            label: ({ dataset, parsed }) => `${dataset.label ?? ""}: ${rounded(parsed.y)} ${unit}`,
          },
        },
      },
    };
  }

  render() {
    const { series, unit } = this.props;
    const latest = series.map(({ label, points }) => `${label}: ${rounded(points.at(-1)?.y ?? 0)} ${unit}`);
    return (
      <figure class="chart">
        <div class="canvas">
          <canvas role="img" aria-label={`A chart. Latest values: ${latest.join(", ")}`} />
        </div>
        <figcaption class="legend">
          {series.map(({ label, tone }) => (
            <span class={`key ${tone}`}>{label}</span>
          ))}
          <span>{unit}</span>
        </figcaption>
      </figure>
    );
  }
}
