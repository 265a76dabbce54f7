"""X, y and the weights as Dask computes them: from the columns in use, with their rows in step.

Dask optimises each collection for itself. Two that come from one shuffled frame then get a shuffle
each, which may put their rows in different orders.
"""

from typing import Any

from .._frames import _listed
from . import is_dask

# The tasks that put a frame's rows in another order, by the first word of their keys. The shuffle
# on disk, which Dask uses when it has no client, gives another order each time. The others' order
# depends only on how the rows are cut into blocks.
UNSTABLE = "diskshuffle-"
SHUFFLES = (
    UNSTABLE,
    "p2pshuffle-",
    "taskshuffle-",
    "simpleshuffle-",
    "hashjoinp2p-",
    "broadcastjoin-",
)


def shuffles(values: Any) -> frozenset[str]:
    """The names of the shuffles that a collection's rows go through."""
    keys = values.__dask_graph__() if is_dask(values) else ()
    names = {key[0] for key in keys if isinstance(key, tuple)}
    return frozenset(name for name in names if isinstance(name, str) and name.startswith(SHUFFLES))


def blanked(X: Any, drop: Any) -> Any:
    """X with zeros in the columns that the estimator drops, which then need not be read."""
    labels = list(getattr(X, "columns", ()))
    dropped = [label for label in _listed(drop) if isinstance(label, str) and label in labels]
    if not dropped or len(set(labels)) < len(labels):
        return X
    return X.drop(columns=dropped).assign(**dict.fromkeys(dropped, 0))[labels]


def narrowed(*given: Any) -> list[Any]:
    """The arguments, with the frames and series among them made to read only the columns in use."""
    places = [i for i, each in enumerate(given) if is_dask(each) and hasattr(each, "divisions")]
    if not places:
        return list(given)
    from dask.dataframe import map_partitions

    # As operands of one expression, which is never computed, they share their reads and shuffles.
    frames = [given[i] for i in places]
    joint = map_partitions(print, *frames, meta=frames[0]._meta, align_dataframes=False)
    result = list(given)
    for i, expression in zip(places, joint.simplify().expr.dependencies(), strict=True):
        result[i] = type(given[i])(expression)
    in_step = len({shuffles(each) for each in result if is_dask(each)}) == 1
    return result if in_step else list(given)


def shuffled_apart(name: str) -> ValueError:
    return ValueError(
        f"X and the {name} do not come out of one shuffle (as in set_index, sort_values or merge), "
        "so their rows may be in different orders; give fit or score the shuffled frame's columns "
        "themselves, and not arrays of them, or first call frame = frame.persist()"
    )
