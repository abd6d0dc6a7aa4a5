"""Draws the benchmark's CSV files as one SVG: each query's speed-up over DuckDB's own tables, on a logarithmic axis.

Usage: chart.py CSV... > chart.svg
"""

import csv
import math
import statistics
import sys
from collections import defaultdict
from pathlib import Path

LEFT, RIGHT, TOP, ROW = 170, 740, 50, 46
TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32]


def speedups(paths: list[str]) -> dict[str, list[float]]:
    times: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for path in paths:
        for row in csv.DictReader(Path(path).read_text().splitlines()):
            workload = f"{row['workload']}, scale {row['scale']}"
            times[workload, row["query"]][row["engine"]] = float(row["milliseconds"])
    ratios: dict[str, list[float]] = defaultdict(list)
    for (workload, _), engines in times.items():
        ratios[workload].append(engines["duckdb-tables"] / engines["oribi"])
    return ratios


def position(ratio: float) -> float:
    return round(LEFT + (RIGHT - LEFT) * math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0]), 1)


def chart(ratios: dict[str, list[float]]) -> list[str]:
    bottom = TOP + ROW * len(ratios)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 {bottom + 30}"',
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="16" y="26" font-size="15">Times as fast as DuckDB on its own tables: each query, and the mean</text>',
    ]
    for tick in TICKS:
        x, colour = position(tick), "#444" if tick == 1 else "#ddd"
        lines.append(f'<path d="M{x} {TOP}V{bottom}" stroke="{colour}"/>')
        lines.append(f'<text x="{x}" y="{bottom + 18}" text-anchor="middle">{tick}x</text>')
    for index, (workload, values) in enumerate(ratios.items()):
        y, mean = TOP + ROW * index + 28, statistics.geometric_mean(values)
        lines.append(f'<text x="16" y="{y + 4}">{workload}</text>')
        lines.extend(f'<circle cx="{position(value)}" cy="{y}" r="4" fill="#2b6cb0" opacity=".4"/>' for value in values)
        lines.append(f'<path d="M{position(mean)} {y - 10}v20" stroke="#c05621" stroke-width="3"/>')
        lines.append(f'<text x="{position(mean)}" y="{y - 14}" text-anchor="middle" fill="#c05621">{mean:.1f}x</text>')
    return [*lines, "</svg>"]


if __name__ == "__main__":
    print("\n".join(chart(speedups(sys.argv[1:]))))
