"""The columns of pandas and polars frames, in the forms that the table encoder takes."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from ._convert import Array, vector

TICKS = {"ms": 1e3, "us": 1e6, "ns": 1e9}
POLARS_KINDS = {
    "Boolean": "flag",
    "Categorical": "category",
    "Enum": "category",
    "Date": "date",
    "Datetime": "date",
    "Duration": "duration",
}
NUMPY_KINDS = dict.fromkeys("iuf", "number") | {"b": "flag", "M": "date", "m": "duration"}


def library(value: Any) -> str:
    return _library_of(value.__class__)


@lru_cache
def _library_of(kind: type) -> str:
    """Of the base class, for a subclass of a frame."""
    modules = (cls.__module__.partition(".")[0] for cls in kind.__mro__)
    return next((module for module in modules if module in ("pandas", "polars")), "")


def type_of(dtype: Any) -> str:
    """number, flag, date, duration, category or text."""
    if library(dtype) == "polars":
        name = dtype.base_type().__name__
        return "number" if dtype.is_numeric() else POLARS_KINDS.get(name, "text")
    if dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if dtype.name.startswith(("category", "dictionary")):
        return "category"
    return NUMPY_KINDS.get(dtype.kind, "text")


def numbers(X: Any) -> Any:
    """A frame of numbers and booleans as a dense or sparse matrix of floats. Otherwise None."""
    dtypes = set(X.dtypes)
    if not all(type_of(dtype) in ("number", "flag") for dtype in dtypes):
        return None
    if library(X) == "polars":
        values = X.to_numpy()
        if values.dtype.kind == "O":
            return None
        return values.astype(np.result_type(np.float32, values.dtype), copy=False)
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return X.to_numpy(np.result_type(np.float32, *dtypes))
    fills = [dtype.fill_value for dtype in dtypes if hasattr(dtype, "fill_value")]
    if fills and all(fill is False or str(fill) in ("0", "0.0") for fill in fills):
        return _sparse_matrix(X)
    return X.to_numpy(np.float64, na_value=np.nan)


def _sparse_matrix(X: Any) -> Any:
    rows, values = [], []
    for _, column in X.items():
        if hasattr(column.dtype, "fill_value"):
            rows.append(column.array.sp_index.indices)
            values.append(column.array.sp_values)
        else:
            rows.append(np.arange(len(column), dtype=np.int32))
            values.append(column.to_numpy(np.float64, na_value=np.nan))
    starts = np.cumsum([0, *map(len, rows)])
    stored = np.concatenate(values, dtype=np.float64), np.concatenate(rows), starts
    return sparse.csc_array(stored, X.shape)


def converted(column: Any, kind: str) -> Any:
    """A column's numbers, seconds, or codes and words. None if it holds lists or records.

    ``kind`` is what the encoder takes it as, if that is known. Categories are matched as text.
    """
    if kind == "unused":
        return np.zeros(len(column))
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "iuf" and kind != "written":
            return vector(column)
        return np.arange(len(column), dtype=np.int64), _words(column), False
    own = type_of(column.dtype)
    as_text = kind == "written" or (kind == "category" and own != "number")
    convert = _polars_column if library(column) == "polars" else _pandas_column
    return convert(column, own, as_text)


def _pandas_column(column: Any, own: str, as_text: bool) -> Any:
    import pandas

    if own == "number" and not as_text:
        return vector(column.to_numpy(np.float64, na_value=np.nan))
    if own == "date" and not as_text:
        times = pandas.to_datetime(column, utc=True).to_numpy("datetime64[us]")
        return vector((times - np.datetime64(0, "s")) / np.timedelta64(1, "s")), True
    if own == "duration" and not as_text:
        seconds = column / pandas.Timedelta(seconds=1)
        return vector(seconds.to_numpy(np.float64, na_value=np.nan)), False
    try:
        codes, words = column.factorize()
    except (TypeError, NotImplementedError):
        return None
    is_float = (words.categories if hasattr(words, "categories") else words).dtype.kind == "f"
    return (
        vector(codes, np.int64),
        _words(np.asarray(words) if is_float else words),
        own == "category",
    )


def _polars_column(column: Any, own: str, as_text: bool) -> Any:
    import polars

    if column.dtype.is_nested():
        return None
    if own == "number" and not as_text:
        return vector(column.cast(polars.Float64).to_numpy())
    if own == "date" and not as_text:
        return vector(column.dt.epoch("ms").to_numpy() / 1e3), True
    if own == "duration" or (column.dtype == polars.Time and not as_text):
        ticks = TICKS[getattr(column.dtype, "time_unit", "ns")]
        return vector(column.to_physical().to_numpy() / ticks), False
    text = column.cast(polars.String)
    if column.dtype.is_float():
        text = column.fill_nan(None).cast(polars.String).str.strip_suffix(".0")
    words = text.drop_nulls().unique(maintain_order=True)
    codes = text.cast(polars.Enum(words)).to_physical().cast(polars.Int64).fill_null(-1)
    return vector(codes.to_numpy(), np.int64), words.to_list(), own == "category"


def _words(values: Array) -> list[str]:
    """As a file would spell them. A float keeps its own precision."""
    return list(map(_word, values if values.dtype.kind == "f" else values.tolist()))


def _word(value: object) -> str:
    if type(value) is str:
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)
