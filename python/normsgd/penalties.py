"""Penalties and constraints for `normsgd.minimize`. Each works on an x of any shape.

>>> L1(1.0).prox([3.0, 0.5, -2.0]).tolist()
[2.0, 0.0, -1.0]
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _normsgd
from ._convert import Array, group_numbers, vector

__all__ = [
    "L1",
    "Blocks",
    "Bounds",
    "Custom",
    "ElasticNet",
    "GroupLasso",
    "L1Ball",
    "L2Ball",
    "Nuclear",
    "Penalty",
    "Simplex",
    "SortedL1",
    "Sum",
    "TotalVariation",
]

_Shape: TypeAlias = tuple[int, ...]
_Description: TypeAlias = tuple[Any, ...]


class Penalty:
    """A convex function with a cheap proximal map. For one of your own, see `Custom`."""

    def value(self, x: ArrayLike) -> float:
        """The penalty at x, which is infinite outside a constraint."""
        return _normsgd.penalty_value(self._describe(np.shape(x)), vector(x))

    def prox(self, z: ArrayLike, prox_step: float = 1.0) -> Array:
        """The x that minimises ``value(x) + |x - z|^2 / (2 * prox_step)``."""
        shape = np.shape(z)
        return _normsgd.penalty_prox(self._describe(shape), vector(z), prox_step).reshape(shape)

    def __add__(self, other: "Penalty") -> "Sum":
        if not isinstance(other, Penalty):
            return NotImplemented
        terms = (each.terms if isinstance(each, Sum) else [each] for each in (self, other))
        return Sum([term for each in terms for term in each])

    def _describe(self, shape: _Shape) -> _Description:
        """The name and the arguments from which Rust builds the penalty, for x of this shape."""
        raise NotImplementedError

    def _has_value(self) -> bool:
        return True


def _each(values: ArrayLike, shape: _Shape, dtype: DTypeLike = np.float64) -> Array:
    try:
        return vector(np.broadcast_to(values, shape), dtype)
    except ValueError:
        message = f"the penalty has shape {np.shape(values)}, which does not fit x's shape {shape}"
        raise ValueError(message) from None


@dataclass(frozen=True, eq=False)
class L1(Penalty):
    """``sum(weight * |x|)``. The weight is a number, or an array that broadcasts to x."""

    weight: ArrayLike

    def _describe(self, shape: _Shape) -> _Description:
        if np.ndim(self.weight) == 0:
            return "l1", self.weight
        return "weighted-l1", _each(self.weight, shape)


@dataclass(frozen=True, eq=False)
class ElasticNet(Penalty):
    """``l1 * |x|_1 + l2 * |x|^2 / 2``."""

    l1: float
    l2: float

    def _describe(self, shape: _Shape) -> _Description:
        return "elastic-net", self.l1, self.l2


@dataclass(frozen=True, eq=False)
class GroupLasso(Penalty):
    """``weight * sum(sqrt(size of g) * |x_g|_2 for each group g) + l1 * |x|_1``.

    ``groups`` labels the entries and broadcasts to x. Here each row is a group:

    >>> GroupLasso([[0], [1]], 1.0).prox([[2.0, 2.0], [0.5, 0.5]]).round(6).tolist()
    [[1.0, 1.0], [0.0, 0.0]]
    """

    groups: ArrayLike
    weight: float
    l1: float = 0.0

    def _describe(self, shape: _Shape) -> _Description:
        numbers = group_numbers(self.groups).reshape(np.shape(self.groups))
        return "group-lasso", _each(numbers, shape, np.uintp), self.weight, self.l1


@dataclass(frozen=True, eq=False)
class Nuclear(Penalty):
    """``weight`` times the sum of the singular values. Axes after the first count as one."""

    weight: float

    def _describe(self, shape: _Shape) -> _Description:
        if len(shape) < 2:
            raise ValueError(f"the nuclear norm needs a matrix, but x has shape {shape}")
        return "nuclear", shape[0], math.prod(shape[1:]), self.weight


@dataclass(frozen=True, eq=False)
class TotalVariation(Penalty):
    """``weight * sum(|diff(x)|)``, for a sequence x. Adding `L1` gives the fused lasso.

    >>> (TotalVariation(1.0) + L1(1.0)).prox([4.0, 4.0, 0.0]).tolist()
    [2.5, 2.5, 0.0]
    """

    weight: float

    def _describe(self, shape: _Shape) -> _Description:
        if sum(length > 1 for length in shape) > 1:
            raise ValueError(
                f"total variation has an exact prox only along one axis, but x has shape {shape}; "
                "to penalise each row by itself, use Blocks"
            )
        return "total-variation", self.weight


@dataclass(frozen=True, eq=False)
class SortedL1(Penalty):
    """SLOPE: the j-th of the ``weights``, which fall, times the j-th largest of ``|x|``.

    >>> SortedL1([2.0, 1.0, 1.0]).prox([3.0, 0.5, -3.0]).tolist()
    [1.5, 0.0, -1.5]
    """

    weights: ArrayLike

    def _describe(self, shape: _Shape) -> _Description:
        return "sorted-l1", vector(self.weights)


@dataclass(frozen=True, eq=False)
class Bounds(Penalty):
    """The box ``lower <= x <= upper``. Each is a number, or an array that broadcasts to x."""

    lower: ArrayLike = -math.inf
    upper: ArrayLike = math.inf

    def _describe(self, shape: _Shape) -> _Description:
        if np.ndim(self.lower) == np.ndim(self.upper) == 0:
            return "bounds", self.lower, self.upper
        return "bounds-each", _each(self.lower, shape), _each(self.upper, shape)


@dataclass(frozen=True, eq=False)
class L1Ball(Penalty):
    """The ball ``|x|_1 <= radius``."""

    radius: float

    def _describe(self, shape: _Shape) -> _Description:
        return "l1-ball", self.radius


@dataclass(frozen=True, eq=False)
class L2Ball(Penalty):
    """The ball ``|x|_2 <= radius``."""

    radius: float

    def _describe(self, shape: _Shape) -> _Description:
        return "l2-ball", self.radius


@dataclass(frozen=True, eq=False)
class Simplex(Penalty):
    """The simplex ``x >= 0, sum(x) == total``."""

    total: float = 1.0

    def _describe(self, shape: _Shape) -> _Description:
        return "simplex", self.total


@dataclass(frozen=True, eq=False)
class Blocks(Penalty):
    """A penalty on each consecutive block of x's entries, from pairs of a size or shape and one.

    >>> Blocks([(2, L1(1.0)), (1, Bounds(lower=0))]).prox([3.0, 0.5, -2.0]).tolist()
    [2.0, 0.0, 0.0]
    """

    blocks: Sequence[tuple[int | _Shape, Penalty]]

    def _describe(self, shape: _Shape) -> _Description:
        shaped = [(np.broadcast_shapes(size), penalty) for size, penalty in self.blocks]
        return "blocks", [(math.prod(part), penalty._describe(part)) for part, penalty in shaped]

    def _has_value(self) -> bool:
        return all(penalty._has_value() for _, penalty in self.blocks)


@dataclass(frozen=True, eq=False)
class Sum(Penalty):
    """What ``+`` makes of penalties. A sum whose prox would not be exact is refused when used.

    >>> (L1(1.0) + L2Ball(1.0)).prox([4.0, 0.5, -5.0]).round(6).tolist()
    [0.6, 0.0, -0.8]
    """

    terms: Sequence[Penalty]

    def _describe(self, shape: _Shape) -> _Description:
        return "sum", [_native(term)._describe(shape) for term in self.terms]

    def _has_value(self) -> bool:
        return all(term._has_value() for term in self.terms)


class Custom(Penalty):
    """Your own ``prox(z, prox_step)`` and, if the trace is to have an objective, ``value(x)``.

    ``structure(x)`` gives an array that is nonzero for each member that x has, or just their
    number. By default the members are the nonzeros. ``separable`` says that the prox treats each
    entry by itself, and takes a ``prox_step`` for each in an array. Steps can then follow each
    entry's own scale.

    >>> Custom(lambda z, prox_step: np.maximum(z, 0)).prox([1.0, -1.0]).tolist()
    [1.0, 0.0]
    """

    _structure: Callable[[Array], ArrayLike] | None = None
    _separable = False

    def __init__(
        self,
        prox: Callable[[Array, Any], ArrayLike],
        value: Callable[[Array], float] | None = None,
        structure: Callable[[Array], ArrayLike] | None = None,
        separable: bool = False,
    ) -> None:
        self._prox, self._value = prox, value
        self._structure, self._separable = structure, separable

    def _describe(self, shape: _Shape) -> _Description:
        members = self._structure and partial(_members, self._structure)
        return "custom", self._prox, self._value or _no_value, shape, members, self._separable

    def _has_value(self) -> bool:
        return self._value is not None


def _native(penalty: Any) -> Penalty:
    """Anything that may stand for a penalty, as one that Rust can build."""
    if penalty is None:
        return L1(0.0)
    if isinstance(penalty, Penalty) and type(penalty).prox is Penalty.prox:
        return penalty
    if hasattr(penalty, "prox"):
        has_value = getattr(type(penalty), "value", None) is not Penalty.value
        value = getattr(penalty, "value", None) if has_value else None
        structure = getattr(penalty, "structure", None)
        return Custom(penalty.prox, value, structure if callable(structure) else None)
    if callable(penalty):
        return Custom(penalty)
    raise TypeError(f"penalty must be one of normsgd.penalties or a prox function, not {penalty!r}")


def _members(structure: Callable[[Array], ArrayLike], x: Array) -> Array:
    members = np.asarray(structure(x), np.float64)
    return np.ones(int(members)) if members.ndim == 0 else vector(np.abs(members))


def _no_value(x: Array) -> float:
    raise ValueError("this penalty was given no value function")
