"""Slices as members: a layer's neurons or inputs, or channels that span several layers."""

from __future__ import annotations

import math
from collections import namedtuple
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _normsgd
from ._block import Block, LogPenalty
from ._prox import Prox
from ._saved import find_z
from ._update import State

KernelSlices = namedtuple("KernelSlices", "run factors weights squares")


class Membership(NamedTuple):
    """Which member each slice belongs to. Members are numbered layer by layer."""

    widths: list[int]
    """The number of members in each layer."""
    slices: dict[Tensor, tuple[int, Tensor]]
    """For each tensor, the dim that is sliced and each slice's member: `sum(widths)` for none."""

    @staticmethod
    def untied(params: list[Tensor], dim: int) -> Membership:
        widths = [p.shape[dim] for p in params]
        members = torch.arange(sum(widths), device=params[0].device).split(widths)
        slices = {p: (dim % p.ndim, own) for p, own in zip(params, members, strict=True)}
        return Membership(widths, slices)


class SliceBlock(Block):
    """The group lasso, with or without L1. It takes a few kernels for each distinct shape."""

    def __init__(
        self,
        params: list[Tensor],
        states: list[State],
        prox: Prox,
        dims: list[int],
        tied: Membership | None,
    ):
        self.tied = tied is not None
        self.widths, self.slices = tied or Membership.untied(params, prox.group_dim)
        self.has_kernel = not prox.l1
        super().__init__(params, states, prox, dims)

    def norms(self) -> list[Tensor]:
        norms = self.entries.new_zeros(len(self.entries))
        norms[self.member.whole] = self.rms.whole
        return list(norms[:-1].split(self.widths))

    def entries_per_member(self) -> list[float]:
        """The number of weights in a member of each layer."""
        return list(self.entries[[end - 1 for end in accumulate(self.widths)]].tolist())

    def set_log(self, log: LogPenalty) -> None:
        self.log = log
        widths = torch.tensor([*self.widths, 1], device=self.entries.device)
        self.shares, self.scales = (
            self.entries.new_tensor([*values, 1]).repeat_interleave(widths)[self.member.whole]
            for values in log
        )
        self._set_factors()

    def _prox_of(self, i: int, z: Tensor) -> Tensor:
        return z * self.factor.views[i]

    def _slice_shape(self, param: Tensor) -> Sequence[int]:
        return [n if d == self.slices[param][0] else 1 for d, n in enumerate(param.shape)]

    def _pattern_shape(self, param: Tensor) -> Sequence[int]:
        return tuple(param.shape) if self.prox.l1 else self._slice_shape(param)

    def _load(self) -> None:
        shapes = [self._slice_shape(p) for p in self.params]
        self.squares, self.rms, self.factor, self.weight = (self._flat(shapes) for _ in range(4))
        self.weight.whole.fill_(1)
        self.member = self._flat(shapes, torch.int64)
        self.member.whole.fill_(sum(self.widths))
        self.entries = self.z.whole.new_zeros(sum(self.widths) + 1)
        for param, member in zip(self.params, self.member.views, strict=True):
            member.view(-1).copy_(self.slices[param][1], non_blocking=True)
            each = self.entries.new_full((member.numel(),), param.numel() // member.numel())
            self.entries.index_add_(0, member.view(-1), each)
        self.slice_entries = self.entries[self.member.whole]
        self.outside = self.member.whole == sum(self.widths)

        proxes = [self.prox._replace(group_dim=dim) for dim in self.dims]
        torch._foreach_copy_(self.x.views, self.params)
        self._measure(self.x.stacks)
        for i, (param, state) in enumerate(zip(self.params, self.states, strict=True)):
            rms = self.rms.views[i] if self.tied else None
            self.z.views[i].copy_(find_z(param, state, proxes[i], rms))
        self._apply_prox()
        for i, (state, z) in enumerate(zip(self.states, self.z.views, strict=True)):
            rms = self.rms.views[i]
            if self.in_rust and "rms" in state and state["prox"] == tuple(proxes[i]):
                # Rust sums in another order, and a resumed run must have the same bits.
                rms.copy_(state["rms"] if torch.equal(z, state["z"]) else rms)
            state["rms"] = rms
        if self.in_rust:
            self._shrink(self.z.stacks)

    def _apply_prox(self) -> None:
        source = self.z
        if self.prox.l1:
            threshold, source = self.prox.step * self.prox.l1, self.x
            torch.ops.aten.softshrink.out(self.z.whole, threshold, out=self.x.whole)
        self._measure(source.stacks)
        self._shrink(source.stacks)

    def _measure(self, stacks: list[Tensor]) -> None:
        for stack, squares in zip(stacks, self.squares.stacks, strict=True):
            across = [d for d in range(1, stack.ndim) if squares.shape[d] == 1]
            squares.copy_(torch.linalg.vector_norm(stack, dim=across, keepdim=True))
        self.squares.whole.square_()
        self._pool()

    def _pool(self) -> None:
        """From each slice's sum of squares to the root mean square of its member."""
        squares = self.squares.whole
        if self.tied:
            member = self.member.whole
            # Unlike index_add_, this sums in a fixed order on a GPU, so replicas stay equal.
            totals = torch.zeros_like(self.entries).index_put_((member,), squares, accumulate=True)
            squares = totals[member]
        torch.div(squares, self.slice_entries, out=self.rms.whole)
        self.rms.whole.masked_fill_(self.outside, math.inf).sqrt_()

    def _set_factors(self) -> None:
        self.factor.whole.copy_(self.prox.factor(self.rms.whole))
        if self.log:
            size = (self.rms.whole - self.prox.threshold).clamp_(min=0)
            torch.div(self.shares, size.div_(self.scales).add_(1), out=self.weight.whole)

    def _shrink(self, stacks: list[Tensor]) -> None:
        self._set_factors()
        for stack, factor, x in zip(stacks, self.factor.stacks, self.x.stacks, strict=True):
            torch.mul(stack, factor, out=x)
        self.pattern.whole.copy_(self.x.whole if self.prox.l1 else self.factor.whole)

    def _weigh(self, excess: Tensor) -> Tensor:
        self.x.whole.copy_(excess)
        for stack, weight in zip(self.x.stacks, self.weight.stacks, strict=True):
            stack.mul_(weight)
        return self.x.whole

    def _scale_members(self, norms: list[Tensor]) -> None:
        new = torch.cat([*norms, norms[0].new_full((1,), math.inf)])
        for z, rms, member in zip(self.z.views, self.rms.views, self.member.views, strict=True):
            scaled = torch.where(rms > 0, z / rms * new[member], new[member])
            z.copy_(torch.where(rms == new[member], z, scaled))

    def _kernel_slices(self, i: int) -> Any:
        param = self.params[i]
        run = math.prod(param.shape[self.slices[param][0] + 1 :])
        arrays = (flat.views[i].numpy() for flat in (self.factor, self.weight, self.squares))
        return KernelSlices(run, *arrays)

    def _finish_kernel(
        self, moving: list[int], tensors: list[Any], found: list[tuple[int, bool]], count: int
    ) -> None:
        if len(moving) < len(self.params):
            self._measure(self.z.stacks)
        else:
            self._pool()
        self._set_factors()
        _normsgd.network_shrink(tensors, torch.get_num_threads())
        self.pattern, self.previous = self.previous, self.pattern
        self.pattern.whole.copy_(self.factor.whole)
        self._note_changes(count)
