"""The estimators' calls beside scikit-learn 1.10's, on generated data. It also needs pandas."""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from normsgd import SparseClassifier
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, SGDClassifier

from generated import RECIPES
from report import Ratio, Row, duration, print_table
from timing import Timing, command, timed

FORMS: dict[str, Callable[[Any], Any]] = {
    "C order": np.ascontiguousarray,
    "Fortran order": np.asfortranarray,
    "pandas": lambda x: pd.DataFrame(x).add_prefix("x"),
    "CSR": sp.csr_array,
    "CSC": sp.csc_array,
}


def generate(rows: int, columns: int, per_row: int = 0, classes: int = 2) -> tuple[Any, Any]:
    """Correlated dense rows or, with `per_row`, rows like text, and their classes."""
    like = RECIPES["weak" if per_row else "survey"]
    x, y = like._replace(shape=(rows, columns, per_row or 1), classes=classes).make()
    return x, y.astype(int)


def best(job: Callable[..., object], *arguments: object) -> Timing[bool]:
    return timed(partial(job, *arguments), lambda _: True, cap=60)


def compared(name: str, ours: Timing[bool], *theirs: Timing[bool]) -> Row:
    fastest = min(theirs, key=lambda timing: timing.seconds)
    return [name, duration(ours), duration(fastest), Ratio.of(fastest, ours)]


def describe(x: Any, form: str) -> str:
    return f"{x.shape[0]:,} × {x.shape[1]:,}, {form}"


def small_fits() -> Iterator[Row]:
    x, y = generate(270, 13)
    ours = SparseClassifier("max/100", standardize=False)
    alpha = ours.fit(x, y).alpha_ * len(y)
    solvers = "liblinear", "newton-cd", "newton-cd-gram"
    peers = [LogisticRegression(alpha=alpha, l1_ratio=1, solver=solver) for solver in solvers]
    for form in "C order", "CSR", "pandas":
        given = FORMS[form](x)
        yield compared(describe(x, form), *(best(each.fit, given, y) for each in [ours, *peers]))


def predictions() -> Iterator[Row]:
    dense, sparse = ["C order", "pandas"], ["CSR", "CSC"]
    for shape, forms in [
        ((400_000, 100), dense),
        ((2_000_000, 10), dense),
        ((100_000, 100, 0, 10), dense),
        ((400_000, 1 << 20, 30), sparse),
    ]:
        x, y = generate(*shape)
        for form in forms:
            given = FORMS[form](x)
            ours, theirs = SparseClassifier().fit(given[:5000], y[:5000]), LogisticRegression()
            vars(theirs).update((k, v) for k, v in vars(ours).items() if k.endswith("_"))
            for rows in [given[:1], given] if shape[0] == 400_000 else [given]:
                for method in "predict", "predict_proba":
                    name = f"`{method}`, {describe(rows, form)}, {len(ours.classes_)} classes"
                    yield compared(name, *(best(getattr(m, method), rows) for m in (ours, theirs)))


def batches() -> Iterator[Row]:
    def learn(model: Any, parts: list[Any]) -> None:
        model = clone(model)
        for x, y in parts:
            model.partial_fit(x, y, [0, 1])

    ours = SparseClassifier(1e-4)
    theirs = SGDClassifier("log_loss", penalty="l1", alpha=1e-4)
    for rows, *shape in (32, 20), (10_000, 100), (1000, 1 << 18, 30), (50_000, 1 << 18, 30):
        x, y = generate(20 * rows, *shape)
        parts = [(x[i : i + rows], y[i : i + rows]) for i in range(0, len(y), rows)]
        name = f"20 batches of {describe(parts[0][0], 'CSR' if sp.issparse(x) else 'C order')}"
        yield compared(name, best(learn, ours, parts), best(learn, theirs, parts))


def layouts() -> Iterator[Row]:
    for shape, by_columns in ((200_000, 200), "Fortran order"), ((400_000, 1 << 18, 30), "CSC"):
        x, y = generate(*shape)
        fits = [
            best(SparseClassifier("max/100").fit, given, y) for given in (FORMS[by_columns](x), x)
        ]
        yield compared(describe(x, by_columns), *fits)


def imports() -> Iterator[Row]:
    for ours, theirs in [
        ("import normsgd", "import sklearn"),
        ("from normsgd import SparseClassifier", "from sklearn.linear_model import SGDClassifier"),
    ]:
        times = (best(command, sys.executable, "-c", line) for line in (ours, theirs))
        yield compared(f"`{ours}`", *times)


SUITES = {
    "small": (small_fits, "A small fit", "scikit-learn's fastest L1 solver"),
    "predict": (predictions, "Predictions", "`LogisticRegression`"),
    "batches": (batches, "`partial_fit`", "`SGDClassifier`"),
    "layouts": (layouts, "A fit on columns", "The same fit on rows"),
    "imports": (imports, "A process that imports", "scikit-learn"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    warnings.simplefilter("ignore")
    for suite in parser.parse_args().suites or SUITES:
        rows, title, peer = SUITES[suite]
        print_table(title, ["Call", "normsgd", peer, "Speed-up"], rows())
