"""Markdown tables, printed a row at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from timing import Timing


@dataclass(frozen=True)
class Ratio:
    """One figure over another. `bound` is > or < if one of them ran into the cap."""

    value: float
    bound: str = ""

    @staticmethod
    def of(top: Timing[Any], bottom: Timing[Any]) -> "Ratio":
        return Ratio(top.seconds / bottom.seconds, ">" * top.capped + "<" * bottom.capped)

    def __str__(self) -> str:
        return f"{self.bound} {self.value:.{1 if self.value >= 3 else 2}f}×".strip()


Row = Sequence[str | Ratio]


def duration(timing: Timing[Any]) -> str:
    seconds = timing.seconds
    text = f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"
    return "> " * timing.capped + text


def print_table(title: str, headings: Sequence[str], rows: Iterable[Row]) -> None:
    """Ends with the geometric mean of each column of ratios."""
    printed: list[Row] = []
    for row in rows:
        if not printed:
            print(f"\n## {title}\n")
            _print_row(headings)
            _print_row(["---"] * len(headings))
        _print_row(row)
        printed.append(row)
    if len(printed) > 1 and any(isinstance(cell, Ratio) for row in printed for cell in row):
        columns = list(zip(*printed, strict=True))
        _print_row(["Geometric mean", *map(_mean, columns[1:])])


def _mean(column: Row) -> Ratio | str:
    ratios = [cell for cell in column if isinstance(cell, Ratio)]
    if len(ratios) < len(column):
        return ""
    bounds = "".join(sorted({ratio.bound for ratio in ratios}))
    return Ratio(geometric_mean(ratio.value for ratio in ratios), bounds)


def _print_row(cells: Row) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
