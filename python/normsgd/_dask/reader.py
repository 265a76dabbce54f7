"""The estimator's own reading of X and y, carried to the workers."""

from typing import Any

import numpy as np

from .._frames import Encoding
from .._linear import LinearModel

# The attributes that each job needs.
TO_FIND_LABELS = {"loss"}
TO_READ = TO_FIND_LABELS | {
    "classes_",
    "_encoding",
    "_fallback",
    "n_features_in_",
    "feature_names_in_",
}
TO_PREDICT = TO_READ | {"_offset", "_record", "coef_", "intercept_"}


def reader(model: LinearModel, attributes: set[str]) -> Any:
    """A small copy of the model as it is now, without what a subclass adds."""
    kind = next(cls for cls in type(model).__mro__ if cls.__module__.startswith("normsgd."))
    copy: Any = object.__new__(kind)
    for name in attributes & vars(model).keys():
        value = getattr(model, name)
        setattr(copy, name, value.copy() if isinstance(value, np.ndarray) else value)
    if attributes == TO_READ and copy._encoding is not None:
        # What the training rows hold has been said once, for all the parts.
        copy._encoding = Encoding(copy._encoding.encoder)
        copy._encoding.warns = False
    # Dask gives each task one core.
    copy.threads = model._threads or 1
    return copy


def no_rows(model: Any, X: Any) -> Any:
    """As little of X as the model can check its columns by."""
    zeros = row_of_zeros(X)
    if model._encoding is None:
        return zeros
    return X._meta if hasattr(X, "columns") else zeros[:0]


def row_of_zeros(X: Any) -> Any:
    """A row with X's columns, from which the estimator learns or checks their number and names."""
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but its shape is {X.shape}")
    if hasattr(X, "columns"):
        return type(X._meta)(np.zeros((1, len(X.columns))), columns=X.columns)
    if np.isnan(X.shape[1]):
        raise ValueError("the number of X's columns is unknown; call X.compute_chunk_sizes()")
    return np.zeros((1, X.shape[1]))
