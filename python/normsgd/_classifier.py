"""Sparse classification."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from ._convert import Array, vector
from ._dask import is_dask, lazy, score
from ._keywords import DEFAULT, documented
from ._linear import LinearModel


def _is_logistic(model: "SparseClassifier") -> bool:
    if model.loss != "logistic":
        raise AttributeError(f"the {model.loss} loss gives no probabilities; use the logistic loss")
    return True


@documented
@dataclass(eq=False, repr=False)
class SparseClassifier(ClassifierMixin, LinearModel):
    """A sparse linear classifier that needs no tuning and certifies its answer.

    It minimises ``mean loss + alpha * penalty``, with a free intercept.

    Parameters
    ----------
    loss : "logistic", "squared-hinge" or "tanh"
        Only the logistic loss gives probabilities and, as softmax, takes more than two classes.
    class_weight : dict or "balanced", optional
        Weights for the rows of each class. They multiply the sample weights.
    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or, above two classes, (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    {attributes}

    Examples
    --------
    >>> X, y = [[0], [0], [0], [0], [1], [1], [1], [1]], ["no", "yes", "no"] + 5 * ["yes"]
    >>> model = SparseClassifier(alpha=0.0625).fit(X, y)
    >>> model.coef_.round(4).tolist(), model.predict([[1]]).tolist()
    ([[1.4351]], ['yes'])
    >>> model.predict_proba([[1]]).round(3).tolist()
    [[0.125, 0.875]]
    """

    _: KW_ONLY
    class_weight: Mapping[Any, float] | str | None = DEFAULT.class_weight

    _classifies = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.loss == "logistic"
        return tags

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> "SparseClassifier":
        """Takes one Norm-SGD pass over a batch, continuing from the last batch or the last fit.

        There is no exact finish and no certificate. The first call needs ``classes``: every label
        that will occur.

        >>> rng, model = np.random.default_rng(0), SparseClassifier(alpha=0.05)
        >>> for X in rng.normal(size=(20, 500, 30)):
        ...     model = model.partial_fit(X, X[:, 3] > X[:, 7], classes=[False, True])
        >>> model.coef_.nonzero()[1].tolist()
        [3, 7]
        """
        with self._all_or_nothing():
            given = None if classes is None else _classes_of(self._column(classes))
            if not hasattr(self, "coef_"):
                if given is None:
                    raise ValueError("classes must be passed on the first call to partial_fit")
                self.classes_ = given
            elif given is not None and set(given.tolist()) != set(self.classes_.tolist()):
                raise ValueError(f"classes={given} are not the model's classes, {self.classes_}")
            self._learn_batch(X, y, sample_weight, offset)
        return self

    @lazy
    def decision_function(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """A score per row and class. With two classes, one score that favours ``classes_[1]``."""
        scores = self._apply("scores", X, offset)
        return scores.ravel() if scores.shape[1] == 1 else scores

    @lazy
    def predict(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """The most likely class of each row."""
        codes = self._apply("predictions", X, offset).ravel()
        if _are_exact_floats(self.classes_):
            return codes.astype(self.classes_.dtype, copy=False)
        return self.classes_.take(codes.astype(np.intp))

    @available_if(_is_logistic)
    @lazy
    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """The probability of each of ``classes_``, for each row."""
        return self._apply("probabilities", X, offset)

    @available_if(_is_logistic)
    def predict_log_proba(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X, offset))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows whose class is predicted right."""
        return (
            score(self, X, y, sample_weight) if is_dask(X) else super().score(X, y, sample_weight)
        )

    def _targets(self, y: Array, reset: bool) -> Array:
        classes = _classes_of(y)
        if len(classes) > 2 and self.loss in ("squared-hinge", "tanh"):
            raise ValueError(
                f"Only binary classification is supported by the {self.loss} loss, "
                f"but there are {len(classes)} classes; the logistic loss takes more"
            )
        if reset:
            self.classes_ = classes
        elif unknown := set(classes.tolist()).difference(self.classes_.tolist()):
            raise ValueError(f"the label {unknown.pop()!r} is not among the model's classes")
        if _are_exact_floats(self.classes_):
            return vector(y)
        order = self.classes_.argsort()
        return vector(order[self.classes_.searchsorted(y, sorter=order)])

    def _labels(self) -> list[str] | None:
        return None if _are_exact_floats(self.classes_) else self.classes_.astype(str).tolist()

    def _restore(self, saved: Mapping[str, Any]) -> None:
        super()._restore(saved)
        codes = np.array(saved["classes"])
        if saved["labels"] is not None:
            self.classes_ = np.array(saved["labels"], object)
        else:
            self.classes_ = (
                codes if np.any(codes % 1) or abs(codes).max() > 2**53 else codes.astype(int)
            )
        if isinstance(self.class_weight, list):
            labels = dict(zip(codes.tolist(), self.classes_.tolist(), strict=True))
            self.class_weight = {labels.get(code): weight for code, weight in self.class_weight}

    def _class_codes(self) -> Array:
        classes = self.classes_
        return vector(classes if _are_exact_floats(classes) else np.arange(len(classes)))

    def _settings(self, X: Any) -> dict[str, Any]:
        settings = super()._settings(X)
        if isinstance(self.class_weight, Mapping):
            given = self.class_weight
            codes = dict(zip(self.classes_.tolist(), self._class_codes().tolist(), strict=True))
            # A spare label is harmless, as in a fold that lacks a class, unless it is misspelt.
            if (spare := given.keys() - codes.keys()) and codes.keys() - given.keys():
                raise ValueError(f"class_weight names {spare.pop()!r}, which is not a class")
            settings["class_weight"] = [(codes[c], float(given[c])) for c in codes if c in given]
        return settings


def _are_exact_floats(classes: Array) -> bool:
    """Whether the labels can stand for themselves in Rust, whose messages then name them."""
    if classes.dtype.kind in "iu":
        return -(2**53) <= int(classes[0]) and int(classes[-1]) <= 2**53
    return classes.dtype.kind in "bf"


def _classes_of(y: Array) -> Array:
    """The distinct labels, in rising order."""
    if len(y) == 0:
        raise ValueError("y is empty")
    if y.dtype.kind == "O":
        labels = set(y.tolist())
        if not all(isinstance(label, str) for label in labels):
            raise ValueError(
                "Unknown label type: an array of objects must hold only text, with none missing"
            )
        return np.array(sorted(labels), object)
    # Two classes, the usual case, need no sorting of y.
    others = y != y[0]
    classes = y.take((0, others.argmax()))
    if np.count_nonzero(others) == np.count_nonzero(y == classes[1]):
        classes.sort()
    else:
        classes = np.unique(y)
    if y.dtype.kind == "f" and not all(label % 1 == 0 for label in classes.tolist()):
        if not np.isfinite(classes).all():
            raise ValueError("Input y contains NaN or infinity")
        raise ValueError("Unknown label type: continuous. For amounts, use SparseRegressor")
    return classes
