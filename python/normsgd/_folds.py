"""The folds of a validation, as the compiled library takes them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._convert import Array, group_numbers, vector


def fold_settings(folds: Any, X: Any, y: Array, groups: ArrayLike | None) -> dict[str, Any]:
    """From a count, a label for each row, a splitter or a list of splits."""
    if folds is None or isinstance(folds, int | np.integer):
        given = {} if groups is None else {"row_groups": vector(group_numbers(groups), np.int64)}
        return given | ({} if folds is None else {"folds": int(folds)})
    if isinstance(folds, str) or not (hasattr(folds, "split") or hasattr(folds, "__iter__")):
        raise ValueError(
            "folds must be a count, a label for each row, a splitter or a list of splits"
        )
    if hasattr(folds, "split"):
        folds = folds.split(X, y) if groups is None else folds.split(X, y, groups)
    elif groups is not None:
        raise ValueError("the rows' groups need folds to be a count or a splitter")
    if not hasattr(folds, "__len__"):
        folds = list(folds)
        if not folds:
            raise ValueError("folds gave no splits; a generator of them serves only one fit")
    if len(folds) and not isinstance(next(iter(folds)), tuple | list | np.ndarray):
        labels = np.asarray(folds)
        numeric = labels.dtype.kind in "iuf" and np.all(labels % 1 == 0)
        return {"folds": vector(labels if numeric else group_numbers(labels), np.int64)}
    if any(len(split) != 2 for split in folds):
        raise ValueError("each of the folds must be a pair: the training rows and the test rows")
    return {"splits": [[_row_numbers(rows, len(y)) for rows in split] for split in folds]}


def _row_numbers(rows: ArrayLike, count: int) -> Array:
    """From numbers or from a mask."""
    try:
        return np.arange(count, dtype=np.uint32)[np.asarray(rows)].ravel()
    except IndexError as error:
        raise ValueError(f"a split does not fit the {count} rows: {error}") from None
