"""Streaming under a memory cap, against the same fit in memory and against Vowpal Wabbit.

The generated files are kept in FOLDER. They take 0.6 GB, and 3.5 GB more for the tenfold suite.
"""

import argparse
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from vowpalwabbit import Workspace

from inputs import Fit, Inputs, fit
from report import Row, print_table

DATA = "clicks.svm"
MB = 1_000_000
CAP = 200 * MB


def _row(name: str, run: Fit) -> Row:
    if run.summary["status"] != "converged":
        name += f" ({run.summary['status']})"
    objective, nonzeros = f"{run.summary['objective']:.6f}", f"{run.summary['nonzeros']:,}"
    return [name, f"{run.seconds:.2f} s", f"{run.peak / MB:.0f} MB", objective, nonzeros]


def capped(inputs: Inputs, alpha: float) -> Iterator[Row]:
    yield _row("In memory", fit(inputs[DATA], "--alpha", alpha, "--memory", "1P"))
    yield _row(f"--memory {CAP // MB}M", fit(inputs[DATA], "--alpha", alpha, cap=CAP))


def tenfold(inputs: Inputs, alpha: float) -> Iterator[Row]:
    """Every row ten times over has the same optimum, so that the result can be checked."""
    if not (file := inputs[DATA].with_suffix(".tenfold.svm")).exists():
        with file.open("wb") as out:
            for _ in range(10):
                with inputs[DATA].open("rb") as rows:
                    shutil.copyfileobj(rows, out)
    run = fit(file, "--alpha", alpha, cap=5 * CAP, repeats=1)
    yield _row(f"Every row ten times, --memory {5 * CAP // MB}M", run)


def vw(inputs: Inputs, alpha: float) -> Iterator[Row]:
    """Its --l1 at our alpha leaves few weights, so smaller ones are tried too."""
    text, saved = inputs[DATA].with_suffix(".vw"), inputs.folder / "weights.txt"
    if not text.exists():
        with inputs[DATA].open() as rows, text.open("w") as out:
            # It reads a value of 1 fastest when that is left out.
            for row in rows:
                print((row.rstrip() + " ").replace(" ", " | ", 1).replace(":1 ", " "), file=out)
    x, y = inputs.arrays(DATA)
    # The ids are used as they are, so no two features share a weight.
    columns, constant = x.shape[1], 11650396
    bits = next(b for b in range(columns.bit_length(), 33) if constant % 2**b > columns)
    for divisor in 1, 10, 100:
        words = f"-d {text} --loss_function logistic -b {bits} --l1 {alpha / divisor} --quiet"
        start = time.perf_counter()
        space = Workspace(f"{words} --predict_only_model --readable_model {saved}")
        seconds = time.perf_counter() - start
        space.finish()
        weights = np.zeros(2**bits)
        for line in saved.read_text().rpartition(":0\n")[2].splitlines():
            index, weight = line.split(":")
            weights[int(index)] = float(weight)
        w, b = weights[1 : columns + 1], weights[constant % 2**bits]
        objective = np.logaddexp(0, -y * (x @ w + b)).mean() + alpha * np.abs(w).sum()
        name = f"vw, one pass, --l1 at alpha/{divisor}"
        yield [name, f"{seconds:.2f} s", "", f"{objective:.6f}", f"{np.count_nonzero(w):,}"]


def main() -> None:
    suites = {suite.__name__: suite for suite in (capped, tenfold, vw)}
    parser = argparse.ArgumentParser("bench/run streaming", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("suites", nargs="*", choices=suites, help="by default all")
    given = parser.parse_args()
    inputs = Inputs(given.folder)
    alpha = fit(inputs[DATA], "--alpha", 1e30, repeats=1).summary["alpha_max"] / 1000
    rows = (row for name in given.suites or suites for row in suites[name](inputs, alpha))
    print_table("Streaming", ["Run", "Time", "Peak memory", "Objective", "Nonzeros"], rows)


if __name__ == "__main__":
    main()
