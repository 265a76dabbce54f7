"""The command line's files: LIBSVM data and models."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from . import _convert, _normsgd
from ._classifier import SparseClassifier
from ._convert import Array, Reporter
from ._regressor import SparseRegressor


def read_libsvm(
    path: str | PathLike[str],
    *,
    first_id: int = 1,
    n_features: int | None = None,
    ids: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | Reporter = False,
) -> tuple[Any, Array]:
    """Reads a LIBSVM file, which may be compressed, as a ``csr_array`` and its targets.

    Parameters
    ----------
    first_id : int
        The id of column 0. It is never guessed, so that an id is the same column in every file.
    n_features : int, optional
        The number of columns; ids beyond them are left out. By default the largest id decides.
    ids : rising integers, optional
        The id of each column, in place of the two above: a loaded model's ``feature_ids_``.
    threads, progress
        As for `SparseClassifier`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "rows.svm")
    ...     _ = path.write_text("+1 1:0.5 3:2\\n-1 2:1\\n")
    ...     X, y = read_libsvm(path)
    >>> X.toarray().tolist(), y.tolist()
    ([[0.5, 0.0, 2.0], [0.0, 1.0, 0.0]], [1.0, -1.0])
    """
    if isinstance(ids, range) and ids.step == 1:
        first_id, n_features, ids = ids.start, len(ids), None
    listed = None if ids is None else _convert.vector(ids, np.uint64)
    with _convert.reporter(progress) as reporter:
        found = _normsgd.read_libsvm(path, first_id, n_features, listed, threads, reporter)
    (values, indices, starts), columns, y = found
    # With 64-bit starts, scipy would widen the indices too.
    if len(values) < 2**31:
        starts = starts.astype(np.int32)
    return sparse.csr_array((values, indices, starts), shape=(len(y), columns)), y


def load(path: str | PathLike[str]) -> SparseClassifier | SparseRegressor:
    """Opens a model file, from ``normsgd fit`` or from an estimator's ``save``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> model = SparseClassifier().fit([[-1], [1]], ["no", "yes"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(pathlib.Path(folder, "model.json"))
    ...     loaded = load(pathlib.Path(folder, "model.json"))
    >>> loaded.predict([[2]]).tolist()
    ['yes']
    """
    saved = _normsgd.load_model(path)
    model = SparseClassifier() if saved["classes"] else SparseRegressor()
    model._restore(saved)
    return model
