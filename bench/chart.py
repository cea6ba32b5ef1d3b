#!/usr/bin/python3
"""Draws the ratios in a report of `safegate-bench speed --json` as an SVG bar chart, each with its goal."""
import argparse
import json
import math
import sys
from dataclasses import dataclass
from html import escape
from typing import Any

WIDTH, MARGIN, ROW = 820, 20, 28
BARS_LEFT, BARS_RIGHT, VALUE_RIGHT = 270, 590, 640

# The chart brings its own background: an image cannot know the colour of the page that it is on.
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.heading { font-weight: 600 } .quiet { fill: #59636e; font-size: 12px }
.card { fill: #fff; stroke: #d1d9e0 } .grid { stroke: #d1d9e0 } .goal { stroke: #1f2328; stroke-width: 2.5 }
.met { fill: #4a90d9 } .missed { fill: #e8833a }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .quiet { fill: #9ea7b3 }
  .card { fill: #0d1117; stroke: #3d444d } .grid { stroke: #3d444d } .goal { stroke: #e6edf3 }
}
"""


@dataclass(frozen=True)
class Bar:
    label: str
    ratio: float
    goal: float
    higher_is_better: bool
    met: bool


def bars_of(report: dict[str, Any]) -> list[Bar]:
    bars = []
    for key, goal in report["goals"].items():
        if key.endswith("_ratio"):
            higher = "at_least" in goal
            limit = goal["at_least" if higher else "at_most"]
            bars.append(Bar(goal["label"], report["figures"][key], limit, higher, goal["met"]))
    return bars


def text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, style: str) -> str:
    return f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{top}" y2="{bottom}" class="{style}"/>'


def panel(heading: str, bars: list[Bar], top: int, axis_end: float) -> list[str]:
    """Takes the height of its bars and two more rows."""
    def place(ratio: float) -> float:
        return BARS_LEFT + (BARS_RIGHT - BARS_LEFT) * ratio / axis_end

    first, bottom = top + ROW, top + ROW * (len(bars) + 1)
    parts = [text(MARGIN, top + 18, heading, "heading")]
    step = math.ceil(axis_end / 3) / 2
    for tick in (step * n for n in range(int(axis_end / step) + 1)):
        parts.append(upright(place(tick), first, bottom, "grid"))
        parts.append(text(place(tick), bottom + 14, f"{tick:g}", "quiet", "middle"))
    for index, bar in enumerate(bars):
        y = first + ROW * index
        verdict = "met" if bar.met else "missed"
        sign = "≥" if bar.higher_is_better else "≤"
        parts += [
            text(BARS_LEFT - 10, y + 18, bar.label, anchor="end"),
            f'<rect x="{BARS_LEFT}" y="{y + 6}" width="{place(bar.ratio) - BARS_LEFT:.1f}" height="16" '
            f'class="{verdict}"/>',
            upright(place(bar.goal), y + 2, y + ROW - 2, "goal"),
            text(VALUE_RIGHT, y + 18, f"{bar.ratio:.2f}", "heading", "end"),
            text(VALUE_RIGHT + 14, y + 18, f"goal {sign} {bar.goal:g}: {verdict}", "quiet" if bar.met else "heading"),
        ]
    return parts


def chart(bars: list[Bar], setting: str) -> str:
    axis_end = math.ceil(2 * max(max(bar.ratio, bar.goal) for bar in bars)) / 2
    parts, y = [], MARGIN // 2
    for heading, higher in (("Delivered rate: longer is better", True), ("CPU per message: shorter is better", False)):
        group = [bar for bar in bars if bar.higher_is_better == higher]
        if group:
            parts += panel(heading, group, y, axis_end)
            y += ROW * (len(group) + 2)
    parts.append(text(MARGIN, y + 14, "The upright mark is the goal. Plain is safegate's own 1 KiB row.", "quiet"))
    parts.append(text(MARGIN, y + 32, f"{setting[:1].upper()}{setting[1:]}.", "quiet"))
    height = y + 32 + MARGIN
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        'role="img">',
        "<title>The speed of safegate, as ratios to nginx and to its own plain traffic</title>",
        f"<style>{STYLE}</style>",
        f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="6" class="card"/>',
        *parts,
        "</svg>\n",
    ])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=argparse.FileType(encoding="utf-8"), help="the JSON file, or - for stdin")
    try:
        report = json.load(parser.parse_args().report)
    except ValueError as error:
        sys.exit(f"chart.py: the report is not JSON: {error}")
    if not isinstance(report, dict) or report.get("scenario") != "speed":
        sys.exit("chart.py: this is not the report of a finished `safegate-bench speed --json`")
    if report["ledger"]["lost"] or report["ledger"]["altered"]:
        sys.exit("chart.py: that run lost or altered messages, so its speed means nothing")
    bars = bars_of(report)
    if not bars:
        sys.exit("chart.py: the report has no ratios")
    sys.stdout.buffer.write(chart(bars, report["setting"]).encode())


if __name__ == "__main__":
    main()
