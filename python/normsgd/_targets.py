"""What each row has besides its features."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._convert import Array, vector


class Targets(NamedTuple):
    y: Array
    weights: Array | None = None
    offsets: Array | None = None


def per_row(values: ArrayLike | None, rows: int, name: str) -> Array | None:
    """A number for each row, from those or from one for all."""
    if values is None:
        return None
    array = np.asarray(values, np.float64)
    if array.ndim > 1:
        raise ValueError(f"{name} must be 1-D, but its shape is {array.shape}")
    return vector(array) if array.ndim else np.full(rows, array)


def offsets_in(X: Any, column: str, exposure: bool) -> Array:
    """The offsets of a model that the command line fitted with one of the table's columns."""
    if column not in getattr(X, "columns", ()):
        raise ValueError(f"the model needs the column {column!r}, or offset=")
    values = vector(X[column])
    if exposure and not (values > 0).all():
        raise ValueError(f"each exposure in column {column!r} must be above 0")
    return np.log(values) if exposure else values
