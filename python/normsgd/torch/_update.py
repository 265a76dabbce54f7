"""What a block needs to know of SGD or Adam, and of a parameter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

State = dict[str, Any]

Moments = tuple[Tensor | None, Tensor | None, Tensor | None]
"""The averages of the direction and of its square, and their steps, where a rule keeps them."""


class Rule(NamedTuple):
    """One step of SGD or Adam."""

    lr: float
    l2: float
    """The weight decay that is added to the gradient."""
    decay: float
    """The share of each weight that decoupled weight decay takes."""
    momentum: float
    squares: tuple[float, float] | None
    """Adam's β₂ and ε."""
    advance: Callable[[list[Tensor], list[Tensor], list[State]], None]
    """Moves the points (first) against the directions (second), in place."""
    moments: Callable[[Tensor, State], Moments]
    """Finds a point's moments in its state, or starts them."""

    def gradient(self, param: Tensor) -> Tensor:
        grad = dense_gradient(param)
        return grad.add(param, alpha=self.l2) if self.l2 else grad


def working_dtype(param: Tensor) -> torch.dtype:
    """At least float32: a step is often smaller than the spacing of 16-bit numbers."""
    return torch.promote_types(param.dtype, torch.float32)


def dense_gradient(param: Tensor) -> Tensor:
    if param.grad is None:
        return torch.zeros_like(param)
    return param.grad.to_dense() if param.grad.is_sparse else param.grad
