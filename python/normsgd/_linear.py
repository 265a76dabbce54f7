"""What the classifier and the regressor share."""

import math
import warnings
from collections.abc import Mapping
from os import PathLike
from types import SimpleNamespace
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from . import _arrays, _convert, _normsgd
from ._convert import Array, Reporter, Table, vector
from ._path import Path, dense_weights

DEFAULT = SimpleNamespace(**_normsgd.linear_defaults())

PARAMETERS = """alpha : float, "auto", "cv" or "cv-1se"
        The penalty's strength. "auto" is a hundredth of ``alpha_max_``. "cv" takes the lowest
        cross-validated loss, and "cv-1se" the largest alpha within one standard error of it.
    l1_ratio : float
        The share of the penalty that makes zeros: 1 is the lasso and 0 is ridge.
    groups : array of shape (n_features,), optional
        A label per column. Columns with the same label enter or leave the model together.
    group_l1 : float
        With groups, the share of the plain L1 norm to keep: above 0, the sparse group lasso.
    penalty_weights : array of shape (n_features,), optional
        A factor on each column's penalty. A column with 0 is not penalised.
    positive : bool
        Allow no negative weights.
    intercept : bool
        Fit an unpenalised intercept.
    standardize : bool or array of bool, optional
        Penalise columns as if their standard deviation were 1; ``coef_`` keeps their own units.
        By default it is on for data frames and off for arrays.
    method : "auto", "norm-sgd", "prox-sgd" or "rda"
        "auto" is Norm-SGD and then an exact finish. The others have no finish.
    plain : bool
        Run the method as the paper has it, with no scaling, centring, screening or finish.
    schedule : (a, b, p), optional
        Step sizes a / (b + k)**p.
    step, prox_step, epochs, batch : optional
        The first step size, Norm-SGD's lambda, the passes over the data and the rows per step.
        By default they come from the data.
    tol : float
        The relative duality gap, or residual, that counts as converged.
    seed : int
        The seed of the sampling and the folds.
    threads : int, optional
        By default one per core. The result does not depend on it.
    trace, path : bool
        Fill ``trace_`` and ``path_``.
    path_length : int
        The number of alphas on a path or in cross-validation.
    alphas : array, optional
        The alphas of a path or of cross-validation, in place of the default grid.
    folds : int, array of shape (n_samples,) or scikit-learn splitter
        The number of folds, or each row's fold. Rows with a negative fold are never held out.
    warm_start : bool
        Start from the weights of the last fit.
    progress : bool or callable
        Show a progress bar, or call ``progress(stage, share_done)`` up to 20 times a second."""

ATTRIBUTES = """alpha_, alpha_max_ : float
        The alpha that was used, and the smallest one with no penalised weight.
    status_ : str
        "converged", or why the fit stopped short.
    objective_ : float
        The mean loss plus alpha times the penalty.
    gap_ : float or None
        The duality gap: ``objective_`` is at most this far above the optimum.
    residual_ : float
        The distance from stationarity, free of units.
    n_iter_ : int
        Epochs, rounded up, plus Newton steps.
    summary_ : dict
        The above and the sizes, as the command line's ``--json`` names them.
    trace_, validation_ : dict of arrays
        The run, and the cross-validated loss of each alpha. Empty unless asked for.
    path_ : Path or None
        The models from ``alpha_max_`` down to ``alpha_``."""

Self = TypeVar("Self", bound="LinearModel")


def documented(cls: type[Self]) -> type[Self]:
    """Fills in the parts of the docstring that both estimators share."""
    cls.__doc__ = (cls.__doc__ or "").format(parameters=PARAMETERS, attributes=ATTRIBUTES)
    return cls


