"""pandas and polars frames, through the command line's table encoder."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from . import _normsgd, _series
from ._convert import Array, warn
from ._series import library

ROLES = ("drop", "categorical", "numeric")
OPTIONS = (*ROLES, "missing", "keep_case")

# The rows of a sparse frame that are made dense, to look for ids in them.
SPARSE_OPENING = 100


def is_frame(X: Any) -> bool:
    return library(X) in ("pandas", "polars") and hasattr(X, "columns")


def check_columns(estimator: Any, X: Any, reset: bool) -> None:
    """Keeps the number and the names of X's columns, or holds X to those that were kept."""
    # scikit-learn's check takes longer than a small fit, and its older versions do not see the
    # names in newer versions of polars. It gets the cases that need its messages.
    names = np.asarray(X.columns, object).tolist() if is_frame(X) else None
    kept = getattr(estimator, "feature_names_in_", None)
    if reset and names and set(map(type, names)) == {str} and len(set(names)) == len(names):
        estimator.n_features_in_, estimator.feature_names_in_ = len(names), np.array(names, object)
    elif reset or kept is None or names != kept.tolist():
        if not reset and kept is not None and library(X) == "polars":
            raise ValueError("The feature names should match those of the fit, in the same order")
        validate_data(estimator, X, reset=reset, skip_check_array=True)


def has_options(X: Any, estimator: Any) -> bool:
    """Whether the estimator says anything about X's columns."""
    values = (getattr(estimator, name) for name in OPTIONS)
    given = any(value is not None and value is not False and np.size(value) for value in values)
    if given and not is_frame(X):
        raise ValueError(f"{', '.join(OPTIONS)} are for pandas and polars data frames")
    return given


def as_matrix(X: Any) -> tuple[Any, _normsgd.Encoder] | None:
    """X's values and its encoder, if that would leave them as they are. They then need no copy."""
    if (values := _series.numbers(X)) is None:
        return None
    with np.errstate(all="ignore"):
        means = np.ravel(values.sum(axis=0, dtype=np.float64)) / len(X)
    if not np.isfinite(means).all():
        return None
    opening = values[:SPARSE_OPENING].toarray() if sparse.issparse(values) else values
    encoder = _normsgd.Encoder.of_matrix(_names(X), len(X), means, np.require(opening, None, "A"))
    return None if encoder is None else (values, encoder)


def without_gaps(X: Any) -> Any:
    """A frame's values, if they are all numbers."""
    if (values := _series.numbers(X)) is None:
        return None
    stored = values.data if sparse.issparse(values) else values
    return None if np.isnan(stored.min(initial=0)) else values


class Choices:
    """What an estimator says about a frame's columns, in the encoder's terms."""

    def __init__(self, X: Any, estimator: Any) -> None:
        positions, names = {label: j for j, label in enumerate(X.columns)}, _names(X)
        self.kinds = [""] * len(names)
        self.options: dict[str, Any] = {
            "missing": [str(word) for word in _listed(estimator.missing)],
            "keep_case": estimator.keep_case,
        }
        for role, kind in zip(ROLES, ("unused", "written", "number"), strict=True):
            self.options[role] = []
            for label in _listed(getattr(estimator, role)):
                if label not in positions:
                    raise ValueError(f"X has no column {label!r}")
                self.kinds[j := positions[label]] = kind
                # The encoder knows a column with no name by its number from 1.
                self.options[role].append(names[j] or str(j + 1))

    def table(self, X: Any) -> tuple[list[str], list[Any]]:
        columns = list(map(_series.converted, _columns(X), self.kinds))
        for label, column in zip(X.columns, columns, strict=True):
            if column is None:
                raise ValueError(
                    f"column {label!r} holds lists or records; flatten it, or name it in drop="
                )
        return _names(X), columns


class Encoding:
    """How a frame's columns become features. ``notes`` says what was done to the training data."""

    warns = True

    def __init__(self, encoder: _normsgd.Encoder, notes: Iterable[str] = ()) -> None:
        self.encoder, self.notes = encoder, list(notes)

    @classmethod
    def fit(cls, X: Any, estimator: Any) -> tuple["Encoding", _normsgd.Encoded]:
        choices = Choices(X, estimator)
        table = choices.table(X)
        encoder, matrix, notes = _normsgd.Encoder.fit(table, choices.options, estimator._threads)
        return cls(encoder, report(notes)), matrix

    def transform(self, X: Any, threads: int | None) -> _normsgd.Encoded:
        if not is_frame(X) and (sparse.issparse(X) or np.ndim(X := np.asarray(X)) != 2):
            raise ValueError(
                "the model was fitted on a table, so X must be a data frame or a 2-D array"
            )
        names, known = _names(X), dict(self.encoder.kinds())
        by_position = len(names) == len(known) and known.keys().isdisjoint(names)
        kinds = known.values() if by_position else (known.get(name, "") for name in names)
        # Lists are no values. They matter only in a column that the model uses, which is warned of.
        columns = [
            np.full(len(X), np.nan) if column is None else column
            for column in map(_series.converted, _columns(X), kinds)
        ]
        matrix, notes = self.encoder.transform((names, columns), threads)
        if self.warns:
            report(notes)
        return matrix

    def importances(self, coef: Array) -> Array:
        """For each column, the norm of its weights, each times its feature's standard deviation."""
        squares = np.square(np.atleast_2d(coef) * self.encoder.spreads()).sum(axis=0)
        widths = [width for _, width in self.encoder.columns()]
        return np.sqrt(np.bincount(np.repeat(range(len(widths)), widths), squares, len(widths)))

    def per_feature(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that have an entry per column, with one per feature."""
        widths = [width for _, width in self.encoder.columns()]

        def spread(name: str) -> Array:
            if np.shape(settings[name]) != (len(widths),):
                raise ValueError(f"{name} must have an entry for each of X's {len(widths)} columns")
            return np.repeat(settings[name], widths)

        spread_out: dict[str, Any] = {}
        if isinstance(settings["groups"], str) and settings["groups"] == "categories":
            spread_out["groups"] = self.encoder.category_groups()
        for name in {"groups", "penalty_weights"} - spread_out.keys():
            spread_out[name] = None if settings[name] is None else spread(name)
        asked = (
            spread("standardize") if np.ndim(settings["standardize"]) else settings["standardize"]
        )
        is_on = asked is None or np.any(asked)
        flags = np.logical_and(self.encoder.numeric(), True if asked is None else asked)
        spread_out["standardize"] = flags if is_on else False
        return spread_out


def _listed(values: Any) -> list[Any]:
    return [] if values is None else [values] if np.ndim(values) == 0 else list(values)


def _names(X: Any) -> list[str]:
    """They are all empty unless they are text."""
    names: list[Any] = np.asarray(X.columns, object).tolist() if is_frame(X) else [None]
    return names if all(isinstance(name, str) for name in names) else [""] * X.shape[1]


def _columns(X: Any) -> Iterable[Any]:
    if not is_frame(X):
        return X.T
    return X.get_columns() if library(X) == "polars" else (column for _, column in X.items())


def report(notes: list[tuple[str, bool]]) -> list[str]:
    """Warns of the notes that are warnings, and returns them all."""
    for text, is_warning in notes:
        if is_warning:
            warn(text)
    return [text for text, _ in notes]
