"""The encoding of a frame with categories, learnt from counts and means instead of its rows."""

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from operator import add
from typing import Any, TypeAlias

import numpy as np

from .. import _frames, _normsgd
from .._convert import Array
from .._linear import LinearModel

# For each column by its position: the rows of each category, or else its sum, numbers and gaps.
Profile: TypeAlias = dict[int, Any]


def profiled_columns(model: LinearModel, X: Any) -> dict[int, bool]:
    """If X needs the table encoder: whether each column that is not dropped holds categories."""
    if not _frames.needs_encoder(X._meta, model):
        return {}
    drop, categorical, numeric = (_frames._listed(getattr(model, role)) for role in _frames.ROLES)
    if _frames._listed(model.missing):
        raise ValueError("with Dask, missing= is not available; use X.replace(value, numpy.nan)")
    kinds = {}
    for position, (label, dtype) in enumerate(X.dtypes.items()):
        kind = "category" if label in categorical else _frames._kind(dtype)
        if label in drop:
            continue
        if kind == "text" or (kind != "number" and label in numeric):
            raise ValueError(
                f"column {label!r} holds {dtype}, and with Dask a column is not judged by its "
                "cells; convert it to numbers, or name it in categorical= or drop="
            )
        kinds[position] = kind != "number"
    return kinds


def profile(block: Any, columns: dict[int, bool]) -> Profile:
    return {j: (_counts if words else _sums)(block.iloc[:, j]) for j, words in columns.items()}


def _counts(column: Any) -> Counter[str]:
    codes, words = _frames._pandas_column(column.astype("category"))
    counts: Counter[str] = Counter()
    # A gap has the code -1, and is spelt as an empty word.
    for word, count in zip(["", *words], np.bincount(codes + 1).tolist(), strict=False):
        counts[word] += count
    return +counts


def _sums(column: Any) -> Array:
    values = column.to_numpy(np.float64, na_value=np.nan)
    gaps = np.count_nonzero(np.isnan(values))
    return np.array([np.nansum(values), len(values) - gaps, gaps])


def merge(profiles: list[Profile]) -> Profile:
    return {j: reduce(add, (each[j] for each in profiles)) for j in profiles[0]}


def stand_in(labels: Iterable[Any], profile: Profile) -> Any:
    """A few made-up rows with the frame's means, gaps, single categories and recurring ones."""
    import pandas

    words = {
        j: [word for word, count in counts.most_common() for _ in range(min(count, 2))]
        for j, counts in profile.items()
        if isinstance(counts, Counter)
    }
    rows = max([3, *map(len, words.values())])

    def column(j: int) -> Any:
        if j in words:
            return pandas.Categorical(words[j] + words[j][:1] * (rows - len(words[j])))
        total, numbers, gaps = profile.get(j, (0, 1, 0))
        values = np.full(rows, total / numbers if numbers else np.nan)
        values[: int(gaps > 0)] = np.nan
        return values

    labels = list(labels)
    return pandas.DataFrame({j: column(j) for j in range(len(labels))}).set_axis(labels, axis=1)


def forget_stand_in(model: LinearModel) -> None:
    """Drops the spreads and the notes, which count the made-up rows."""
    if model._encoding is not None:
        model._encoding = _frames.Encoding(_normsgd.without_spreads(model._encoding.encoder))
