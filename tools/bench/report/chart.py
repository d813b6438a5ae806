"""Comparisons as pictures: the same figures always give the same file."""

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


def draw_panel(axes: Any, title: str, values: dict[str, float], label: str, limit: float) -> None:
    """A bar that would pass the limit is cut there, and its label gives its value."""
    texts = [f"{value:{label}}" for value in values.values()]
    colours = [OURS if tool == "ckptfs" else THEIRS for tool in values]
    lengths = [min(value, limit) for value in values.values()]
    bars = axes.barh(list(values), lengths, color=colours, height=0.72)
    for drawn in axes.bar_label(bars, texts, padding=3):
        if drawn.get_text() == f"{min(values.values()):{label}}":
            drawn.set_fontweight("bold")
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.set(xlim=(0, 1.25 * limit), xticks=[], ylim=(len(values) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def draw(
    title: str, panels: dict[str, dict[str, float]], label: str, limit: float, path: Path
) -> None:
    rows = math.ceil(len(panels) / COLUMNS)
    bars = max(map(len, panels.values()))
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(9, 0.4 + (0.4 + 0.22 * bars) * rows), layout="constrained")
        figure.suptitle(title)
        for number, (name, values) in enumerate(panels.items(), start=1):
            draw_panel(figure.add_subplot(rows, COLUMNS, number), name, values, label, limit)
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def draw_shares(shares: dict[str, dict[str, float]], path: Path) -> None:
    percents = {
        workload: {tool: 100 * share for tool, share in row.items()}
        for workload, row in shares.items()
    }
    draw("Bytes stored, in per cent of bytes written (less is better)", percents, ".1f", 100, path)


def draw_speeds(ratios: dict[str, dict[str, float]], baseline: str, path: Path) -> None:
    title = f"Time over {baseline}'s on the same disk (less is better; bars are cut at 6)"
    draw(title, ratios, ".2f", 6, path)
