"""Streaming under a memory cap, against the same fit in memory and against Vowpal Wabbit.

    NORMSGD=target/release/normsgd python bench/streaming.py FILE.svm [capped] [tenfold] [vw]

FILE.svm has the labels -1 and 1. It needs Linux with GNU time and prlimit, and the Python
packages scikit-learn and vowpalwabbit.
"""

import argparse
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from problems import Case, Model, load
from report import Ratio, Row, print_table
from timing import command

MB = 1_000_000


@dataclass(frozen=True)
class Run:
    seconds: float
    peak: float
    summary: dict[str, Any]

    def row(self, name: str, against: "Run") -> Row:
        error = abs(self.summary["objective"] / against.summary["objective"] - 1)
        figures = (
            f"{self.seconds:.2f} s",
            str(Ratio(self.seconds / against.seconds)),
            f"{self.peak / MB:.0f} MB",
        )
        return [name, *figures, self.summary["status"], f"{error:.0e}"]


def fit(file: Path, alpha: float, cap: int | None, repeats: int) -> Run:
    """The fastest of some runs. The kernel refuses any allocation past the cap."""
    program = os.environ.get("NORMSGD", "normsgd")
    words = [program, "fit", file, "--alpha", alpha, "--json", "--memory", cap or "1P"]
    limit = ["prlimit", f"--data={cap}"] if cap else []
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        done = command("time", "--format", "%M", *limit, *words)
        peak = 1024 * float(done.stderr.split()[-1])
        runs.append(Run(time.perf_counter() - start, peak, json.loads(done.stdout)))
    return min(runs, key=lambda run: run.seconds)


def capped(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    whole, streamed = (
        fit(given.file, given.alpha, cap, given.repeats) for cap in (None, given.cap)
    )
    yield whole.row("In memory", whole)
    yield streamed.row(f"--memory {given.cap // MB}M", whole)
    if "tenfold" in given.suites:
        # Every row ten times over has the same optimum, so that the result can be checked.
        with (scratch / "tenfold.svm").open("wb") as out:
            for _ in range(10):
                with given.file.open("rb") as rows:
                    shutil.copyfileobj(rows, out)
            os.fsync(out.fileno())
        tenfold = fit(scratch / "tenfold.svm", given.alpha, 5 * given.cap, 1)
        yield tenfold.row(f"Ten times the rows, --memory {5 * given.cap // MB}M", whole)


def vowpal_wabbit(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    from vowpalwabbit import Workspace

    case = Case(load(given.file, given.divisor), "logistic")
    text, saved = scratch / "rows.vw", scratch / "weights.txt"
    with given.file.open() as rows, text.open("w") as out:
        # It reads a value of 1 fastest when that is left out.
        out.writelines(
            (row.rstrip() + " ").replace(" ", " | ", 1).replace(":1 ", " ") + "\n" for row in rows
        )
    # The ids are used as they are, so no two features share a weight.
    columns, constant = case.problem.x.shape[1], 11650396
    bits = next(b for b in range(columns.bit_length(), 33) if constant % 2**b > columns)

    def one_pass(options: str) -> tuple[float, float, int]:
        words = f"-d {text} --loss_function logistic -b {bits} {options} --quiet"
        start = time.perf_counter()
        space = Workspace(f"{words} --predict_only_model --readable_model {saved}")
        seconds = time.perf_counter() - start
        space.finish()
        weights = np.zeros(2**bits)
        for line in saved.read_text().rpartition(":0\n")[2].splitlines():
            index, weight = line.split(":")
            weights[int(index)] = float(weight)
        model = Model(weights[1 : columns + 1], weights[constant % 2**bits])
        return seconds, case.objectives([model])[0], int(np.count_nonzero(model.weights))

    runs = [
        (name, fit(given.file, given.alpha, cap, given.repeats))
        for name, cap in [
            ("normsgd, in memory", None),
            (f"normsgd --memory {given.cap // MB}M", given.cap),
        ]
    ]
    rows = [
        (name, run.seconds, run.summary["objective"], run.summary["nonzeros"]) for name, run in runs
    ]
    for factor in given.l1_factors:
        options = f"--l1 {factor * given.alpha:.3g}"
        rows.append((f"vw {options}, one pass", *one_pass(options)))
    for name, seconds, objective, nonzeros in rows:
        yield [name, f"{seconds:.2f} s", f"{objective:.6f}", f"{nonzeros:,}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("suites", nargs="+", choices=["capped", "tenfold", "vw"])
    parser.add_argument("--cap", type=int, default=200 * MB, help="in bytes")
    parser.add_argument("--divisor", type=float, default=1000, help="alpha is alpha_max/DIVISOR")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--l1-factors",
        type=float,
        nargs="+",
        default=[1, 0.1, 0.01, 0.001],
        help="vw's --l1 over alpha",
    )
    given = parser.parse_args()
    given.alpha = fit(given.file, 1e30, None, 1).summary["alpha_max"] / given.divisor
    with tempfile.TemporaryDirectory() as scratch:
        if {"capped", "tenfold"} & set(given.suites):
            headings = ["Run", "Time", "Over in memory", "Peak", "Status", "Objective off by"]
            print_table("Under a cap", headings, capped(given, Path(scratch)))
        if "vw" in given.suites:
            headings = ["Run", "Time", "Objective", "Nonzeros"]
            print_table("Vowpal Wabbit", headings, vowpal_wabbit(given, Path(scratch)))


if __name__ == "__main__":
    main()
