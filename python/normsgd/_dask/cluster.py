"""The solver's view of the workers: parts of the rows, which answer its requests."""

from collections import Counter
from typing import Any, NamedTuple

import dask

from .. import _arrays, _normsgd
from .._convert import aligned
from .._targets import Targets
from .blocks import reduced, shared, tasks

# What a round costs beyond the arithmetic, and what each part adds. They steer the solver, so
# measuring them would make a fit's last bits vary from run to run.
ROUND_SECONDS, PART_SECONDS = 0.015, 0.001

# A shorter message goes with each task, which spares the workers a fetch.
SHARED_FROM = 1 << 16


class Size(NamedTuple):
    rows: int
    columns: int
    stored: int
    single: bool


class Part:
    """Rows on a worker, in the form that Rust reads with no copy."""

    def __init__(self, x: _arrays.Matrix | _normsgd.Encoded, targets: Targets) -> None:
        # Arrays that come from another worker may lie at any address.
        if isinstance(x, _arrays.Matrix):
            indices = x.indices and (aligned(x.indices[0]), aligned(x.indices[1]))
            x = x._replace(values=aligned(x.values), indices=indices)
        self.x = x
        self.targets = Targets._make(None if each is None else aligned(each) for each in targets)
        self.stored, self.value_bytes, self._index_bytes = _normsgd.measure(x)

    def __sizeof__(self) -> int:
        """By this Dask decides where tasks run, and when to spill."""
        columns = sum(each.nbytes for each in self.targets if each is not None)
        return self.stored * self.value_bytes + self._index_bytes + columns

    def __reduce__(self) -> tuple[Any, ...]:
        x = self.x
        if isinstance(x, _normsgd.Encoded):
            x = _arrays.Matrix(*_normsgd.arrays(x))
        return Part, (x, self.targets)


class Cluster:
    """Parts that Dask keeps, and computes again if their worker dies."""

    def __init__(
        self,
        parts: list[Any],
        first_rows: list[int],
        threads: int,
        traffic: Counter[str],
        sizes: list[Size] | None = None,
    ) -> None:
        """Without the sizes of the parts, or of their blocks, it takes a round to find them."""
        self._parts, self._threads, self._traffic = dask.persist(*parts), threads, traffic
        self._first_rows = first_rows
        if sizes is None:
            sizes = dask.compute(*tasks(_size, zip(self._parts)))
            traffic["rounds"] += 1
        rows, columns, stored, single = zip(*sizes, strict=True)
        self.layout = {
            "partitions": len(parts),
            "at_once": len(parts),
            "rows": sum(rows),
            "columns": columns[0],
            "stored": sum(stored),
            "single": all(single),
            "round_seconds": ROUND_SECONDS + PART_SECONDS * len(parts),
        }

    def ask(self, request: bytes, first: int, stop: int) -> bytes:
        sent = self._send(request)
        places = list(enumerate(self._first_rows))[first:stop]
        asked = ((self._parts[i], sent, i, row, self._threads) for i, row in places)
        (answer,) = dask.compute(reduced(_merge, tasks(_answer, asked)))
        self._traffic.update(rounds=1, received=len(answer))
        return answer

    def transform(self, change: bytes) -> "Cluster":
        sent = self._send(change)
        parts = tasks(_transform, ((part, sent, self._threads) for part in self._parts))
        return Cluster(parts, self._first_rows, self._threads, self._traffic)

    def _send(self, message: bytes) -> Any:
        self._traffic["sent"] += len(message)
        return shared(message) if len(message) >= SHARED_FROM else message


def _size(part: Part) -> Size:
    return Size(*part.x.shape, part.stored, part.value_bytes == 4)


def _answer(part: Part, request: bytes, index: int, first_row: int, threads: int) -> bytes:
    return _normsgd.answer(request, (index, first_row), part.x, part.targets, threads)


def _merge(answers: list[bytes]) -> bytes:
    return _normsgd.merge(answers)


def _transform(part: Part, change: bytes, threads: int) -> Part:
    return Part(_normsgd.transform_part(change, part.x, threads), part.targets)
