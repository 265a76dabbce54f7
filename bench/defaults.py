"""The default alpha beside a full 10-fold search and beside max/100, by their loss on test rows.

A quarter of each public data set is kept for testing. The noise is the standard error of the
difference between two models' losses over the test rows.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from normsgd import SparseClassifier, SparseRegressor
from scipy.special import xlogy

from real import DATA, SETS, Rows
from report import Row, print_table

SETTINGS: list[dict[str, Any]] = [{}, {"alpha": "cv", "folds": 10}, {"alpha": "max/100"}]


def losses(model: Any, x: Any, y: Any) -> Any:
    if model.loss == "logistic":
        return -model.predict_log_proba(x)[np.arange(len(y)), model.classes_.searchsorted(y)]
    mean = model.predict(x)
    return (mean - y) ** 2 / 2 if model.loss == "squared" else xlogy(y, y / mean) + mean - y


def row(name: str, rows: Rows, splits: int, l1_ratio: float) -> Row:
    x, y, loss = rows.x, np.asarray(rows.y), rows.loss
    estimator = SparseClassifier if loss == "logistic" else SparseRegressor
    quarters = np.random.default_rng(0).permutation(len(y)) % 4
    found: list[list[Any]] = [[] for _ in SETTINGS]
    seconds = np.zeros(len(SETTINGS))
    for test in (quarters == split for split in range(splits)):
        for place, settings in enumerate(SETTINGS):
            start = time.process_time()
            model = estimator(loss=loss, l1_ratio=l1_ratio, threads=1, **settings)
            model.fit(x[~test], y[~test])
            seconds[place] += time.process_time() - start
            found[place].append(losses(model, x[test], y[test]))
    auto, full, share = map(np.concatenate, found)
    noise = np.std(auto - full) / np.sqrt(len(auto)) / full.mean()
    excess = [f"{each.mean() / full.mean() - 1:+.2%}" for each in (auto, share)]
    speed = f"{seconds[1] / seconds[0]:.1f}×"
    return [name, f"{full.mean():.4g}", f"{excess[0]} ± {noise:.2%}", speed, excess[1]]


def main() -> None:
    parser = argparse.ArgumentParser("bench/run defaults", description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SETS), help="by default every data set")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--splits", type=int, default=1, choices=range(1, 5), help="test quarters")
    parser.add_argument("--l1-ratio", type=float, default=1.0)
    given = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    headings = ["Data", "10 folds' loss", "`auto`, above it", "Quicker by", "`max/100`, above it"]
    rows = (row(n, SETS[n](given.data), given.splits, given.l1_ratio) for n in given.names)
    print_table("The default alpha", headings, rows)


if __name__ == "__main__":
    main()
