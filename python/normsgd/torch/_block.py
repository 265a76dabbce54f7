"""Tensors that share a device and a penalty, laid out so that one kernel serves them all."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from ._prox import Prox

State = dict[str, Any]
Advance = Callable[[list[Tensor], list[Tensor], list[State]], None]
"""Moves the points (first) against the directions (second), in place."""

# Each tensor starts a row of the flat buffers. That aligns it for vector loads, and lets one
# reduction over rows tell which tensors changed their structure.
ROW = 512


def working_dtype(param: Tensor) -> torch.dtype:
    """At least float32: a step is often smaller than the spacing of 16-bit numbers."""
    return torch.promote_types(param.dtype, torch.float32)


class Flat:
    """One buffer, with a view for each shape and one that stacks each of the `runs` of them."""

    def __init__(
        self, shapes: Sequence[Sequence[int]], runs: list[int], dtype: torch.dtype, device: Any
    ):
        self.rows = [math.ceil(math.prod(shape) / ROW) for shape in shapes]
        self.whole = torch.zeros(sum(self.rows), ROW, dtype=dtype, device=device)
        self.stacks: list[Tensor] = []
        first, rest = 0, self.whole
        for count in runs:
            shape, rows = shapes[first], count * self.rows[first]
            run = rest[:rows].view(count, -1)[:, : math.prod(shape)]
            self.stacks.append(run.view(count, *shape))
            first, rest = first + count, rest[rows:]
        self.views = [stack[i] for stack in self.stacks for i in range(len(stack))]


class Block:
    """z, x = prox(z) and the structure of some parameters. Neighbours of one shape share kernels.

    Their states hold all that lasts (`z`, `prox`, `changed`), so a block can be built anew at any
    time: after loading, or when a setting or a weight was changed from outside.
    """

    def __init__(self, params: list[Tensor], states: list[State], prox: Prox):
        self.params, self.states, self.prox = params, states, prox
        dtype, device = working_dtype(params[0]), params[0].device
        runs = [len(list(run)) for _, run in groupby(params, Tensor.size)]
        self.z, self.x = (Flat([p.shape for p in params], runs, dtype, device) for _ in range(2))
        shapes = [prox.pattern_shape(p) for p in params]
        self.pattern, self.previous = (Flat(shapes, runs, torch.bool, device) for _ in range(2))
        self.changed = torch.zeros(len(self.pattern.whole), dtype=torch.int64, device=device)
        rows = self.changed.split(self.pattern.rows)
        for param, state, z, changed in zip(params, states, self.z.views, rows, strict=True):
            z.copy_(_find_z(param, state, prox))
            if "changed" in state:
                changed.copy_(state["changed"].max())
            state.update(z=z, prox=tuple(prox), changed=changed)
        self._apply_prox()
        self.versions = [p._version for p in params]

    def is_current(self, states: dict[Tensor, State]) -> bool:
        """Whether nothing else has written to the parameters or replaced their states."""
        return self.versions == [p._version for p in self.params] and all(
            states[p].get("z") is z for p, z in zip(self.params, self.z.views, strict=True)
        )

    def step(self, grads: list[Tensor | None], advance: Advance, count: int) -> None:
        """Advances z against g + (z − x)/λ, then sets x ← prox_{λφ}(z)."""
        moving = [i for i, grad in enumerate(grads) if grad is not None]
        if not moving:
            return

        def pick(items: list[Any]) -> list[Any]:
            return [items[i] for i in moving]

        # The buffer of x holds the direction until the prox refills it, so an interrupted step
        # must not leave the block current.
        self.versions = []
        z, x, params = pick(self.z.views), pick(self.x.views), pick(self.params)
        if params[0].dtype == self.z.whole.dtype:
            # z − x + the parameter is z, unless that was edited through `.data`, unseen.
            torch._foreach_sub_(z, x)
            torch.div(self.z.whole, self.prox.step, out=self.x.whole)
            torch._foreach_add_(z, params)
        else:
            torch.sub(self.z.whole, self.x.whole, out=self.x.whole).div_(self.prox.step)
        torch._foreach_add_(x, pick(grads))
        advance(z, x, pick(self.states))
        self.pattern, self.previous = self.previous, self.pattern
        self._apply_prox()
        torch._foreach_copy_(params, x)
        self.versions = [p._version for p in self.params]

        # Flags are compared eight at a time.
        now, before = (flat.whole.view(torch.int64) for flat in (self.pattern, self.previous))
        self.changed.masked_fill_(before.bitwise_xor_(now).any(dim=1), count)

    def _apply_prox(self) -> None:
        if self.prox.separable:
            self.prox.write(self.z.whole, self.x.whole, self.pattern.whole)
        else:
            for stacks in zip(self.z.stacks, self.x.stacks, self.pattern.stacks, strict=True):
                self.prox.write(*stacks)


def _find_z(param: Tensor, state: State, prox: Prox) -> Tensor:
    """A z whose prox is the parameter, keeping the saved z wherever it still fits."""
    weights = param.to(working_dtype(param))
    if "z" not in state:
        return prox.lift(weights)
    z, before = state["z"], Prox(*state["prox"])
    x, _ = before(z)
    kept = x.to(param.dtype) == param
    if not before.separable:
        # Sums round otherwise in a stack, on another device or on more threads.
        slack = 64 * torch.finfo(z.dtype).eps * z.abs().max()
        slack = slack + torch.finfo(param.dtype).eps / 2 * x.abs()
        kept = (kept | ((x - weights).abs() <= slack)).all()
    fresh = prox.lift(torch.where(kept, x, weights))
    # z − x lies in λ∂φ(x), so it scales with λφ. A large factor would magnify its rounding.
    factor = prox.multiple_of(before)
    if factor is None or factor > 16:
        return fresh
    return torch.where(kept, torch.lerp(x, z, factor), fresh)
