"""The penalties of `normsgd.penalties` in torch operations, so that they run on any device."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor


class Prox(NamedTuple):
    """prox_{λφ} for φ(x) = l1 ‖x‖₁ + group Σ_g √|g| ‖x_g‖₂ + nuclear ‖x‖_* on lower ≤ x ≤ upper.

    The terms are applied in turn, which is exact for L1 with groups and for L1 with bounds.
    All fields are plain numbers, so that `tuple(prox)` can go into a state dict.
    """

    step: float
    l1: float
    group: float
    group_dim: int
    nuclear: float
    lower: float
    upper: float

    @property
    def bounded(self) -> bool:
        return self.lower > -math.inf or self.upper < math.inf

    @property
    def separable(self) -> bool:
        return not (self.group or self.nuclear)

    @property
    def kind(self) -> str | None:
        """What the structure counts, or None without a penalty."""
        if self.l1:
            return "nonzeros"
        if self.group:
            return "live groups"
        if self.nuclear:
            return "rank"
        return "active bounds" if self.bounded else None

    def pattern_shape(self, x: Tensor) -> tuple[int, ...]:
        """The shape of a mask with one flag for each possible member of the structure."""
        if self.kind == "live groups":
            return tuple(n if d == self.group_dim % x.ndim else 1 for d, n in enumerate(x.shape))
        if self.kind == "rank":
            return (min(x.flatten(1).shape),)
        return tuple(x.shape)

    def write(self, z: Tensor, x: Tensor, pattern: Tensor) -> None:
        """Writes prox(z) to `x` and its structure to `pattern`, for a stack of tensors each."""
        if self.nuclear:
            for matrix, out, live in zip(z.flatten(2), x.flatten(2), pattern, strict=True):
                u, s, vh = torch.linalg.svd(matrix, full_matrices=False)
                s = (s - self.step * self.nuclear).clamp_(min=0)
                torch.mm(u * s, vh, out=out)
                live.copy_(s)
            return
        if self.l1:
            z = torch.ops.aten.softshrink.out(z, self.step * self.l1, out=x)
        if self.group:
            factor = (1 - self.step * self.group / self._group_rms(z)).clamp_(min=0)
            torch.mul(z, factor, out=x)
            pattern.copy_(x if self.l1 else factor)
            return
        if self.bounded or not self.l1:
            torch.clamp(z, self.lower, self.upper, out=x)
        if self.l1:
            pattern.copy_(x)
        elif self.bounded:
            torch.logical_or(x == self.lower, x == self.upper, out=pattern)

    def __call__(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """prox(z) and its structure."""
        x, pattern = z.new_empty(z.shape), z.new_zeros(self.pattern_shape(z), dtype=torch.bool)
        self.write(z[None], x[None], pattern[None])
        return x, pattern

    def lift(self, x: Tensor) -> Tensor:
        """A z with prox(z) = x: x + λv, for the shortest subgradient v of φ at x."""
        x = x.clamp(self.lower, self.upper)
        v = self.l1 * x.sign()
        if self.group:
            rms = self._group_rms(x[None])[0]
            v += torch.where(rms > 0, self.group * x / rms, 0)
        if self.nuclear:
            u, s, vh = torch.linalg.svd(x.flatten(1), full_matrices=False)
            rounding = s[0] * torch.finfo(s.dtype).eps * max(x.flatten(1).shape)
            v += self.nuclear * ((u * (s > rounding)) @ vh).view(x.shape)
        return x + self.step * v

    def multiple_of(self, other: Prox) -> float | None:
        """The c with λφ = c × the other's λφ, if there is one."""
        fixed = [(p.kind, p.group_dim, p.lower, p.upper) for p in (self, other)]
        ours, theirs = ((p.l1, p.group, p.nuclear) for p in (self, other))
        c = sum(ours) / sum(theirs) if any(theirs) else 1.0
        if fixed[0] == fixed[1] and all(map(math.isclose, ours, (c * t for t in theirs))):
            return c * self.step / other.step
        return None

    def _group_rms(self, stack: Tensor) -> Tensor:
        """‖x_g‖₂/√|g| for each slice along `group_dim` of each tensor x of the stack."""
        ndim = stack.ndim - 1
        across = [1 + d for d in range(ndim) if d != self.group_dim % ndim]
        norms: Tensor = torch.linalg.vector_norm(stack, dim=across, keepdim=True)
        return norms / math.sqrt(stack.numel() // norms.numel())
