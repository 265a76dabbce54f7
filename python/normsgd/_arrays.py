"""Data matrices: checked as scikit-learn's users expect, with no pass over their values."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from ._convert import Array, vector
from ._frames import is_frame

# Up to this many cells, even a frame of objects is converted before scikit-learn has checked it.
SMALL_FRAME = 10_000


class Matrix(NamedTuple):
    """A matrix's own arrays. Rust checks their contents."""

    layout: str
    shape: tuple[int, int]
    values: Array
    indices: tuple[Array, Array] | None


def dense(X: Any, estimator: object) -> Array:
    """X as an aligned, contiguous 2-D array of numbers, in either order."""
    if is_frame(X) and math.prod(X.shape) <= SMALL_FRAME and _is_plain(array := X.to_numpy()):
        X = array
    elif not _is_plain(X):
        if np.ma.is_masked(X):
            X = X.astype(_float_type(X)).filled(np.nan)
        X = check_array(X, ensure_all_finite=False, estimator=estimator, input_name="X")
        if X.dtype.kind not in "biufO":
            raise ValueError(f"X must hold numbers, not {X.dtype}")
    return X if X.flags.forc and X.flags.aligned else X.copy()


def _is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"


def floats(values: Array) -> Array:
    """As float32 if that is exact, and otherwise as float64."""
    return values.astype(_float_type(values), copy=False)


def flatten(X: Any, estimator: object) -> Matrix:
    """Any matrix that a linear model accepts."""
    if not sparse.issparse(X):
        X = floats(dense(X, estimator))
        return Matrix("rows" if X.flags.c_contiguous else "columns", X.shape, X.ravel("A"), None)
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be a matrix with rows and columns, but its shape is {X.shape}")
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if X.format not in ("csr", "csc", "coo"):
        X = X.tocsr()
    major, minor = (X.row, X.col) if X.format == "coo" else (X.indptr, X.indices)
    values = vector(X.data, _float_type(X.data))
    return Matrix(X.format, X.shape, values, (_indices(major), _indices(minor)))


def _float_type(values: Array) -> type:
    narrow = values.itemsize <= 4 and np.can_cast(values.dtype, np.float32)
    return np.float32 if narrow else np.float64


def _indices(indices: Array) -> Array:
    if indices.dtype.kind not in "iu":
        raise ValueError(f"a sparse matrix's indices must be integers, not {indices.dtype}")
    return vector(indices, np.int32 if indices.dtype == np.int32 else np.int64)
