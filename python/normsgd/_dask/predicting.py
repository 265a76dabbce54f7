"""Predictions and scores, block by block on the workers."""

from typing import Any

import dask
import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import assert_all_finite, check_is_fitted

from .._convert import Array, vector
from .._linear import LinearModel
from . import is_dask
from .alignment import narrowed, shuffles
from .blocks import Rows, csr, is_sparse, row_blocks, shared, tasks
from .reader import TO_PREDICT, no_rows, reader


def predict(model: LinearModel, method: str, X: Any, offset: Any) -> Any:
    """A Dask array with a block for each block of X's rows."""
    check_is_fitted(model)
    copy = reader(model, TO_PREDICT)
    # Wrong columns are refused now, and not when the result is computed.
    copy._matrix(no_rows(copy, X), reset=False)
    # A shuffle stays as it is, so that it is still the one that the targets come from.
    if not shuffles(X):
        X, offset = narrowed(X, offset)
    sent, empty = shared(copy), _empty_result(copy, method)
    pairs = zip(row_blocks(X), _offset_blocks(X, offset), strict=True)
    blocks = tasks(_predict, ((sent, method, *pair, empty) for pair in pairs))

    lengths = (np.nan,) * len(blocks) if hasattr(X, "columns") else X.chunks[0]
    name, tail = f"{method}-{blocks[0].key[0]}", empty.shape[1:]
    layer = {(name, i, *(0 for _ in tail)): block.key for i, block in enumerate(blocks)}
    graph = HighLevelGraph.from_collections(name, layer, blocks)
    return dask.array.Array(graph, name, (lengths, *((side,) for side in tail)), meta=empty)


def _offset_blocks(X: Any, offset: Any) -> list[Any]:
    """The offsets of each block of X's rows."""
    count = X.npartitions if hasattr(X, "columns") else X.numblocks[0]
    if offset is None or np.isscalar(offset):
        return [offset] * count
    if not hasattr(X, "columns") and not hasattr(offset, "divisions") and not np.isnan(X.shape[0]):
        offset = dask.array.asarray(offset).rechunk((X.chunks[0],))
    if not is_dask(offset) or offset.npartitions != count or shuffles(offset) != shuffles(X):
        raise ValueError("offset must be a Dask column that is cut into blocks as X's rows are")
    return row_blocks(offset)


def _empty_result(model: Any, method: str) -> Array:
    if method == "predict":
        return model.classes_[:0] if model._classifies else np.empty((0, *model.coef_.shape[:-1]))
    is_one_score = method == "decision_function" and len(model.classes_) == 2
    return np.empty(0 if is_one_score else (0, len(model.classes_)))


def _predict(model: Any, method: str, block: Any, offset: Any, empty: Array) -> Array:
    if block.shape[0] == 0:
        return empty
    return getattr(model, method)(csr(block) if is_sparse(block) else block, offset)


def score_on_workers(model: Any, X: Any, y: Any, weights: Any) -> float:
    """The accuracy or R², as scikit-learn defines them."""
    X, y, weights = narrowed(X, y, weights)
    rows = Rows(model.predict(X), y, weights)
    rows.measure()
    groups = rows.grouped([[i] for i, length in enumerate(rows.lengths) if length])
    sums = np.array(dask.compute(*tasks(_hits if model._classifies else _squares, groups)))
    weight = sums[:, 0].reshape(len(sums), -1)[:, 0]
    if not weight.sum() > 0:
        raise ValueError("every sample weight is zero")
    if model._classifies:
        return float(sums[:, 1].sum() / weight.sum())
    means, spreads, errors = sums[:, 1], sums[:, 2].sum(axis=0), sums[:, 3].sum(axis=0)
    offsets = means - means[weight.argmax()]
    spreads += weight @ (offsets - np.average(offsets, 0, weight)) ** 2
    each = zip(errors, spreads, strict=True)
    return float(np.mean([1 - error / spread if spread else error == 0 for error, spread in each]))


def _hits(blocks: list[Array], y: Array, weights: Array | None, _: None) -> tuple[float, float]:
    """The weight of all the rows, and of those that are predicted right."""
    if weights is not None and not weights.any():
        return 0, 0
    hits = accuracy_score(y, blocks[0], normalize=False, sample_weight=weights)
    return len(y) if weights is None else weights.sum(), hits


def _squares(blocks: list[Array], y: Array, weights: Array | None, _: None) -> Array:
    """For each target: the weight, the mean, and the squares around it and the predictions."""
    y, predicted = (vector(each).reshape(len(y), -1) for each in (y, blocks[0]))
    weights = np.ones(len(y)) if weights is None else vector(weights)
    assert_all_finite(y, input_name="y")
    mean = np.average(y, 0, weights) if weights.any() else np.zeros(y.shape[1])
    spread, error = (weights @ (y - centre) ** 2 for centre in (mean, predicted))
    return np.array([np.full(len(mean), weights.sum()), mean, spread, error])
