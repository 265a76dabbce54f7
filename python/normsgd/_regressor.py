"""Sparse regression."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from ._convert import Array, vector
from ._dask import is_dask, lazy, score
from ._keywords import DEFAULT, documented
from ._linear import LinearModel


@documented
@dataclass(eq=False, repr=False)
class SparseRegressor(RegressorMixin, LinearModel):
    """A sparse linear regression that needs no tuning and certifies its answer.

    It minimises ``mean loss + alpha * penalty``, with a free intercept. By default it is the lasso.

    Parameters
    ----------
    loss : "squared", "huber", "poisson", "gamma" or "tweedie"
        The last three are half the deviance, with a log link.
    huber_delta : float, optional
        Where the Huber loss turns linear. By default it comes from the spread of y.
    power : float
        The Tweedie loss's power, from 1 (Poisson) to 2 (Gamma).
    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or, for several targets, (n_targets, n_features)
        Several targets share one support.
    intercept_ : float, or ndarray of shape (n_targets,)
    {attributes}

    Examples
    --------
    >>> model = SparseRegressor(alpha=0.5).fit([[0], [0], [1], [1]], [101, 103, 105, 107])
    >>> model.predict([[0], [1]]).round(6).tolist()
    [103.0, 105.0]
    >>> model.gap_ <= 1e-6 * model.objective_
    True
    """

    _: KW_ONLY
    loss: str = "squared"
    huber_delta: float | None = DEFAULT.huber_delta
    power: float = DEFAULT.power

    _classifies = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        # scikit-learn checks several targets only on negative ones, which a log link refuses.
        tags.target_tags.multi_output = not tags.target_tags.positive_only
        return tags

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> "SparseRegressor":
        """Takes one Norm-SGD pass over a batch, continuing from the last batch or the last fit.

        There is no exact finish and no certificate.
        """
        with self._all_or_nothing():
            self._learn_batch(X, y, sample_weight, offset)
        return self

    @lazy
    def predict(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """The expected target, or targets, of each row."""
        predicted = self._apply("predictions", X, offset)
        return predicted.ravel() if predicted.shape[1] == 1 else predicted

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R²: the share of the variance of y that the predictions explain."""
        return (
            score(self, X, y, sample_weight) if is_dask(X) else super().score(X, y, sample_weight)
        )

    def _column(self, y: ArrayLike | None) -> Array:
        array = None if y is None else np.asarray(y)
        is_table = array is not None and array.ndim == 2 and array.shape[1] > 1
        return array if array is not None and is_table else super()._column(array)

    def _targets(self, y: Array, reset: bool) -> Array:
        return vector(y).reshape(y.shape)
