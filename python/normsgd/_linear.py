"""What the classifier and the regressor share."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, column_or_1d

from . import _convert, _dask, _frames, _normsgd
from ._columns import ColumnReader
from ._convert import Array, Reporter, Table, vector, warn
from ._folds import fold_settings
from ._keywords import DEFAULT
from ._path import Path, dense_weights
from ._targets import Targets, offsets_in, per_row

# Format 1, which had no number, lacks only attributes that have defaults.
PICKLE_FORMAT = 2

Self = TypeVar("Self", bound="LinearModel")


class LinearModel(ColumnReader):
    """Converts arguments and results. Subclasses convert the targets."""

    _classifies: ClassVar[bool]

    classes_: Array
    coef_: Array
    intercept_: Any
    alpha_: float
    trace_: Table
    validation_: Table
    _stream: _normsgd.Stream | None
    # What a model file says of several targets, and of an offset.
    _target_names: Sequence[str] = ()
    _offset: dict[str, Any] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_pickle_format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("_pickle_format", 1) > PICKLE_FORMAT:
            raise ValueError("the estimator was pickled by a later version of normsgd")
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    @property
    def penalty(self) -> str:
        """The penalty by scikit-learn's name, from which SelectFromModel takes its threshold."""
        return "l1" if self.l1_ratio == 1 else "l2" if self.l1_ratio == 0 else "elasticnet"

    @property
    def held_out_(self) -> dict[str, Any] | None:
        """The scores on held-out rows, and under "baseline" those of a constant model."""
        return self.summary_.get("held_out")

    @property
    def standardize_(self) -> bool:
        """Whether the penalty saw standardised columns."""
        return bool(np.any(self._record.get("standardize")))

    def fit(
        self: Self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fits the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            It is never changed. Row-major and CSR data of floats is not copied.
            A Dask array or data frame stays on its workers.
        y : array of shape (n_samples,) or, for a regression, (n_samples, n_targets)
        sample_weight : array of shape (n_samples,), optional
            Only their ratios matter, and a weight of 2 is the row given twice.
        groups : array of shape (n_samples,), optional
            Rows of the same group are held out together. A splitter gets them too.
        offset : array of shape (n_samples,), optional
            Added to each row's score. For an exposure, give its logarithm. `predict` takes it too.
        """
        warm = self.warm_start and hasattr(self, "coef_")
        with self._all_or_nothing(), _convert.reporter(self.progress) as reporter:
            if not _dask.is_dask(X):
                found = self._fit_in_memory(X, (y, sample_weight, offset), groups, warm, reporter)
            elif groups is None:
                found = _dask.fit(self, X, (y, sample_weight, offset), warm, reporter)
            else:
                raise ValueError("with Dask, the folds are random, so the rows take no groups")
            fit, columns, settings = found
            self._keep(fit, columns, settings)
            self._describe_targets(y, offset)
        self._warn(fit)
        return self

    def _fit_in_memory(
        self, X: Any, given: tuple[Any, ...], groups: Any, warm: bool, reporter: Reporter | None
    ) -> tuple[dict[str, Any], int, dict[str, Any]]:
        """The fit, its number of features and its settings."""
        matrix, y = self._matrix(X, reset=not warm), self._column(given[0])
        targets = self._bundle(y, given[1], given[2], reset=not warm)
        settings = self._settings(X) | fold_settings(self.folds, X, y, groups)
        start = self._coefficients(self.loss) if warm else None
        fit = _normsgd.fit_linear(matrix, targets, settings, start, reporter)
        return fit, matrix.shape[1], settings

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a model file, for ``normsgd predict``, ``normsgd show`` and `normsgd.load`."""
        check_is_fitted(self)
        coefficients, columns = self._coefficients(self._record["loss"]), self._saved_columns()
        outputs = self._labels(), self._target_names, self._offset
        summary = self.summary_ | {"standardize": self.standardize_}
        _normsgd.save_model(path, coefficients, columns, outputs, summary, self._record)

    def _describe_targets(self, y: Any, offset: Any) -> None:
        names = [str(name) for name in getattr(y, "columns", [])]
        self._target_names = names if len(names) > 1 else []
        self._offset = None if offset is None else {"column": None, "exposure": False}

    def _restore(self, saved: Mapping[str, Any]) -> None:
        """Becomes the model of a file."""
        settings = saved["settings"] | {"loss": saved["loss"]}
        known = {name: settings[name] for name in settings.keys() & self.get_params().keys()}
        if schedule := known.get("schedule"):
            known["schedule"] = tuple(schedule[name] for name in "abp")
        self.set_params(**{"standardize": False} | known)
        self._restore_columns(saved)
        self._target_names, self._offset = saved["targets"], saved["offset"]
        self._keep(saved, saved["columns"], settings)

    def _learn_batch(self, X: Any, y: ArrayLike, sample_weight: Any, offset: Any) -> None:
        if _dask.is_dask(X):
            raise ValueError("partial_fit takes a batch in memory; give Dask collections to fit")
        fitted = hasattr(self, "coef_")
        matrix, y = self._matrix(X, reset=not fitted), self._column(y)
        targets = self._bundle(y, sample_weight, offset, reset=False)
        settings, columns = self._settings(X), matrix.shape[1]
        if settings["standardize"] is None:
            settings["standardize"] = fitted and self.standardize_
        stream = self._stream if fitted else None
        if stream is None or not stream.follows(settings):
            if not fitted:
                outputs = classes if (classes := len(self._class_codes())) > 2 else 1
                self.coef_, self.intercept_ = np.zeros((outputs, columns)), np.zeros(outputs)
            # A fitted model keeps the alpha that was chosen for it.
            alpha = self.alpha_ if fitted and isinstance(self.alpha, str) else None
            stream = _normsgd.Stream.start(settings, self._coefficients(self.loss), columns, alpha)
        with _convert.reporter(self.progress) as reporter:
            solution = stream.update(matrix, targets, reporter)
        self._keep(solution, columns, settings)
        self._stream = stream
        if offset is not None and self._offset is None:
            self._describe_targets(y, offset)
        if self.status_ != "epoch-limit":
            warn(f"the batch was left out: {solution['message']}", ConvergenceWarning)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails or is interrupted must not leave parts of two models."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _bundle(self, y: Array, weights: Any, offsets: Any, reset: bool) -> Targets:
        weights = per_row(weights, len(y), "sample_weight")
        return Targets(self._targets(y, reset), weights, per_row(offsets, len(y), "offset"))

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

    def _settings(self, X: Any) -> dict[str, Any]:
        """The loss and whatever differs from the library's defaults, but for the folds."""
        if _normsgd.classifies(str(self.loss)) == (not self._classifies):
            other = "SparseRegressor" if self._classifies else "SparseClassifier"
            raise ValueError(f"the {self.loss} loss needs a {other}")
        own = vars(self)
        given = {k: own[k] for k, usual in vars(DEFAULT).items() if own.get(k, usual) is not usual}
        given.pop("folds", None)
        if self.seed is None:
            del given["seed"]
        given["threads"] = self._threads
        given["loss"], given["standardize"] = self.loss, self.standardize
        if self._encoding is not None:
            given |= self._encoding.per_feature(own)
        elif self.standardize is None:
            given["standardize"] = _frames.is_frame(X) or "feature_names_in_" in own or None
        arrays = {}
        if isinstance(groups := given.pop("groups", None), str):
            raise ValueError('groups must be labels or, for a frame with categories, "categories"')
        if groups is not None:
            arrays["groups"] = _convert.group_numbers(groups)
        if (weights := given.pop("penalty_weights", None)) is not None:
            arrays["penalty_weights"] = vector(weights)
        if (bounds := given.pop("bounds", None)) is not None:
            arrays["lower"], arrays["upper"] = self._bounds(bounds)
        return _convert.keywords(given) | arrays

    def _keep(self, fit: Mapping[str, Any], columns: int, settings: Mapping[str, Any]) -> None:
        is_single = not self._classifies and len(fit["intercept"]) == 1
        shape = (columns,) if is_single else (len(fit["intercept"]), columns)
        self.coef_ = dense_weights(fit, shape)
        self.intercept_ = float(fit["intercept"][0]) if is_single else fit["intercept"]
        self.summary_ = summary = fit["summary"]
        self.alpha_, self.alpha_max_ = summary["alpha"], summary["alpha_max"]
        self.status_, self.objective_ = summary["status"], summary["objective"]
        self.gap_, self.residual_ = summary["gap"], summary["residual"]
        self.n_iter_ = max(1, math.ceil(summary["epochs"]) + summary["newton_steps"])
        self.trace_ = _convert.table(fit.get("trace", []))
        self.validation_ = _convert.table(fit.get("validation", []))
        self.traffic_ = fit.get("traffic")
        self.path_ = Path(fit["path"], shape) if fit.get("path") else None
        # The settings of this fit, for a model file. It keeps none as long as the data.
        self._record = {k: value for k, value in settings.items() if type(value) is not np.ndarray}
        self._record.pop("splits", None)
        self._record["standardize"] = summary["standardize"]
        self._stream = None

    def _warn(self, fit: Mapping[str, Any]) -> None:
        for solution in (fit, *fit["path"]):
            summary = solution["summary"]
            if summary["status"] != "converged":
                warn(f"at alpha={summary['alpha']:.4g}: {solution['message']}", ConvergenceWarning)
                return
        if fit["summary"]["nonzeros"] == 0 and not isinstance(self.alpha, str):
            warn(
                f"alpha={self.alpha_:.4g} leaves every weight at 0; "
                f"weights enter below alpha_max={self.alpha_max_:.4g}"
            )

    def _coefficients(self, loss: str) -> tuple[str, Array, Array, Array]:
        weights = vector(np.transpose(self.coef_))
        return loss, self._class_codes(), weights, vector(self.intercept_)

    def _apply(self, what: str, X: Any, offset: ArrayLike | None) -> Array:
        """One row of scores, probabilities or predictions for each row of X."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        matrix = self._matrix(X, reset=False)
        coefficients = self._coefficients(self._record["loss"])
        if offset is None and self._offset and self._offset["column"] is not None:
            offset = offsets_in(X, **self._offset)
        offsets = per_row(offset, matrix.shape[0], "offset")
        result = _normsgd.predict(what, matrix, offsets, coefficients, self._threads)
        return result.reshape(matrix.shape[0], -1)
