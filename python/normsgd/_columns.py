"""What a linear model knows of its input's columns."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from . import _arrays, _frames, _normsgd
from ._convert import Array, thread_count
from ._keywords import Keywords


class ColumnReader(BaseEstimator, Keywords):
    """Turns X into a matrix: as it is, or through the table encoder."""

    n_features_in_: int
    feature_names_in_: Array
    feature_ids_: range | Array
    _encoding: _frames.Encoding | None
    # For a frame that was used as a matrix: the encoder of later ones that have gaps or text.
    _fallback: _normsgd.Encoder | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _threads(self) -> int | None:
        return thread_count(self.threads)

    @property
    def coef_(self) -> Array:
        """The weights, one for each feature."""
        if (weights := self.__dict__.get("coef_")) is None:
            raise AttributeError(f"{type(self).__name__} has no coef_ until it is fitted")
        # scikit-learn's selectors take coef_ to have an entry for each column of X, and ask for
        # nothing else if it exists. So they, and only they, get such entries.
        encoding = self.__dict__.get("_encoding")
        if (
            encoding
            and sys._getframe(1).f_globals.get("__package__") == "sklearn.feature_selection"
        ):
            return encoding.importances(weights)
        return weights

    @coef_.setter
    def coef_(self, weights: Array) -> None:
        self.__dict__["coef_"] = weights

    @property
    def coef_names_(self) -> Array:
        """For a data frame, the feature of each weight."""
        if self._encoding is None:
            return self.feature_names_in_
        return np.array(self._encoding.encoder.feature_names(), object)

    @property
    def notes_(self) -> list[str]:
        """What was done to a data frame's columns."""
        return [] if self._encoding is None else self._encoding.notes

    def _matrix(self, X: Any, reset: bool) -> _arrays.Matrix | _normsgd.Encoded:
        if reset:
            self._forget_columns()
            has_options = _frames.has_options(X, self)
            if _frames.is_frame(X) and 0 not in X.shape:
                _frames.check_columns(self, X, reset=True)
                if has_options or (plain := _frames.as_matrix(X)) is None:
                    self._encoding, encoded = _frames.Encoding.fit(X, self)
                    return encoded
                values, self._fallback = plain
                return _arrays.flatten(values, self)
        if self._encoding is not None:
            return self._encoding.transform(X, self._threads)
        if self._fallback is not None and _frames.is_frame(X):
            _frames.check_columns(self, X, reset=False)
            if (values := _frames.without_gaps(X)) is None:
                return _frames.Encoding(self._fallback).transform(X, self._threads)
            return _arrays.flatten(values, self)

        matrix = _arrays.flatten(X, self)
        if reset:
            self.n_features_in_ = matrix.shape[1]
        # scikit-learn's checks of names take longer than a small fit, so arrays go round them.
        named = hasattr(X, "columns") or hasattr(self, "feature_names_in_")
        if named or matrix.shape[1] != self.n_features_in_:
            shaped = X if hasattr(X, "shape") else np.empty((0, matrix.shape[1]))
            _frames.check_columns(self, shaped, reset)
        return matrix

    def _forget_columns(self) -> None:
        self._encoding = self._fallback = None
        self.__dict__.pop("feature_ids_", None)

    def _bounds(self, bounds: Any) -> list[Array]:
        """The lower and the upper bound of each feature. A column's stand for all its features."""
        if not hasattr(bounds, "__len__") or len(bounds) != 2:
            raise ValueError("bounds must be a pair: (lower, upper)")
        columns, encoding = self.n_features_in_, self._encoding
        widths = 1 if encoding is None else [width for _, width in encoding.encoder.columns()]
        sides = []
        for given, unbounded in zip(bounds, (-np.inf, np.inf), strict=True):
            side = np.asarray(given)
            if side.shape not in ((), (columns,)):
                raise ValueError(f"bounds has {side.size} entries, but there are {columns} columns")
            side = np.where(np.equal(side, np.array(None)), unbounded, side).astype(float)
            sides.append(np.repeat(np.broadcast_to(side, columns), widths))
        return sides

    def _saved_columns(self) -> object:
        """What a model file is to say about the columns."""
        if self._encoding is not None:
            return self._encoding.encoder
        if hasattr(self, "feature_ids_"):
            ids = self.feature_ids_
            return *self._id_span, None if isinstance(ids, range) else ids.tolist()
        if hasattr(self, "feature_names_in_"):
            return self._fallback or self.feature_names_in_.tolist()
        return self.n_features_in_

    def _restore_columns(self, saved: Mapping[str, Any]) -> None:
        self.n_features_in_, self._encoding = saved["columns"], None
        if "encoder" in saved:
            self._encoding = _frames.Encoding(saved["encoder"])
            names = [name for name, _ in saved["encoder"].columns()]
            self.feature_names_in_, self.n_features_in_ = np.array(names, object), len(names)
        elif "ids" in saved:
            first, last, listed = saved["ids"]
            self._id_span = first, last
            spread = range(first, last + 1)
            self.feature_ids_ = spread if listed is None else np.array(listed, np.uint64)
