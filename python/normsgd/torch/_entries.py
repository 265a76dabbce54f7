"""Single weights as members: L1, bounds, and zeros that are held."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from ._block import Block, LogPenalty


class EntryBlock(Block):
    """All its tensors take the same few kernels, whatever their shapes."""

    has_kernel = True
    zeros: Tensor | None = None

    def sizes(self) -> list[int]:
        if self.in_rust:
            return [self.live[i] for i in range(len(self.params))]
        return list(torch.stack([live.sum() for live in self.pattern.views]).tolist())

    def norms(self) -> list[Tensor]:
        return [z.abs().flatten() for z in self.z.views]

    def set_log(self, log: LogPenalty) -> None:
        self.log = log
        if not self.in_rust:
            self.shares, self.scales = map(self.z.by_row, log)

    def _load(self) -> None:
        self.live: dict[int, int] = {}
        self.starts = list(accumulate(self.pattern.rows, initial=0))
        super()._load()
        if self.prox.frozen and not self.in_rust:
            self.zeros = self.z.whole == 0

    def _pattern_shape(self, param: Tensor) -> Sequence[int]:
        return tuple(param.shape)

    def _apply_prox(self) -> None:
        prox, z, x, pattern = self.prox, self.z.whole, self.x.whole, self.pattern.whole
        if self.zeros is not None:
            z.masked_fill_(self.zeros, 0)
        if prox.l1:
            z = torch.ops.aten.softshrink.out(z, prox.step * prox.l1, out=x)
        if prox.bounded or not prox.l1:
            torch.clamp(z, prox.lower, prox.upper, out=x)
        if prox.kind == "nonzeros":
            pattern.copy_(x)
        elif prox.kind == "active bounds":
            torch.logical_or(x == prox.lower, x == prox.upper, out=pattern)

    def _weigh(self, excess: Tensor) -> Tensor:
        return excess.mul_(self.shares).div_(self.x.whole.abs_().div_(self.scales).add_(1))

    def _scale_members(self, norms: list[Tensor]) -> None:
        for z, new in zip(self.z.views, norms, strict=True):
            torch.copysign(new.view_as(z), z, out=z)

    def _kernel_log(self, i: int) -> tuple[float, float]:
        return (self.log.shares[i], self.log.scales[i]) if self.log else super()._kernel_log(i)

    def _finish_kernel(
        self, moving: list[int], tensors: list[Any], found: list[tuple[int, bool]], count: int
    ) -> None:
        steps = self.changed.numpy()
        for i, (live, changed) in zip(moving, found, strict=True):
            self.live[i] = live
            if changed and self.prox.kind and not self.prox.frozen:
                steps[self.starts[i]] = count
