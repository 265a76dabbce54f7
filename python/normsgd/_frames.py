"""pandas and polars frames, through the command line's table encoder."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from . import _normsgd
from ._convert import Array, vector, warn

ROLES = ("drop", "categorical", "numeric")
OPTIONS = (*ROLES, "missing", "keep_case")


def is_frame(X: Any) -> bool:
    return _library(X) in ("pandas", "polars") and hasattr(X, "columns")


def check_columns(estimator: Any, X: Any, reset: bool) -> None:
    """Keeps the number and the names of X's columns, or holds X to those that were kept."""
    # scikit-learn's check takes longer than a small fit, and its older versions do not see the
    # names in newer versions of polars. It gets the cases that need its messages.
    names = np.asarray(X.columns, object).tolist() if is_frame(X) else None
    kept = getattr(estimator, "feature_names_in_", None)
    if reset and names and set(map(type, names)) == {str} and len(set(names)) == len(names):
        estimator.n_features_in_, estimator.feature_names_in_ = len(names), np.array(names, object)
    elif reset or kept is None or names != kept.tolist():
        if not reset and kept is not None and _library(X) == "polars":
            raise ValueError("The feature names should match those of the fit, in the same order")
        validate_data(estimator, X, reset=reset, skip_check_array=True)


def needs_encoder(X: Any, estimator: Any) -> bool:
    """A frame of plain numbers is a matrix, unless its columns are given options."""
    for name in OPTIONS:
        if (
            (value := getattr(estimator, name)) is not None
            and value is not False
            and np.size(value)
        ):
            if not is_frame(X):
                raise ValueError(f"{', '.join(OPTIONS)} are for pandas and polars data frames")
            return True
    return is_frame(X) and not all(_kind(dtype) in ("number", "flag") for dtype in set(X.dtypes))


class Encoding:
    """How a frame's columns become features. ``notes`` says what was done to the training data."""

    def __init__(self, encoder: _normsgd.Encoder, notes: Iterable[str] = ()) -> None:
        self.encoder, self.notes = encoder, list(notes)

    @classmethod
    def fit(cls, X: Any, estimator: Any) -> tuple["Encoding", _normsgd.Encoded]:
        labels, frame = list(X.columns), _columns(X)
        positions = {label: position for position, label in enumerate(labels)}

        def name(label: Any) -> str:
            # The encoder knows a column with no name by its number from 1.
            if label not in positions:
                raise ValueError(f"X has no column {label!r}")
            return frame[0][positions[label]] or str(positions[label] + 1)

        roles = {role: _listed(getattr(estimator, role)) for role in ROLES}
        given = {label for chosen in roles.values() for label in chosen}
        kinds = zip(labels, map(_kind, X.dtypes), strict=True)
        roles["categorical"] += [c for c, kind in kinds if kind == "category" and c not in given]
        choices = {role: [name(label) for label in chosen] for role, chosen in roles.items()} | {
            "missing": [str(word) for word in _listed(estimator.missing)],
            "keep_case": estimator.keep_case,
        }
        with _in_python_terms():
            encoder, matrix, notes = _normsgd.Encoder.fit(frame, choices, estimator._threads)
        return cls(encoder, _report(notes)), matrix

    def transform(self, X: Any, threads: int | None) -> _normsgd.Encoded:
        with _in_python_terms():
            matrix, notes = self.encoder.transform(_columns(X), threads)
        _report(notes)
        return matrix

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


def _library(value: Any) -> str:
    return _library_of(value.__class__)


@lru_cache
def _library_of(kind: type) -> str:
    """Of the base class, for a subclass of a frame."""
    modules = (cls.__module__.partition(".")[0] for cls in kind.__mro__)
    return next((module for module in modules if module in ("pandas", "polars")), "")


def _kind(dtype: Any) -> str:
    if _library(dtype) == "polars":
        names = {"Boolean": "flag", "Categorical": "category", "Enum": "category"}
        return "number" if dtype.is_numeric() else names.get(dtype.base_type().__name__, "text")
    if dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if dtype.name == "category":
        return "category"
    return "number" if dtype.kind in "iuf" else "flag" if dtype.kind == "b" else "text"


def _listed(values: Any) -> list[Any]:
    return [] if values is None else [values] if np.ndim(values) == 0 else list(values)


def _columns(X: Any) -> tuple[list[str], list[Any]]:
    """The names, all empty unless they are text, and each column's numbers or codes and words."""
    if is_frame(X):
        names = list(X.columns) if all(isinstance(c, str) for c in X.columns) else [""] * X.shape[1]
        if _library(X) == "polars":
            return names, [_polars_column(column) for column in X.get_columns()]
        return names, [_pandas_column(column) for _, column in X.items()]
    if sparse.issparse(X) or np.ndim(X := np.asarray(X)) != 2:
        raise ValueError(
            "the model was fitted on a table, so X must be a data frame or a 2-D array"
        )
    return [""] * X.shape[1], [_array_column(column) for column in X.T]


def _pandas_column(column: Any) -> Any:
    if _kind(column.dtype) == "number":
        return vector(column.to_numpy(np.float64, na_value=np.nan))
    codes, words = column.factorize()
    return vector(codes, np.int64), [_word(word) for word in words.tolist()]


def _polars_column(column: Any) -> Any:
    import polars

    if _kind(column.dtype) == "number":
        return vector(column.cast(polars.Float64).to_numpy())
    text = column.cast(polars.String)
    words = text.drop_nulls().unique(maintain_order=True)
    codes = text.cast(polars.Enum(words)).to_physical().cast(polars.Int64).fill_null(-1)
    return vector(codes.to_numpy(), np.int64), words.to_list()


def _array_column(column: Array) -> Any:
    if column.dtype.kind in "iuf":
        return vector(column)
    return np.arange(len(column), dtype=np.int64), [_word(word) for word in column.tolist()]


def _word(value: object) -> str:
    """As a file would spell it."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return "" if value is None else str(value)


def _keywords_for_flags(message: str) -> str:
    flags = r"(?<= )--(drop|categorical|numeric|missing|keep-case)\b( WORD| COLUMN)?"
    return re.sub(
        flags, lambda flag: flag[1].replace("-", "_") + "=" + (flag[2] or "").strip(), message
    )


@contextmanager
def _in_python_terms() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(_keywords_for_flags(str(error))) from None


def _report(notes: list[tuple[str, bool]]) -> list[str]:
    for text, is_warning in notes:
        if is_warning:
            warn(_keywords_for_flags(text))
    return [_keywords_for_flags(text) for text, _ in notes]
