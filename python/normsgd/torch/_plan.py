"""From the settings of a param group to its proxes, and to the blocks that take its steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _settings
from ._block import Block
from ._budget import Budget
from ._channels import Channels
from ._entries import EntryBlock
from ._feedback import Feedback
from ._prox import Prox
from ._saved import fit_state
from ._settings import Group, has_size
from ._slices import Membership, SliceBlock
from ._spectra import RankBlock
from ._update import Rule, State, working_dtype

WARMUP_STEPS = 200
"""At full weight from the start, a penalty can empty a network before it has learnt anything."""

DefaultProxStep = Callable[[Group, Prox], float]


class Plan:
    """How the parameters of a group are stepped, for as long as `refresh` succeeds."""

    def __init__(
        self,
        group: Group,
        states: dict[Tensor, State],
        channels: Channels | None,
        default_prox_step: DefaultProxStep,
    ):
        _settings.check_params(group)
        self.group, self.states, self.channels = group, states, channels
        self.default_prox_step = default_prox_step
        budget = Budget.of(group, channels)
        self.feedback = Feedback(group, budget) if budget else None
        self.proxes = self._proxes()
        self.layout = self._layout()
        self.free: list[Tensor] = []
        """Parameters with no penalty, which are their own z."""
        self.idle: list[Tensor] = []
        """Parameters that have had no gradient yet."""
        self.blocks: list[tuple[bool, Block]] = []
        """Each with whether it has the prox of matrices, rather than that of vectors."""

        sized, alike = set(budget.matrices if budget else ()), defaultdict(list)
        for p in sorted(filter(Tensor.numel, group["params"]), key=Tensor.size):
            if p.grad is None and not states.get(p) and p not in sized:
                self.idle.append(p)
                continue
            states[p].update(fit_state(states[p], p))
            matrix = p in sized if has_size(group) else p.ndim >= 2
            plain = p.dtype == working_dtype(p) and p.is_contiguous()
            if self.proxes[matrix].kind is None and plain:
                self.free.append(p)
                states[p].pop("z", None)
            else:
                alike[p.device, p.dtype, matrix or self.proxes[0] == self.proxes[1]].append(p)
        for (_, _, matrix), params in alike.items():
            tied = channels.membership if channels and sized and matrix else None
            block = _block(params, [states[p] for p in params], self.proxes[matrix], tied)
            if feedback := self._steering(matrix, block):
                feedback.attach(block)
            self.blocks.append((matrix, block))

    def refresh(self, group: Group, states: dict[Tensor, State]) -> bool:
        """Takes up the group's present settings, unless that needs a new plan."""
        self.proxes = self._proxes()
        return (
            group is self.group
            and states is self.states
            and self.layout == self._layout()
            and all(p.grad is None for p in self.idle)
            and all(block.is_current(self.states, self.proxes[i]) for i, block in self.blocks)
        )

    def step(self, rule: Rule) -> None:
        for matrix, block in self.blocks:
            # A size must also shrink the matrices that the loss does not reach.
            reached = any(p.grad is not None for p in block.params)
            feedback = self._steering(matrix, block) if reached else None
            block.step(self.proxes[matrix], rule, self.group["steps"], feedback is not None)
            if feedback:
                feedback.steer(block)
        if free := [p for p in self.free if p.grad is not None]:
            if rule.decay:
                torch._foreach_mul_(free, 1 - rule.decay)
            directions = [rule.gradient(p).contiguous() for p in free]
            rule.advance(free, directions, [self.states[p] for p in free])

    def _steering(self, matrix: bool, block: Block) -> Feedback | None:
        return self.feedback if matrix and not block.prox.frozen else None

    def _layout(self) -> list[Any]:
        tensors = [
            (id(p), p.shape, p.dtype, p.device, p.is_contiguous(), p.requires_grad)
            for p in self.group["params"]
        ]
        return [tensors, _settings.goal(self.group), [prox.kind for prox in self.proxes]]

    def _proxes(self) -> tuple[Prox, Prox]:
        """The prox for vectors, which have no groups, rank or size, and that for matrices."""
        group, warmup = self.group, self.group["warmup_steps"]
        if warmup is None:
            warmup = 0 if group["prox_step"] else WARMUP_STEPS
        ramp = min(1, group["steps"] / warmup) if warmup else 1
        l1, sliced, nuclear = (ramp * float(group[name]) for name in ("l1", "group", "nuclear"))
        vector = Prox(1.0, l1, 0.0, group["group_dim"], 0.0, *_settings.bounds(group))
        matrix = vector._replace(group=sliced, nuclear=nuclear)
        feedback = group["feedback"] if has_size(group) else None
        if feedback or (group["freeze_zeros"] and not matrix.threshold):
            term = _settings.STRUCTURES["slices" if self.channels else group["structure"]]
            weight: dict[str, Any] = {term: feedback["weight"] if feedback else 1.0}
            matrix = matrix._replace(**weight)

        def complete(prox: Prox) -> Prox:
            if prox.threshold and (group["freeze_zeros"] or (feedback and feedback["fixed"])):
                return prox._replace(l1=0.0, group=0.0, nuclear=0.0, frozen=prox.kind)
            # A learning rate that has only been 0 gives no default, and needs none.
            step = group["prox_step"] or self.default_prox_step(group, prox) or 1.0
            return prox._replace(step=float(step))

        return complete(vector), complete(matrix)


def _block(params: list[Tensor], states: list[State], prox: Prox, tied: Membership | None) -> Block:
    if "prox" in states[0]:
        # Starting from the saved prox gives a resumed run the same bits as an unbroken one.
        saved = Prox(*states[0]["prox"])._replace(group_dim=prox.group_dim)
        prox = prox if prox.growth(saved) is None else saved
    dims = [tied.slices[p][0] if tied else prox.group_dim for p in params]
    if prox.group:
        return SliceBlock(params, states, prox, dims, tied)
    return (RankBlock if prox.kind == "rank" else EntryBlock)(params, states, prox, dims)
