"""Channels that can only be removed together, and where they lie in a model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor


class Cut(NamedTuple):
    """The indices of one module, or of one bare parameter, that go with each member of a tie."""

    name: str
    reads: bool
    """Whether the module sums over these. Once all such weights are 0, the member can go."""
    dims: dict[str, int]
    """The parameters that are cut, and along which dim."""
    indices: Tensor
    """A row for each member."""
    prune: Callable[[Any, list[int]], Any]


class Tie(NamedTuple):
    """Channels, attention heads or inputs that the same layers write and read."""

    name: str
    cuts: list[Cut]
    counters: list[tuple[str, str]]
    """The attributes of modules that are proportional to the number of members."""

    @property
    def width(self) -> int:
        return len(self.cuts[0].indices)

    @property
    def readers(self) -> list[Cut]:
        return [cut for cut in self.cuts if cut.reads]

    @property
    def is_input(self) -> bool:
        return all(cut.reads for cut in self.cuts)


class Whole(Exception):
    """Why some channels cannot be cut."""
