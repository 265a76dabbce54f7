"""A matrix as a low-rank part plus a sparse part."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from . import _arrays, _convert, _frames, _normsgd
from ._convert import Array, Reporter, vector

DEFAULT = SimpleNamespace(**_normsgd.lowrank_defaults())


@dataclass(eq=False, repr=False, kw_only=True)
class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Splits a matrix M into a low-rank background L and a sparse foreground S.

    It minimises ``|L + S - M|^2 / 2 + nuclear * |L|_* + l1 * |S|_1`` over the entries that are not
    NaN, and then refits L without shrinkage. Rows are frames. The arithmetic is in float32.

    Parameters
    ----------
    nuclear, l1 : float, optional
        The two penalties. By default they follow the data's scale and noise.
    refit : bool
        End by refitting L with the foreground left out.
    method : "norm-sgd", "prox-sgd" or "rda", optional
        A method to run on sampled frames, with no refit. The default is Norm-SGD on all frames.
    tol : float
        The relative duality gap that counts as converged.
    epochs : int, optional
        The most passes over the frames.
    batch, sampling, step, schedule, prox_step, seed
        With a method: the frames per step, "reshuffled" or "replacement", the first step size,
        (a, b, p) for steps a / (b + k)**p, Norm-SGD's lambda and the seed of the sampling.
    threads : int, optional
        By default one per core. The result does not depend on it.
    trace_every : int, optional
        Fill ``trace_`` every so many steps.
    progress : bool or callable
        Show a progress bar, or call ``progress(stage, share_done)`` up to 20 times a second.

    Attributes
    ----------
    low_rank_, sparse_ : ndarray of shape (n_frames, n_features)
        L and S: float32 if that type can hold M exactly, and otherwise float64.
    scores_, singular_values_, components_ : ndarray
        L is ``scores_ * singular_values_ @ components_``, its singular value decomposition.
    n_components_ : int
        The rank of L.
    threshold_, shrinkage_ : float
        S is 0 where M is within the threshold of L, and elsewhere M - L less the shrinkage.
    nuclear_, l1_, noise_ : float
        The penalties that were used, and the standard deviation of the noise.
    status_, objective_, gap_, n_iter_
        Why the method stopped, the convex objective, its relative duality gap and the steps taken.
    trace_ : dict of arrays

    Examples
    --------
    >>> M = np.tile(0.2 + np.arange(64) / 200, (20, 1)) + 0.4 * np.eye(20, 64)
    >>> model = RobustPCA().fit(M)
    >>> model.n_components_, int(np.count_nonzero(model.sparse_))
    (1, 20)
    >>> background, foreground = model.separate(1.2 * M[3:4])
    >>> foreground.nonzero()[1].tolist()
    [3]
    """

    nuclear: float | None = DEFAULT.nuclear
    l1: float | None = DEFAULT.l1
    refit: bool = DEFAULT.refit
    method: str | None = DEFAULT.method
    tol: float = DEFAULT.tol
    epochs: int | None = DEFAULT.epochs
    batch: int = DEFAULT.batch
    sampling: str = DEFAULT.sampling
    step: float | None = DEFAULT.step
    schedule: tuple[float, float, float] | None = DEFAULT.schedule
    prox_step: float | None = DEFAULT.prox_step
    seed: int = DEFAULT.seed
    threads: int | None = DEFAULT.threads
    trace_every: int | None = DEFAULT.trace_every
    progress: bool | Reporter = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: object = None) -> "RobustPCA":
        """Splits X, of shape (n_frames, n_features)."""
        frames = self._frames(X)
        settings = _convert.keywords({name: getattr(self, name) for name in vars(DEFAULT)})
        with _convert.reporter(self.progress) as reporter:
            found = _normsgd.fit_lowrank(frames, settings, reporter)
        _frames.check_columns(self, X, reset=True)
        background = found["background"]
        self.singular_values_ = np.array(found["singular_values"], np.float64)
        self.n_components_ = rank = len(self.singular_values_)
        self.scores_ = found["scores"].reshape(len(frames), rank)
        self.components_ = background["components"].reshape(rank, frames.shape[1])
        self.threshold_, self.shrinkage_ = background["threshold"], background["shrinkage"]
        self.nuclear_, self.l1_, self.noise_ = found["nuclear"], found["l1"], found["noise"]
        self.status_, self.objective_, self.gap_ = found["status"], found["objective"], found["gap"]
        self.n_iter_ = max(1, found["steps"])
        self.trace_ = _convert.table(found["trace"])
        self.low_rank_, self.sparse_ = self._split(frames, self.scores_ * self.singular_values_)
        if self.status_ != "converged":
            _convert.warn(found["message"], ConvergenceWarning)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Each frame's weights on ``components_``, unswayed by foreground and missing entries."""
        return self._weights(self._new_frames(X))

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The backgrounds with the weights X, of shape (n_frames, n_components_)."""
        check_is_fitted(self)
        weights = np.asarray(X, np.float64)
        if weights.ndim != 2 or weights.shape[1] != self.n_components_:
            raise ValueError(f"X must have {self.n_components_} columns, not shape {weights.shape}")
        return self._low_rank(weights, np.float64)

    def separate(self, X: ArrayLike) -> tuple[Array, Array]:
        """The background and the foreground of new frames. The model stays as it is."""
        frames = self._new_frames(X)
        return self._split(frames, self._weights(frames))

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _frames(self, X: ArrayLike) -> Array:
        frames = _arrays.dense(X, self)
        return frames if frames.dtype == np.uint8 else _arrays.floats(frames)

    def _new_frames(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        frames = self._frames(X)
        _frames.check_columns(self, X, reset=False)
        return frames

    def _background(self) -> tuple[int, Array, float, float]:
        components = vector(self.components_, np.float32)
        return self.n_features_in_, components, self.threshold_, self.shrinkage_

    def _weights(self, frames: Array) -> Array:
        weights = _normsgd.transform(self._background(), frames, self.threads)
        return weights.reshape(len(frames), self.n_components_)

    def _low_rank(self, weights: Array, dtype: type) -> Array:
        out: Array = np.empty((len(weights), self.n_features_in_), dtype)
        _normsgd.low_rank(self._background(), vector(weights), out.ravel(), self.threads)
        return out

    def _split(self, frames: Array, weights: Array) -> tuple[Array, Array]:
        low_rank = self._low_rank(weights, np.float64 if frames.itemsize == 8 else np.float32)
        sparse = np.empty_like(low_rank)
        _normsgd.sparse(self._background(), frames, vector(weights), sparse.ravel(), self.threads)
        return low_rank, sparse
