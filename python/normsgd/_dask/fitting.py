"""From Dask collections to parts on the workers, and from those to a fit."""

from collections import Counter
from typing import Any

import dask
import numpy as np
from scipy import sparse

from .. import _arrays, _normsgd
from .._convert import Array, Reporter
from .._frames import is_frame
from .._linear import LinearModel
from . import frames
from .alignment import blanked, narrowed
from .blocks import Rows, csr, is_sparse, shared, stack, tasks
from .cluster import Cluster, Part, Size
from .reader import TO_FIND_LABELS, TO_READ, no_rows, reader, row_of_zeros

# Blocks are joined until a pass over them outweighs scheduling it, and sending its sums.
PART_VALUES, VALUES_PER_COLUMN = 1 << 22, 16


def fit_on_workers(
    model: LinearModel, X: Any, given: tuple[Any, ...], warm: bool, reporter: Reporter | None
) -> tuple[dict[str, Any], int, dict[str, Any]]:
    """The fit, its number of features and its settings."""
    if not isinstance(folds := model.folds, int | np.integer | None):
        raise ValueError("with Dask, folds must be a count")
    example = row_of_zeros(X)
    learns_columns = is_frame(example) and not warm
    rows = Rows(*narrowed(blanked(X, model.drop), *given))
    sizes, labels, profile = rows.measure(
        tasks(_size, ((block, _normsgd.VERSION) for block in rows.blocks)),
        rows.of_targets(_labels, reader(model, TO_FIND_LABELS)) if model._classifies else [],
        frames.profile(model, X, rows.blocks) if learns_columns else None,
    )
    if learns_columns:
        frames.learn_columns(model, X, profile)
    reset = not warm and not learns_columns
    features = model._matrix(example if reset else no_rows(model, X), reset).shape[1]
    if labels:
        model._targets(np.concatenate([each for each in labels if len(each)]), reset=not warm)
    settings = model._settings(example) | ({} if folds is None else {"folds": int(folds)})
    start = model._coefficients(model.loss) if warm else None

    groups = _groups(sizes, max(PART_VALUES, VALUES_PER_COLUMN * features))
    starts = np.cumsum([0, *(size.rows for size in sizes)]).tolist()
    first_rows = [starts[group[0]] for group in groups]
    on_workers, traffic = reader(model, TO_READ), Counter(rounds=1, sent=0, received=0)
    sent = shared(on_workers)
    parts = tasks(_assemble, ((sent, *group) for group in rows.grouped(groups)))
    if sum(size.stored + size.rows for size in sizes) <= PART_VALUES:
        # Hundreds of rounds would cost far more than the whole fit does in one task.
        alone = settings | {"threads": on_workers.threads}
        (outcome,) = dask.compute(*tasks(_fit_alone, [(parts[0], shared((alone, start)))]))
        return outcome | {"traffic": dict(traffic, rounds=2, parts=1)}, features, settings
    # Dask's advice on large graphs is about data in them, and ours hold only the solver's messages.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        known = None if model._encoding else sizes
        cluster = Cluster(parts, first_rows, on_workers.threads, traffic, known)
        # The workers can now drop the blocks that they have copied.
        del rows, parts
        outcome = _normsgd.fit_partitions(cluster, settings, start, reporter)
    return outcome | {"traffic": dict(traffic, parts=len(groups))}, features, settings


def _fit_alone(part: Part, given: tuple[dict[str, Any], Any]) -> dict[str, Any]:
    return _normsgd.fit_linear(part.x, part.targets, *given, None)


def _groups(sizes: list[Size], least: int) -> list[list[int]]:
    """Runs of blocks with rows. They depend on the data alone, so the fit does too."""
    groups: list[list[int]] = []
    held = least
    for i, size in enumerate(sizes):
        if size.rows:
            if held >= least:
                groups.append([])
                held = 0
            groups[-1].append(i)
            held += size.stored + size.rows
    return groups


def _size(block: Any, version: str) -> Size:
    if version != _normsgd.VERSION:
        raise RuntimeError(f"a worker has normsgd {_normsgd.VERSION}, and the client {version}")
    types = set(block.dtypes) if is_frame(block) else {block.dtype}
    single = all(isinstance(each, np.dtype) and np.can_cast(each, np.float32) for each in types)
    rows, columns = block.shape
    return Size(rows, columns, int(block.nnz if is_sparse(block) else block.size), single)


def _labels(y: Array, model: Any) -> Array:
    if not len(y):
        return y
    model = reader(model, TO_FIND_LABELS)
    model._targets(model._column(y), reset=True)
    if len(model.classes_) > _normsgd.MAX_CLASSES:
        raise ValueError(
            f"y holds more than {_normsgd.MAX_CLASSES} classes; for amounts, use SparseRegressor"
        )
    return model.classes_


def _assemble(model: Any, blocks: list[Any], y: Array, weights: Any, offsets: Any) -> Part:
    """Converts once what Rust would otherwise convert in every round."""
    block = stack(blocks, 0)
    if is_sparse(block):
        block = csr(block)
        if not block.has_canonical_format:
            block = block.copy()
            block.sum_duplicates()
        # This constructor narrows the indices to 32 bits if they fit.
        block = sparse.csr_matrix((block.data, block.indices, block.indptr), block.shape)
    x = model._matrix(block, reset=False)
    if isinstance(x, _arrays.Matrix) and x.layout == "columns":
        x = x._replace(layout="rows", values=x.values.reshape(x.shape, order="F").ravel())
    return Part(x, model._bundle(y, weights, offsets, reset=False))
