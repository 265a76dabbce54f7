"""The penalties of `normsgd.penalties` in torch operations, so that they run on any device."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor

MAX_GROWTH = 16
"""Scaling z − x by more than this would magnify its rounding, so z is found anew."""


class Prox(NamedTuple):
    """prox_{λφ} for φ(x) = l1 ‖x‖₁ + group Σ_g √|g| ‖x_g‖₂ + nuclear ‖x‖_* on lower ≤ x ≤ upper.

    The terms are applied in turn, which is exact for L1 with groups and for L1 with bounds.
    All fields are plain values, so that `tuple(prox)` can go into a state dict.
    """

    step: float
    l1: float
    group: float
    group_dim: int
    nuclear: float
    lower: float
    upper: float
    frozen: str | None = None
    """The kind of structure that is held as it is. The weights of the penalty are then 0."""

    @property
    def bounded(self) -> bool:
        return self.lower > -math.inf or self.upper < math.inf

    @property
    def kind(self) -> str | None:
        """What the structure counts, or None without a penalty."""
        if self.frozen:
            return self.frozen
        if self.l1:
            return "nonzeros"
        if self.group:
            return "live groups"
        if self.nuclear:
            return "rank"
        return "active bounds" if self.bounded else None

    @property
    def threshold(self) -> float:
        """λν, for a penalty of one term."""
        return self.step * (self.l1 + self.group + self.nuclear)

    def factor(self, rms: Tensor) -> Tensor:
        """What the group term multiplies a slice by, given its root mean square."""
        return (1 - self.step * self.group / rms).clamp_(min=0)

    def __call__(self, z: Tensor, rms: Tensor | None = None) -> Tensor:
        """prox(z). Where a group spans several tensors, `rms` is that of each slice's group."""
        if self.nuclear:
            u, s, vh = svd(z)
            return ((u * (s - self.threshold).clamp_(min=0)) @ vh).view(z.shape)
        x = torch.nn.functional.softshrink(z, self.step * self.l1)
        if self.group:
            return x * self.factor(slice_rms(x, self.group_dim) if rms is None else rms)
        return x.clamp_(self.lower, self.upper)

    def lift(self, x: Tensor, rms: Tensor | None = None) -> Tensor:
        """A z with prox(z) = x: x + λv, for the shortest subgradient v of φ at x."""
        x = x.clamp(self.lower, self.upper)
        v = self.l1 * x.sign()
        if self.group:
            rms = slice_rms(x, self.group_dim) if rms is None else rms
            v += torch.where(rms > 0, self.group * x / rms, 0)
        if self.nuclear:
            u, s, vh = svd(x)
            v += self.nuclear * ((u * (s > rounding(x, s, x.dtype))) @ vh).view(x.shape)
        return x + self.step * v

    def growth(self, before: Prox) -> tuple[float, float] | None:
        """By how much the L1 term of λφ has grown, and the other one, if it has the same terms."""
        if self == before:
            return 1.0, 1.0
        terms = [
            (bool(p.l1), bool(p.group), bool(p.nuclear), p.lower, p.upper, p.frozen)
            for p in (self, before)
        ]
        if terms[0] != terms[1] or self.group_dim != before.group_dim:
            return None
        pairs = (self.l1, before.l1), (self.group + self.nuclear, before.group + before.nuclear)
        ratio = self.step / before.step
        l1, other = (ratio * (new / old if old else 1) for new, old in pairs)
        if not self.l1:
            l1 = other
        elif not (self.group or self.bounded):
            other = l1
        return (l1, other) if max(l1, other) <= MAX_GROWTH else None

    def excess(self, z: Tensor, x: Tensor, growth: tuple[float, float]) -> Tensor:
        """z − x, which lies in λ∂φ(x), once the terms of λφ have grown by these factors."""
        l1, other = growth
        excess = z - x if other == 1 else (z - x).mul_(other)
        if l1 != other:
            excess.add_(z.clamp(-self.step * self.l1, self.step * self.l1), alpha=l1 - other)
        return excess


def svd(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    u, s, vh = torch.linalg.svd(x.flatten(1), full_matrices=False)
    return u, s, vh


def rounding(x: Tensor, s: Tensor, dtype: torch.dtype) -> Tensor:
    """The singular value that rounding alone can give x, which has the values `s`, in `dtype`."""
    stored = torch.finfo(dtype).eps * torch.linalg.vector_norm(s) / math.sqrt(len(s))
    return torch.maximum(stored, s[0] * torch.finfo(s.dtype).eps * max(x.flatten(1).shape))


def slice_rms(x: Tensor, dim: int) -> Tensor:
    """‖x_g‖₂/√|g| for each slice along `dim`, in a shape that broadcasts against x."""
    across = [d for d in range(x.ndim) if d != dim % x.ndim]
    norms: Tensor = torch.linalg.vector_norm(x, dim=across, keepdim=True)
    return norms / math.sqrt(x.numel() // norms.numel())
