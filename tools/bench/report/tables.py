"""Times, and their Markdown tables."""

import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import TypeVar

T = TypeVar("T")


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def in_turns(rounds: int, pair: list[T]) -> Iterator[T]:
    """Both in each round, and each first in turn."""
    for number in range(rounds):
        yield from reversed(pair) if number % 2 else pair


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    widths = [max(len(row[column]) for row in [header, *rows]) for column in range(len(header))]
    print(f"\n{title}\n")
    for row in [header, ["-" * width for width in widths], *rows]:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print("| " + " | ".join(cells) + " |", flush=True)


def compare(name: str, pairs: list[tuple[float, float]]) -> list[str]:
    """A row for pairs of the baseline's seconds and ours: the medians, and the ratios' range."""
    ratios = [ours / baseline for baseline, ours in pairs]
    return [
        name,
        f"{median(baseline for baseline, _ in pairs):.3f}",
        f"{median(ours for _, ours in pairs):.3f}",
        f"{median(ratios):.2f}",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
    ]
