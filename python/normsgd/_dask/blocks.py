"""Dask collections as lists of delayed blocks of rows, and tasks on such lists."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from .._convert import Array
from .._frames import is_frame
from . import is_dask
from .alignment import UNSTABLE, shuffled_apart, shuffles

# How many results one task combines. It holds them all at once.
FAN_IN = 4

COLUMNS = "targets", "sample weights", "offsets"


def tasks(function: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> list[Any]:
    """A delayed call for each set of arguments."""
    # Keys of this form make a group of their own, which the scheduler runs where its data lies.
    name, call = f"normsgd-{function.__name__.strip('_')}-{uuid4().hex}", dask.delayed(function)
    return [call(*each, dask_key_name=(name, i)) for i, each in enumerate(arguments)]


def shared(value: object) -> Any:
    """A value that many tasks need, which then reaches each worker only once."""
    return dask.delayed(value, name=f"normsgd-shared-{uuid4().hex}", traverse=False)


def reduced(combine: Callable[[list[Any]], Any], results: list[Any]) -> Any:
    """Combines neighbours on the workers, in a tree whose shape never varies."""
    while len(results) > 1:
        starts = range(0, len(results), FAN_IN)
        results = tasks(combine, ([results[first : first + FAN_IN]] for first in starts))
    return results[0]


def row_blocks(collection: Any) -> list[Any]:
    # Optimised apart, X and y could get their rows in different orders.
    blocks = collection.to_delayed(optimize_graph=False)
    if not isinstance(blocks, np.ndarray) or blocks.ndim == 1:
        return list(blocks)
    if blocks.shape[1] == 1:
        return list(blocks[:, 0])
    return tasks(stack, ((list(row), 1) for row in blocks))


def stack(blocks: list[Any], axis: int) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if is_frame(blocks[0]):
        import pandas

        return pandas.concat(blocks)
    if any(map(is_sparse, blocks)):
        return (sparse.hstack if axis else sparse.vstack)(list(map(csr, blocks)), format="csr")
    masked = any(map(np.ma.is_masked, blocks))
    return np.ma.concatenate(blocks, axis) if masked else np.concatenate(blocks, axis)


def is_sparse(block: Any) -> bool:
    return bool(sparse.issparse(block)) or hasattr(type(block), "to_scipy_sparse")


def csr(block: Any) -> Any:
    """From numpy, scipy.sparse or the sparse package."""
    foreign = hasattr(block, "to_scipy_sparse")
    return sparse.csr_matrix(block.to_scipy_sparse() if foreign else block)


def _recut(blocks: list[Any], lengths: list[int], wanted: list[int]) -> list[Any]:
    """A column in blocks of these lengths, as blocks of the wanted ones, of which none is 0."""
    starts, spans = [0, *accumulate(lengths)], pairwise([0, *accumulate(wanted)])
    if not is_dask(blocks[0]):
        return [blocks[0][start:stop] for start, stop in spans]

    def stretch(start: int, stop: int) -> tuple[list[Any], int, int]:
        first, last = bisect_right(starts, start) - 1, bisect_left(starts, stop)
        return blocks[first:last], start - starts[first], stop - starts[first]

    return tasks(_stretch, starmap(stretch, spans))


def _stretch(blocks: list[Array], start: int, stop: int) -> Array:
    return stack([block for block in blocks if len(block)], 0)[start:stop]


def _column(block: Any) -> Array:
    if np.ndim(block) == 2 and np.shape(block)[1] > 1:
        return np.asarray(block)
    return np.empty(0) if np.shape(block)[:1] == (0,) else column_or_1d(block, warn=True)


def _length(block: Any) -> int:
    return int(block.shape[0])


class Rows:
    """Blocks of rows with their columns of targets, weights and offsets, kept on the workers."""

    def __init__(self, X: Any, y: Any, weights: Any, offsets: Any = None) -> None:
        if y is None:
            raise ValueError("the estimator requires y to be passed, but the target y is None")
        # Only the ratios of weights matter.
        if isinstance(weights, int | float | np.number) and 0 < weights < np.inf:
            weights = None
        named = zip(COLUMNS, (y, weights, offsets), strict=True)
        given = {name: values for name, values in named if values is not None}
        of_X = shuffles(X)
        self._unshared = {name: shuffles(values) ^ of_X for name, values in given.items()}
        for name, unshared in self._unshared.items():
            if any(shuffle.startswith(UNSTABLE) for shuffle in unshared):
                raise shuffled_apart(name)
        columns = {
            name: tasks(_column, zip(row_blocks(values))) if is_dask(values) else [_column(values)]
            for name, values in given.items()
        }
        self.blocks, self._columns = dask.persist(row_blocks(X), columns)

    def of_targets(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """The function of each block of the targets."""
        return _each(function, self._columns["targets"], *arguments)

    def measure(self, *also: Any) -> list[Any]:
        """Finds the lengths of the blocks. In the same round, it computes `also` and returns it."""
        columns = {name: _each(_length, blocks) for name, blocks in self._columns.items()}
        self.lengths, columns, *results = dask.compute(_each(_length, self.blocks), columns, *also)
        if not (rows := sum(self.lengths)):
            raise ValueError("the data has no rows")
        for name, lengths in columns.items():
            if sum(lengths) != rows:
                raise ValueError(f"there are {sum(lengths)} {name} for {rows} rows")
            if self._unshared[name] and lengths != self.lengths:
                raise shuffled_apart(name)
        self._column_lengths = columns
        return results

    def grouped(self, groups: list[list[int]]) -> Iterable[tuple[Any, ...]]:
        """For each group of blocks: the blocks, and each of their columns or None."""
        lengths = [sum(self.lengths[i] for i in group) for group in groups]
        columns = (
            _recut(self._columns[name], self._column_lengths[name], lengths)
            if name in self._columns
            else [None] * len(groups)
            for name in COLUMNS
        )
        return zip(([self.blocks[i] for i in group] for group in groups), *columns, strict=True)


def _each(function: Callable[..., Any], blocks: list[Any], *arguments: Any) -> list[Any]:
    """Blocks that are on the client stay there."""
    if not is_dask(blocks[0]):
        return [function(block, *arguments) for block in blocks]
    return tasks(function, ((block, *arguments) for block in blocks))
