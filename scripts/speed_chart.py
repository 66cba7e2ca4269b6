"""Draws the README's chart of speed: speed_chart.py build/bench.json > docs/images/speed.svg."""

import json
import statistics
import sys
from collections import defaultdict
from html import escape
from pathlib import Path

LEFT, UNIT, ROW = 250, 90, 26
# A longer bar is cut here, so that one model does not dwarf the others.
LONGEST = 4.0


def speed_ups(files: list[str]) -> dict[str, float]:
    """A bar for each model, and one for the core rows of each other family."""
    ratios = defaultdict(list)
    for file in files:
        for row in json.loads(Path(file).read_text()):
            is_model = row["family"] == "models"
            if row["qnpu_us"] and row["peer_us"] and (row["core"] or is_model):
                label = row["workload"] if is_model else f"{row['family']}, geometric mean"
                ratios[label].append(row["peer_us"] / row["qnpu_us"])
    return {label: statistics.geometric_mean(values) for label, values in ratios.items()}


def chart(bars: dict[str, float]) -> str:
    width, bottom = LEFT + UNIT * LONGEST + 70, 40 + ROW * len(bars)
    size = f"width='{width:.0f}' height='{bottom + 26}' font-size='13'"
    parts = [
        f"<svg xmlns='http://www.w3.org/2000/svg' {size} font-family='sans-serif' fill='#333'>",
        "<rect width='100%' height='100%' fill='#fff'/>",
        "<text x='14' y='24' font-weight='bold'>Speed over the fastest peer, one thread</text>",
    ]
    for i, (label, ratio) in enumerate(bars.items()):
        top, length = 40 + ROW * i, UNIT * min(ratio, LONGEST)
        parts += [
            f"<text x='{LEFT - 8}' y='{top + 14}' text-anchor='end'>{escape(label)}</text>",
            f"<rect x='{LEFT}' y='{top}' width='{length:.0f}' height='19' fill='#5b9bd5'/>",
            f"<text x='{LEFT + max(length, UNIT) + 6:.0f}' y='{top + 14}'>{ratio:.2f}x</text>",
        ]
    parts += [
        f"<path d='M{LEFT + UNIT} 34V{bottom}' stroke='#333' stroke-dasharray='3 3'/>",
        f"<text x='{LEFT + UNIT}' y='{bottom + 16}' text-anchor='middle'>the peer</text>",
    ]
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(chart(speed_ups(sys.argv[1:])))
