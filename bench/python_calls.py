"""What a call through Python costs.

bench/python_calls.py small FILE: a fit and a one-row predict, beside scikit-learn 1.10.
bench/python_calls.py layouts FILE: the time to arrange each layout, beside that of a fit.
FILE is a LIBSVM file with two classes.
"""

import contextlib
import sys
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from normsgd import SparseClassifier, read_libsvm
from sklearn.linear_model import LogisticRegression


def milliseconds(job: Callable[[], object], repeats: int) -> str:
    return f"{1000 * min(timeit.repeat(job, number=1, repeat=repeats)):.4g} ms"


def small(x: Any, y: Any) -> None:
    frame = pd.DataFrame(x.toarray()).add_prefix("x")
    ours = SparseClassifier(standardize=False)
    alpha = ours.fit(x, y).alpha_ * len(y)
    models = {"normsgd": ours} | {
        solver: LogisticRegression(alpha=alpha, l1_ratio=1, solver=solver)
        for solver in ("liblinear", "newton-cd", "newton-cd-gram")
    }
    for layout, data in {"CSR": x, "array": x.toarray(), "pandas": frame}.items():
        for name, model in models.items():
            fit = milliseconds(partial(model.fit, data, y), 50)
            predict = milliseconds(partial(model.predict, data[:1]), 200)
            print(f"{layout:7}{name:15}fit {fit:10}predict {predict}")


def layouts(x: Any, y: Any) -> None:
    def arrange(data: Any) -> None:
        # The targets are counted once the matrix is ready, so this stops just short of the fit.
        with contextlib.suppress(ValueError):
            SparseClassifier().fit(data, [0, 1])

    if x.nnz > 0.5 * x.shape[0] * x.shape[1]:
        x = x.toarray()
        forms = {"C order": x, "Fortran order": np.asfortranarray(x)}
    else:
        wide = x.copy()
        wide.indices, wide.indptr = x.indices.astype(np.int64), x.indptr.astype(np.int64)
        forms = {"CSR": x, "CSR, 64-bit indices": wide, "CSC": x.tocsc(), "COO": x.tocoo()}
    print(f"{'the whole fit':22}{milliseconds(partial(SparseClassifier().fit, x, y), 2)}")
    for name, data in forms.items():
        print(f"{name:22}{milliseconds(partial(arrange, data), 3)}")


if __name__ == "__main__":
    suites = {"small": small, "layouts": layouts}
    if len(sys.argv) != 3 or sys.argv[1] not in suites:
        sys.exit(__doc__)
    warnings.simplefilter("ignore")
    suites[sys.argv[1]](*read_libsvm(sys.argv[2]))
