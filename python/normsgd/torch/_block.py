"""The step of some tensors that share a device, a dtype and a penalty."""

from __future__ import annotations

import math
from collections import namedtuple
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _normsgd
from ._flat import Flat
from ._prox import Prox
from ._saved import find_z
from ._update import Rule, State, dense_gradient, working_dtype


class LogPenalty(NamedTuple):
    """Weighs the penalty on a member x of layer i by shares[i]/(1 + |x|/scales[i])."""

    shares: list[float]
    scales: list[float]


# The arguments of the Rust kernel, whose source describes them.
KernelTensor = namedtuple("KernelTensor", "grad log x z moments slices")
KernelPenalty = namedtuple(
    "KernelPenalty", "prox_step threshold bounds frozen last_threshold growth"
)


class Block:
    """z, x = prox(z) and the structure of some parameters. Neighbours of one shape share kernels.

    Their states hold all that lasts, so a block can be built anew at any time: after loading, or
    when the kind of penalty or a weight was changed from outside. Each subclass is for one kind of
    member. A layer is a set of members that must not all vanish: usually those of one tensor.
    """

    has_kernel = False
    """Whether the Rust kernel has this penalty."""

    def __init__(self, params: list[Tensor], states: list[State], prox: Prox, dims: list[int]):
        """`dims` has each tensor's own `group_dim`, since tied channels lie along any."""
        self.params, self.states, self.prox, self.dims = params, states, prox, dims
        self.log: LogPenalty | None = None
        self.arrays: dict[int, tuple[list[int], tuple[Any, ...]]] = {}
        alike = groupby(zip(map(Tensor.size, params), dims, strict=True))
        self.runs = [len(list(run)) for _, run in alike]
        self.z, self.x = (self._flat([p.shape for p in params]) for _ in range(2))
        shapes = [self._pattern_shape(p) for p in params]
        self.pattern, self.previous = (self._flat(shapes, torch.bool) for _ in range(2))
        self.changed = self.z.whole.new_zeros(len(self.pattern.whole), dtype=torch.int64)
        self.in_rust = self.has_kernel and params[0].is_cpu and self.z.whole.dtype == torch.float32
        self._load()
        rows = self.changed.split(self.pattern.rows)
        for state, z, changed in zip(states, self.z.views, rows, strict=True):
            if "changed" in state:
                changed.copy_(state["changed"].max())
            state.update(z=z, changed=changed)
        self._save_prox()
        self.versions = [p._version for p in params]

    def is_current(self, states: dict[Tensor, State], prox: Prox) -> bool:
        """Whether it can step with `prox`, and nothing else wrote to its parameters or states."""
        return (
            prox.growth(self.prox) is not None
            and self.versions == [p._version for p in self.params]
            and all(states[p].get("z") is z for p, z in zip(self.params, self.z.views, strict=True))
        )

    def step(self, prox: Prox, rule: Rule, count: int, everyone: bool) -> None:
        """Advances z against g + (z − x)/λ, then sets x ← prox_{λφ}(z).

        Parameters without a gradient rest, unless `everyone` must move.
        """
        moving = [i for i, p in enumerate(self.params) if everyone or p.grad is not None]
        if not moving:
            return
        growth = prox.growth(self.prox)
        assert growth is not None, "the block is current"
        # An interrupted step leaves the buffers half written, so the block must not stay current.
        self.versions = []
        (self._step_in_rust if self.in_rust else self._step)(moving, prox, growth, rule, count)
        self.versions = [p._version for p in self.params]

    def sizes(self) -> list[int]:
        """The number of live members in each layer."""
        live = [(norms > self.prox.threshold).sum() for norms in self.norms()]
        return list(torch.stack(live).tolist())

    def norms(self) -> list[Tensor]:
        """The size in z of each layer's members. Those above the threshold are live."""
        raise NotImplementedError

    def set_norms(self, norms: list[Tensor], count: int) -> None:
        """Scales the members of z to these sizes, and the parameters with them."""
        self._apply_prox()
        self._scale_members(norms)
        self._finish(list(range(len(self.params))), count)
        self.versions = [p._version for p in self.params]

    def set_log(self, log: LogPenalty) -> None:
        self.log = log

    def _step(
        self, moving: list[int], prox: Prox, growth: tuple[float, float], rule: Rule, count: int
    ) -> None:
        z, x, params = (pick(items, moving) for items in (self.z.views, self.x.views, self.params))
        excess = self.prox.excess(self.z.whole, self.x.whole, growth)
        if params[0].dtype == self.z.whole.dtype:
            # The parameter is x, unless it was edited through `.data`, unseen.
            torch._foreach_copy_(x, params)
        torch.add(self.x.whole, excess, out=self.z.whole)
        if rule.decay:
            torch._foreach_add_(z, x, alpha=-rule.decay)
        # The buffer of x holds the direction until the prox refills it.
        torch.div(self._weigh(excess) if self.log else excess, prox.step, out=self.x.whole)
        torch._foreach_add_(x, [rule.gradient(p) for p in params])
        self._adopt(prox)
        rule.advance(z, x, pick(self.states, moving))
        self._finish(moving, count)

    def _step_in_rust(
        self, moving: list[int], prox: Prox, growth: tuple[float, float], rule: Rule, count: int
    ) -> None:
        for i in set(range(len(self.params))).difference(moving) if prox != self.prox else ():
            x = self._prox_of(i, self.z.views[i])
            self.z.views[i].copy_(x + self.prox.excess(self.z.views[i], x, growth))
        points, tensors = [], []
        for i in moving:
            param, z, x = self.params[i], self.z.views[i], self.x.views[i]
            if param.dtype == z.dtype:
                x = param if param.is_contiguous() else x.copy_(param)
            grad = dense_gradient(param).to(z.dtype).contiguous().numpy(force=True)
            tensors.append(KernelTensor(grad, self._kernel_log(i), *self._arrays(i, x, rule)))
            points.append(x)
        penalty = KernelPenalty(
            prox.step,
            prox.step * prox.l1,
            (prox.lower, prox.upper),
            bool(prox.frozen),
            self.prox.step * self.prox.l1,
            growth,
        )
        found = _normsgd.network_step(tensors, rule, penalty, torch.get_num_threads())
        self._adopt(prox)
        self._finish_kernel(moving, tensors, found, count)
        for param, x in zip(pick(self.params, moving), points, strict=True):
            if x is not param:
                param.copy_(x)
        torch.autograd.graph.increment_version(pick(self.params, moving))

    def _arrays(self, i: int, x: Tensor, rule: Rule) -> tuple[Any, ...]:
        """NumPy's views of a parameter's tensors. They are slow to make, so they are kept."""
        moments = rule.moments(self.z.views[i], self.states[i])
        places = [t.data_ptr() for t in (x, *moments) if t is not None]
        if i not in self.arrays or self.arrays[i][0] != places:
            averages = tuple(t if t is None else t.numpy() for t in moments)
            arrays = x.numpy(force=True), self.z.views[i].numpy(), averages, self._kernel_slices(i)
            self.arrays[i] = places, arrays
        return self.arrays[i][1]

    def _finish(self, moving: list[int], count: int) -> None:
        self.pattern, self.previous = self.previous, self.pattern
        self._apply_prox()
        torch._foreach_copy_(pick(self.params, moving), pick(self.x.views, moving))
        self._note_changes(count)

    def _note_changes(self, count: int) -> None:
        # Flags are compared eight at a time.
        now, before = (flat.whole.view(torch.int64) for flat in (self.pattern, self.previous))
        self.changed.masked_fill_(before.bitwise_xor_(now).any(dim=1), count)

    def _adopt(self, prox: Prox) -> None:
        if prox != self.prox:
            self.prox = prox
            self._save_prox()

    def _save_prox(self) -> None:
        saved = {dim: tuple(self.prox._replace(group_dim=dim)) for dim in set(self.dims)}
        for state, dim in zip(self.states, self.dims, strict=True):
            state["prox"] = saved[dim]

    def _flat(self, shapes: Sequence[Sequence[int]], dtype: torch.dtype | None = None) -> Flat:
        first = self.params[0]
        return Flat(shapes, self.runs, dtype or working_dtype(first), first.device)

    def _prox_of(self, i: int, z: Tensor) -> Tensor:
        return self.prox(z)

    def _load(self) -> None:
        """Fills all the buffers from the parameters and their states."""
        for i, (param, state) in enumerate(zip(self.params, self.states, strict=True)):
            self.z.views[i].copy_(find_z(param, state, self.prox._replace(group_dim=self.dims[i])))
            state.pop("rms", None)
        self._apply_prox()

    def _pattern_shape(self, param: Tensor) -> Sequence[int]:
        """The shape of a mask with one flag for each possible member of the structure."""
        raise NotImplementedError

    def _apply_prox(self) -> None:
        """Writes prox(z) to `x` and its structure to `pattern`."""
        raise NotImplementedError

    def _weigh(self, excess: Tensor) -> Tensor:
        """z − x under the weights of the log penalty. It may overwrite its argument and `x`."""
        raise NotImplementedError

    def _scale_members(self, norms: list[Tensor]) -> None:
        raise NotImplementedError

    def _kernel_log(self, i: int) -> tuple[float, float]:
        """The share and scale of a tensor's log penalty on single weights, for the Rust kernel."""
        return 1, math.inf

    def _kernel_slices(self, i: int) -> Any:
        """A tensor's slices for the Rust kernel, if they are the members."""
        return None

    def _finish_kernel(
        self, moving: list[int], tensors: list[Any], found: list[tuple[int, bool]], count: int
    ) -> None:
        """Completes a step in Rust, which `found` each tensor's size and whether it changed."""
        raise NotImplementedError


def pick(items: list[Any], indices: list[int]) -> list[Any]:
    return [items[i] for i in indices]
