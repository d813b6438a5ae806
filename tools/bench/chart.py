"""The comparison with rivals as a picture: the same figures always give the same file."""

import math
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

COLUMNS = 3
OURS, THEIRS = "#1f6fb2", "#b4bac1"
STYLE: dict[Any, Any] = {
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "svg.fonttype": "none",
    "svg.hashsalt": "ckptfs",
}


def draw_panel(axes: Any, workload: str, shares: dict[str, float]) -> None:
    percents = [100 * share for share in shares.values()]
    colours = [OURS if tool == "ckptfs" else THEIRS for tool in shares]
    bars = axes.barh(list(shares), percents, color=colours, height=0.72)
    for label, percent in zip(axes.bar_label(bars, fmt="%.1f", padding=3), percents, strict=True):
        if f"{percent:.1f}" == f"{min(percents):.1f}":
            label.set_fontweight("bold")
    axes.set_title(workload, loc="left", fontsize=11, fontweight="bold")
    axes.set(xlim=(0, 120), xticks=[], ylim=(len(shares) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def draw_chart(shares: dict[str, dict[str, float]], path: Path) -> None:
    """A panel for each workload, in the format that the path's suffix names."""
    rows = math.ceil(len(shares) / COLUMNS)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(9, 0.4 + 2 * rows), layout="constrained")
        figure.suptitle("Bytes stored, in per cent of bytes written (less is better)")
        for number, (workload, row) in enumerate(shares.items(), start=1):
            draw_panel(figure.add_subplot(rows, COLUMNS, number), workload, row)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
