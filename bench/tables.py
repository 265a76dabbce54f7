"""From a CSV file to a model.

bench/run tables speed FOLDER       generated files, beside polars and the fastest solver
bench/run tables accuracy FILE      a table with no header, beside scikit-learn's pipeline
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Importing adelie would otherwise pin its process to one core.
os.environ["OMP_PROC_BIND"] = "FALSE"

import adelie
import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from inputs import NORMSGD, REPEATS, Inputs, fit
from report import Ratio, Row, duration, print_table
from timing import CORES, Timing, command, once

SPLITS = 3
ACCURACY = 1e-6
PEERS = [(name, dtype) for name in ("adelie", "newton-cd-gram") for dtype in ("float32", "float64")]


def accuracy(data: Path, scratch: Path) -> Iterator[Row]:
    table = pd.read_csv(data, header=None, skipinitialspace=True)
    for seed in range(SPLITS):
        train, test = train_test_split(table, test_size=0.2, random_state=seed)
        for part, name in (train, "train.csv"), (test, "test.csv"):
            part.to_csv(scratch / name, header=False, index=False)
        command(NORMSGD, "fit", scratch / "train.csv", "--alpha", "cv", "-o", scratch / "m.json")
        labels = command(NORMSGD, "predict", scratch / "m.json", scratch / "test.csv").stdout
        ours = np.mean(np.array(labels.splitlines()) == test.iloc[:, -1].to_numpy())

        encode = make_column_transformer(
            (StandardScaler(), make_column_selector(dtype_include="number")),
            remainder=OneHotEncoder(handle_unknown="ignore"),
        )
        pipeline = make_pipeline(encode, LogisticRegressionCV(max_iter=1000))
        train, test = train.rename(columns=str), test.rename(columns=str)
        pipeline.fit(train.iloc[:, :-1], train.iloc[:, -1])
        theirs = pipeline.score(test.iloc[:, :-1], test.iloc[:, -1])
        yield [str(seed), f"{ours:.2%}", f"{theirs:.2%}"]


def solve(name: str, x: Any, y: Any, alpha: float, tolerance: float) -> tuple[Any, float]:
    """The weights and the intercept of L1 logistic regression, by a peer."""
    if name == "adelie":
        state = adelie.grpnet(
            adelie.matrix.dense(x, n_threads=CORES),
            adelie.glm.binomial((y > 0).astype(x.dtype)),
            lmda_path=np.array([alpha]),
            tol=tolerance,
            irls_tol=tolerance,
            newton_tol=1e-12 if x.dtype == np.float64 else 1e-5,
            early_exit=False,
            n_threads=CORES,
            progress_bar=False,
        )
        return state.betas[-1].toarray().ravel(), state.intercepts[-1]
    model = LogisticRegression(alpha=alpha * len(y), l1_ratio=1, solver=name, tol=tolerance)
    model.fit(x, y)
    return model.coef_.ravel(), model.intercept_[0]


def fastest_peer(x: Any, y: Any, alpha: float, optimum: float) -> tuple[str, str, float]:
    """The peer, precision and loosest tolerance that reach the optimum soonest."""
    found = []
    for name, dtype in PEERS:
        columns = np.asfortranarray(x, dtype)
        solve(name, np.asfortranarray(columns[:100]), y[:100], alpha, 0.1)
        for tolerance in 10.0 ** -np.arange(2, 10):
            start = time.perf_counter()
            w, b = solve(name, columns, y, alpha, tolerance)
            seconds = time.perf_counter() - start
            objective = np.logaddexp(0, -y * (x @ w + b)).mean() + alpha * np.abs(w).sum()
            if objective <= optimum * (1 + ACCURACY):
                found.append((seconds, name, dtype, tolerance))
                break
    return min(found)[1:]


def speed(inputs: Inputs, name: str) -> Row:
    # The peers do not standardise, so neither do we: both then minimise the same objective.
    ours = fit(
        inputs[name], "--alpha", "max/100", "--no-standardize", "-o", inputs.folder / "model.json"
    )
    alpha, optimum = ours.summary["alpha"], ours.summary["objective"]
    search = once(lambda: fastest_peer(*inputs.arrays(name), alpha, optimum), lambda peer: peer)
    peer, dtype, tolerance = search.result()
    with inputs[name].open() as lines:
        schema = dict.fromkeys(next(lines).strip().split(","), getattr(pl, dtype.title()))

    def from_file() -> None:
        frame = pl.read_csv(inputs[name], schema=schema)
        x, y = frame.drop("y").to_numpy(order="fortran"), frame["y"].to_numpy()
        solve(peer, x, y, alpha, tolerance)

    mine = Timing(ours.seconds, True)
    theirs = min((once(from_file) for _ in range(REPEATS)), key=lambda run: run.seconds)
    return [name, duration(mine), f"{peer}, {dtype}", duration(theirs), Ratio.of(theirs, mine)]


def main() -> None:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("bench/run tables", description=__doc__, formatter_class=raw)
    parser.add_argument("suite", choices=["accuracy", "speed"])
    parser.add_argument("path", type=Path)
    given = parser.parse_args()
    if given.suite == "speed":
        rows = (speed(Inputs(given.path), name) for name in ("short.csv", "long.csv"))
        print_table("Speed", ["File", "normsgd", "polars, then", "Its time", "Speed-up"], rows)
        return
    with tempfile.TemporaryDirectory() as scratch:
        headings = ["Split", "normsgd", "scikit-learn"]
        print_table("Accuracy", headings, accuracy(given.path, Path(scratch)))


if __name__ == "__main__":
    main()
