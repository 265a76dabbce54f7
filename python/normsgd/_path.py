"""Regularisation paths."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ._convert import Array


def dense_weights(solution: Mapping[str, Any], shape: tuple[int, ...]) -> Array:
    """A solution's weights, zeros included, with the given shape of ``coef_``."""
    outputs = len(solution["intercept"])
    by_column = np.zeros((shape[-1], outputs))
    by_column[solution["features"]] = solution["weights"].reshape(-1, outputs)
    return by_column.T.reshape(shape)


class Path:
    """The models at falling alphas. Each attribute has one entry per alpha.

    Attributes
    ----------
    alphas, objectives, gaps, nonzeros, statuses : ndarray
        Each model's alpha and certificate. A model with no duality gap has NaN.
    intercepts : ndarray
        Each model's ``intercept_``.

    Examples
    --------
    >>> from normsgd import SparseRegressor
    >>> X, y = [[-1], [-1], [1], [1]], [1, 3, 5, 7]
    >>> path = SparseRegressor(alpha=0.5, path=True, path_length=3).fit(X, y).path_
    >>> path.alphas.round(6).tolist(), path.coefs.round(6).tolist()
    ([2.0, 1.0, 0.5], [[0.0], [1.0], [1.5]])
    """

    def __init__(self, solutions: Sequence[Mapping[str, Any]], shape: tuple[int, ...]) -> None:
        def each(name: str, dtype: type) -> Array:
            return np.array([solution["summary"][name] for solution in solutions], dtype)

        self._solutions, self._shape = solutions, shape
        self.alphas = each("alpha", float)
        self.objectives = each("objective", float)
        self.gaps = each("gap", float)
        self.nonzeros = each("nonzeros", int)
        self.statuses = each("status", str)
        self.intercepts = np.reshape([s["intercept"] for s in solutions], (-1, *shape[:-1]))

    def __len__(self) -> int:
        return len(self.alphas)

    def __repr__(self) -> str:
        return f"<Path of {len(self)} alphas from {self.alphas[0]:.4g} to {self.alphas[-1]:.4g}>"

    def coef(self, index: int) -> Array:
        """One model's ``coef_``. On wide data it spares the memory that `coefs` takes."""
        return dense_weights(self._solutions[index], self._shape)

    @cached_property
    def coefs(self) -> Array:
        """Each model's ``coef_``."""
        return np.stack([self.coef(index) for index in range(len(self))])