class LinearModel(BaseEstimator):
    """Converts arguments and results. Subclasses convert the targets."""

    _classifies: ClassVar[bool]

    loss: str
    l1_ratio: float
    threads: int | None
    warm_start: bool
    progress: bool | Reporter

    coef_: Array
    intercept_: Any
    n_features_in_: int
    trace_: Table
    validation_: Table

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    @property
    def penalty(self) -> str:
        """The penalty by scikit-learn's name. For "l1", SelectFromModel keeps every nonzero."""
        return {1: "l1", 0: "l2"}.get(self.l1_ratio, "elasticnet")  # type: ignore[call-overload]

    def fit(self: Self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fits the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            It is never changed. Row-major and CSR data of floats is not copied.
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), optional
            Only their ratios matter, and a weight of 2 is the row given twice.
        """
        before = dict(vars(self))
        try:
            self._fit(X, y, sample_weight)
        except BaseException:
            # A fit that fails or is interrupted must not leave parts of two models.
            self.__dict__ = before
            raise
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a model file, for ``normsgd predict``, ``normsgd show`` and `normsgd.load`."""
        check_is_fitted(self)
        ids = getattr(self, "feature_ids_", None)
        columns: Any = self.n_features_in_
        if isinstance(ids, range):
            columns = (ids.start, ids.stop - 1, None)
        elif ids is not None:
            columns = (*self._id_span, ids.tolist())
        coefficients, labels = self._coefficients(self._record["loss"]), self._labels()
        _normsgd.save_model(path, coefficients, columns, labels, self.summary_, self._record)

    def _restore(self, saved: Mapping[str, Any]) -> None:
        """Becomes the model of a file."""
        settings = saved["settings"] | {"loss": saved["loss"]}
        known = {name: settings[name] for name in settings.keys() & self.get_params().keys()}
        if schedule := known.get("schedule"):
            known["schedule"] = tuple(schedule[name] for name in "abp")
        self.set_params(**known)
        self.n_features_in_ = saved["columns"]
        if "ids" in saved:
            first, last, listed = saved["ids"]
            self._id_span = first, last
            spread = range(first, last + 1)
            self.feature_ids_ = spread if listed is None else np.array(listed, np.uint64)
        self._keep(saved, saved["columns"], settings)

    def _fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        warm = self.warm_start and hasattr(self, "coef_")
        matrix = self._matrix(X, reset=not warm)
        y = self._column(y)
        targets = self._targets(y, reset=not warm)
        weights = _sample_weights(sample_weight, len(y))
        settings = self._settings(X, y)
        start = self._coefficients(self.loss) if warm else None
        with _convert.reporter(self.progress) as reporter:
            fit = _normsgd.fit_linear(matrix, targets, weights, settings, start, reporter)
        self._keep(fit, matrix.shape[1], settings)
        self._warn(fit, settings["alpha"])

    def _targets(self, y: Array, reset: bool) -> Array:
        raise NotImplementedError

    def _class_codes(self) -> Array:
        """The numbers that stand for the classes in Rust."""
        return np.empty(0)

    def _labels(self) -> list[str] | None:
        """The names of the classes, if their codes are not the labels themselves."""
        return None

    def _column(self, y: ArrayLike | None) -> Array:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biufUS":
            return y
        return column_or_1d(y, warn=True)

    def _matrix(self, X: Any, reset: bool) -> _arrays.Matrix:
        matrix = _arrays.flatten(X, self)
        # scikit-learn's checks of names take longer than a small fit, so arrays go round them.
        named = hasattr(X, "columns") or hasattr(self, "feature_names_in_")
        if reset:
            self.n_features_in_ = matrix.shape[1]
            vars(self).pop("feature_ids_", None)
        if named or matrix.shape[1] != self.n_features_in_:
            shaped = X if hasattr(X, "shape") else np.empty((0, matrix.shape[1]))
            validate_data(self, shaped, y="no_validation", reset=reset, skip_check_array=True)
        return matrix

    def _settings(self, X: Any, y: Array) -> dict[str, Any]:
        if _normsgd.classifies(str(self.loss)) == (not self._classifies):
            other = "SparseRegressor" if self._classifies else "SparseClassifier"
            raise ValueError(f"the {self.loss} loss needs a {other}")
        given = {name: value for name, value in vars(self).items() if name in vars(DEFAULT)}
        arrays = {"folds": _folds(given.pop("folds"), X, y)}
        if given["groups"] is not None:
            arrays["groups"] = _convert.group_numbers(given.pop("groups"))
        if given["penalty_weights"] is not None:
            arrays["penalty_weights"] = vector(given.pop("penalty_weights"))
        if given["standardize"] is None:
            given["standardize"] = hasattr(X, "columns")
        return _convert.keywords(given) | arrays

    def _keep(self, fit: Mapping[str, Any], columns: int, settings: Mapping[str, Any]) -> None:
        shape = (len(fit["intercept"]), columns) if self._classifies else (columns,)
        self.coef_ = dense_weights(fit, shape)
        self.intercept_ = fit["intercept"] if self._classifies else float(fit["intercept"][0])
        self._record = {k: value for k, value in settings.items() if type(value) is not np.ndarray}
        self.summary_ = summary = fit["summary"]
        self.alpha_, self.alpha_max_ = summary["alpha"], summary["alpha_max"]
        self.status_, self.objective_ = summary["status"], summary["objective"]
        self.gap_, self.residual_ = summary["gap"], summary["residual"]
        self.n_iter_ = max(1, math.ceil(summary["epochs"]) + summary["newton_steps"])
        self.trace_ = _convert.table(fit.get("trace", []))
        self.validation_ = _convert.table(fit.get("validation", []))
        self.path_ = Path(fit["path"], shape) if fit.get("path") else None

    def _warn(self, fit: Mapping[str, Any], alpha: float | str) -> None:
        for solution in (fit, *fit["path"]):
            summary = solution["summary"]
            if summary["status"] != "converged":
                message = f"at alpha={summary['alpha']:.4g}: {solution['message']}"
                warnings.warn(message, ConvergenceWarning, stacklevel=4)
                return
        if fit["summary"]["nonzeros"] == 0 and not isinstance(alpha, str):
            warnings.warn(
                f"alpha={alpha:.4g} leaves every weight at 0; "
                f"weights enter below alpha_max={self.alpha_max_:.4g}",
                stacklevel=4,
            )

    def _coefficients(self, loss: str) -> tuple[str, Array, Array, Array]:
        weights = vector(np.transpose(self.coef_))
        return loss, self._class_codes(), weights, vector(self.intercept_)

    def _apply(self, what: str, X: Any) -> Array:
        """One row of scores, probabilities or predictions for each row of X."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        matrix = self._matrix(X, reset=False)
        coefficients = self._coefficients(self._record["loss"])
        result = _normsgd.predict(what, matrix, coefficients, self.threads)
        return result.reshape(matrix.shape[0], -1)


def _sample_weights(weights: ArrayLike | None, rows: int) -> Array | None:
    if weights is None:
        return None
    array = np.asarray(weights, np.float64)
    if array.ndim > 1:
        raise ValueError(f"sample_weight must be 1-D, but its shape is {array.shape}")
    return vector(array) if array.ndim else np.full(rows, array)


def _folds(folds: Any, X: Any, y: Array) -> Any:
    """A count, or the fold of each row."""
    if isinstance(folds, int | np.integer):
        return int(folds)
    if isinstance(folds, str) or not hasattr(folds, "split"):
        labels = np.asarray(folds)
        if labels.ndim != 1:
            raise ValueError("folds must be a count, a label for each row or a splitter")
        numeric = labels.dtype.kind in "iuf" and np.all(labels % 1 == 0)
        return vector(labels if numeric else _convert.group_numbers(labels), np.int64)
    labels = np.full(len(y), -1, np.int64)
    for fold, (train, test) in enumerate(folds.split(X, y)):
        if len(train) + len(test) != len(y) or np.any(labels[test] >= 0):
            raise ValueError(
                "a splitter must hold each row out at most once and train on all the others; "
                "for other splits, use GridSearchCV"
            )
        labels[test] = fold
    return labels
