"""The two rules that move z, and the default λ of each."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.optimizer import ParamsT

from ._channels import Channels
from ._optimizer import NormOptimizer
from ._prox import Prox
from ._settings import Group
from ._update import Moments, Rule, State

Bounds = tuple[float | None, float | None]

SGD_MEMORY = 100
"""The number of gradients over which z averages where x is 0."""

ADAM_THRESHOLD = 3
"""The threshold λν, in steps of Adam."""

BOUND_GRADIENT = 1e-2
"""Bounds have no weight ν, so this size of gradient stands in for one."""


class NormSGD(NormOptimizer):
    """Norm-SGD: z ← z − lr (g + (z − x)/λ), then x ← prox_{λφ}(z).

    It trains to a size (`sparsity` or `keep`), or minimises the loss plus a penalty φ that you
    leave out of the loss. The parameters hold x, with exact zeros. Every setting but `channels`
    can differ between param groups and change between steps.

    Args:
        params: Tensors or param groups.
        lr: The step size.
        momentum: As in `torch.optim.SGD`. It averages the whole of g + (z − x)/λ.
        sparsity: The share of the matrices' members that end at 0, over the whole param group.
            With `channels`, the share of the model's parameters that `shrink` will remove.
        keep: The number that are left, in place of `sparsity`.
        total_steps: The length of the run, which a size needs.
        structure: The members: single "weights", "slices" along `group_dim`, or singular values
            ("rank").
        channels: Makes the members these channels.
        freeze_zeros: Holds the zeros of the matrices, or their ranks, and drops the penalty.
        weight_decay: Adds weight_decay ‖x‖²/2 to the loss.
        decoupled_weight_decay: Takes lr weight_decay x off the weights instead, as AdamW does.
        l1: The weight of ‖x‖₁.
        group: The weight of Σ √|g| ‖x_g‖₂ over the slices g along `group_dim`. Vectors, such as
            biases, are left out.
        group_dim: 0 for a layer's output neurons or channels, 1 for its inputs.
        nuclear: The weight of the sum of the singular values of `x.flatten(1)`. Vectors are left
            out.
        bounds: (lower, upper) for every entry. Either may be None.
        warmup_steps: The steps over which `l1`, `group` and `nuclear` rise from 0. The default is
            200, or 0 if `prox_step` is given.
        prox_step: λ. The default is 100 lr/(1 − momentum), at its highest so far.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,
        sparsity: float | None = None,
        keep: int | None = None,
        total_steps: int | None = None,
        structure: str = "weights",
        channels: Channels | None = None,
        freeze_zeros: bool = False,
        weight_decay: float | None = None,
        decoupled_weight_decay: bool = False,
        l1: float = 0.0,
        group: float = 0.0,
        group_dim: int = 0,
        nuclear: float = 0.0,
        bounds: Bounds | None = None,
        warmup_steps: int | None = None,
        prox_step: float | None = None,
    ):
        super().__init__(params, _defaults(locals()), channels)

    def _rule(self, group: Group, l2: float, decay: float) -> Rule:
        def moments(point: Tensor, state: State) -> Moments:
            velocity = _buffer("momentum_buffer", point, state) if group["momentum"] else None
            return velocity, None, None

        lr, advance = float(group["lr"]), partial(self._advance, group)
        return Rule(lr, l2, decay, group["momentum"], None, advance, moments)

    def _advance(
        self, group: Group, points: list[Tensor], directions: list[Tensor], states: list[State]
    ) -> None:
        if group["momentum"]:
            velocities = _buffers("momentum_buffer", points, states)
            torch._foreach_mul_(velocities, group["momentum"])
            torch._foreach_add_(velocities, directions)
            directions = velocities
        torch._foreach_add_(points, directions, alpha=-float(group["lr"]))
        _flush(group, points + (directions if group["momentum"] else []))

    def _stride(self, group: Group) -> float:
        return float(group["lr"] / (1 - group["momentum"]))

    @staticmethod
    def _default_prox_step(group: Group, prox: Prox) -> float:
        return float(SGD_MEMORY * group["peak_stride"])

    def _check(self, group: Group) -> None:
        super()._check(group)
        lr, momentum, prox_step = group["lr"], group["momentum"], group["prox_step"]
        if not 0 <= momentum < 1:
            raise ValueError(f"momentum must be at least 0 and below 1, not {momentum}")
        if prox_step is not None and prox_step <= (least := lr / (2 * (1 + momentum))):
            raise ValueError(f"z diverges at lr {lr:g} unless prox_step is above {least:g}")


