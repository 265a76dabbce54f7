"""Values on their way to and from the compiled library."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Table: TypeAlias = dict[str, Array]
Reporter: TypeAlias = Callable[[str, float], object]


def vector(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """The entries in row-major order, copied only if Rust cannot borrow them."""
    return aligned(np.asarray(values, dtype).ravel())


def aligned(array: Array) -> Array:
    return array if array.flags.aligned else array.copy()


def group_numbers(labels: ArrayLike) -> Array:
    """Labels of any kind as numbers from 0."""
    array = np.asarray(labels).ravel()
    if array.dtype.kind not in "iu" or (array.size and array.min() < 0):
        array = np.unique(array, return_inverse=True)[1]
    return vector(array, np.uintp)


def thread_count(threads: int | None) -> int | None:
    """As scikit-learn has it, -1 is one for each core, -2 one fewer, and so on."""
    if not isinstance(threads, int | np.integer) or threads >= 0:
        return threads
    return None if threads == -1 else max(1, (os.cpu_count() or 1) + 1 + int(threads))


def keywords(given: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as plain Python values."""
    plain = {
        name: value.tolist() if hasattr(value, "tolist") else value for name, value in given.items()
    }
    schedule = plain.get("schedule")
    if isinstance(schedule, list | tuple) and len(schedule) == 3:
        plain["schedule"] = dict(zip("abp", map(float, schedule), strict=True))
    return plain


def table(records: Sequence[Mapping[str, Any]]) -> Table:
    """Records as one array per field. A gap is NaN, and a field that is all gaps is left out."""
    if not records:
        return {}
    columns = {name: [record[name] for record in records] for name in records[0]}
    return {
        name: np.array([np.nan if value is None else value for value in values])
        for name, values in columns.items()
        if any(value is not None for value in values)
    }


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the line that called into this package."""
    level = 1
    while sys._getframe(level - 1).f_globals.get("__name__", "").startswith("normsgd."):
        level += 1
    warnings.warn(message, category, stacklevel=level)


def reporter(progress: bool | Reporter) -> AbstractContextManager[Reporter | None]:
    """The function that hears of a job's progress: none, the user's own or that of a bar."""
    return nullcontext(progress) if callable(progress) else _bar() if progress else nullcontext()


@contextmanager
def _bar() -> Iterator[Reporter]:
    from tqdm.auto import tqdm

    with tqdm(total=1.0, bar_format="{l_bar}{bar}| {elapsed}", leave=False, miniters=0) as bar:

        def show(stage: str, done: float) -> None:
            bar.n = min(done, 1.0)
            bar.set_description(stage)

        yield show
