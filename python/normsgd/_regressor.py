"""Sparse regression."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from ._convert import Array, Reporter, vector
from ._dask import is_dask, lazy, score
from ._linear import DEFAULT, LinearModel
from ._linear_docs import documented


@documented
class SparseRegressor(RegressorMixin, LinearModel):
    """A sparse linear regression that needs no tuning and certifies its answer.

    It minimises ``mean loss + alpha * penalty``, with a free intercept. By default it is the lasso.

    Parameters
    ----------
    loss : "squared", "huber" or "poisson"
    huber_delta : float, optional
        Where the Huber loss turns linear. By default it comes from the spread of y.
    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    {attributes}

    Examples
    --------
    >>> model = SparseRegressor(alpha=0.5).fit([[0], [0], [1], [1]], [101, 103, 105, 107])
    >>> model.predict([[0], [1]]).round(6).tolist()
    [103.0, 105.0]
    >>> model.gap_ <= 1e-6 * model.objective_
    True
    """

    _classifies = False

    def __init__(
        self,
        alpha: float | str = DEFAULT.alpha,
        *,
        loss: str = "squared",
        huber_delta: float | None = DEFAULT.huber_delta,
        l1_ratio: float = DEFAULT.l1_ratio,
        groups: ArrayLike | None = DEFAULT.groups,
        group_l1: float = DEFAULT.group_l1,
        penalty_weights: ArrayLike | None = DEFAULT.penalty_weights,
        positive: bool = DEFAULT.positive,
        intercept: bool = DEFAULT.intercept,
        standardize: bool | ArrayLike | None = None,
        drop: Sequence[Any] | None = None,
        categorical: Sequence[Any] | None = None,
        numeric: Sequence[Any] | None = None,
        missing: Sequence[Any] | None = None,
        keep_case: bool = False,
        method: str = DEFAULT.method,
        plain: bool = DEFAULT.plain,
        schedule: tuple[float, float, float] | None = DEFAULT.schedule,
        step: float | None = DEFAULT.step,
        prox_step: float | None = DEFAULT.prox_step,
        epochs: float | None = DEFAULT.epochs,
        batch: int | None = DEFAULT.batch,
        tol: float = DEFAULT.tol,
        seed: int = DEFAULT.seed,
        threads: int | None = DEFAULT.threads,
        trace: bool = DEFAULT.trace,
        path: bool = DEFAULT.path,
        path_length: int = DEFAULT.path_length,
        alphas: ArrayLike | None = DEFAULT.alphas,
        folds: Any = DEFAULT.folds,
        warm_start: bool = False,
        progress: bool | Reporter = False,
    ) -> None:
        self.alpha = alpha
        self.loss = loss
        self.huber_delta = huber_delta
        self.l1_ratio = l1_ratio
        self.groups = groups
        self.group_l1 = group_l1
        self.penalty_weights = penalty_weights
        self.positive = positive
        self.intercept = intercept
        self.standardize = standardize
        self.drop = drop
        self.categorical = categorical
        self.numeric = numeric
        self.missing = missing
        self.keep_case = keep_case
        self.method = method
        self.plain = plain
        self.schedule = schedule
        self.step = step
        self.prox_step = prox_step
        self.epochs = epochs
        self.batch = batch
        self.tol = tol
        self.seed = seed
        self.threads = threads
        self.trace = trace
        self.path = path
        self.path_length = path_length
        self.alphas = alphas
        self.folds = folds
        self.warm_start = warm_start
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def partial_fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "SparseRegressor":
        """Takes one Norm-SGD pass over a batch, continuing from the last batch or the last fit.

        There is no exact finish and no certificate.
        """
        with self._all_or_nothing():
            self._learn_batch(X, y, sample_weight)
        return self

    @lazy
    def predict(self, X: Any) -> Array:
        """The expected target of each row."""
        return self._apply("predictions", X).ravel()

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R²: the share of the variance of y that the predictions explain."""
        return (
            score(self, X, y, sample_weight) if is_dask(X) else super().score(X, y, sample_weight)
        )

    def _targets(self, y: Array, reset: bool) -> Array:
        return vector(y)