class NormAdam(NormOptimizer):
    """Adam moves z against g + (z − x)/λ, then x ← prox_{λφ}(z).

    Its fixed points are the stationary points of the loss plus φ, as with `NormSGD`, which
    describes the sizes and the penalties.

    Args:
        lr, betas, eps, decoupled_weight_decay: As in `torch.optim.Adam`.
        weight_decay: As there. The default is 0, or a decoupled 0.1 where there is a size.
        prox_step: λ. The default makes the threshold λν three times the highest lr so far, where ν
            is the penalty's weight.
    """

    SIZED_DECAY = 0.1

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        *,
        sparsity: float | None = None,
        keep: int | None = None,
        total_steps: int | None = None,
        structure: str = "weights",
        channels: Channels | None = None,
        freeze_zeros: bool = False,
        weight_decay: float | None = None,
        decoupled_weight_decay: bool = False,
        l1: float = 0.0,
        group: float = 0.0,
        group_dim: int = 0,
        nuclear: float = 0.0,
        bounds: Bounds | None = None,
        warmup_steps: int | None = None,
        prox_step: float | None = None,
    ):
        super().__init__(params, _defaults(locals()), channels)

    def _rule(self, group: Group, l2: float, decay: float) -> Rule:
        def moments(point: Tensor, state: State) -> Moments:
            first = _buffer("exp_avg", point, state)
            return first, _buffer("exp_avg_sq", point, state), _count(point, state)

        lr, (beta1, beta2) = float(group["lr"]), group["betas"]
        advance = partial(self._advance, group)
        return Rule(lr, l2, decay, beta1, (beta2, group["eps"]), advance, moments)

    def _advance(
        self, group: Group, points: list[Tensor], directions: list[Tensor], states: list[State]
    ) -> None:
        adam(
            points,
            directions,
            _buffers("exp_avg", points, states),
            _buffers("exp_avg_sq", points, states),
            [],
            list(map(_count, points, states)),
            fused=True,
            lr=float(group["lr"]),
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            eps=group["eps"],
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )
        _flush(group, points + _buffers("exp_avg", points, states))

    def _stride(self, group: Group) -> float:
        return float(group["lr"])

    @staticmethod
    def _default_prox_step(group: Group, prox: Prox) -> float:
        # Adam moves each entry by about lr whatever the gradient's size, so zeros hold only if
        # the threshold is several such steps wide.
        weight = prox.l1 + prox.group
        if prox.nuclear:
            # Entries of size ε give singular values of about ε √(the longer side).
            sides = (max(len(p), p.shape[1:].numel()) for p in group["params"] if p.ndim >= 2)
            weight = prox.nuclear / math.sqrt(max(sides, default=1))
        return float(ADAM_THRESHOLD * group["peak_stride"] / (weight or BOUND_GRADIENT))

    def _check(self, group: Group) -> None:
        super()._check(group)
        if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
            raise ValueError(f"betas must be two numbers from 0 to below 1, not {group['betas']}")
        if not 0 < group["eps"] < math.inf:
            raise ValueError(f"eps must be finite and above 0, not {group['eps']}")


def _defaults(arguments: dict[str, Any]) -> Group:
    """The arguments of a constructor that are settings of each param group."""
    others = "self", "params", "channels", "__class__"
    return {name: value for name, value in arguments.items() if name not in others}


def _buffer(name: str, point: Tensor, state: State) -> Tensor:
    """The state's tensor of that name, which starts at 0."""
    if name not in state:
        state[name] = torch.zeros_like(point)
    return state[name]


def _buffers(name: str, points: list[Tensor], states: list[State]) -> list[Tensor]:
    return list(map(partial(_buffer, name), points, states))


def _count(point: Tensor, state: State) -> Tensor:
    if "step" not in state:
        state["step"] = point.new_zeros((), dtype=torch.float32)
    return state["step"]


def _flush(group: Group, tensors: list[Tensor]) -> None:
    """Now and then, zeroes the entries whose squares would underflow.

    Around a dead neuron, z and the momentum decay geometrically. Left alone they become denormal
    numbers, which slow a CPU down many times.
    """
    if group["steps"] % 32 == 0:
        for tensor in filter(lambda tensor: tensor.is_cpu, tensors):
            tensor.masked_fill_(tensor.abs() < math.sqrt(torch.finfo(tensor.dtype).tiny), 0)
