"""What NormSGD and NormAdam share: settings, the order of a step, saved state and the report."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from ._block import Block, State, working_dtype
from ._prox import Prox

Group = dict[str, Any]


class Structure(NamedTuple):
    """The structure of one tensor."""

    kind: str
    """"nonzeros", "live groups", "rank" or "active bounds"."""
    size: int
    total: int
    """The most that `size` could be."""
    last_change: int
    """The last step, counting from 1, that changed the members; 0 if none has."""


class Plan(NamedTuple):
    """How the parameters of a group are stepped, for as long as `proxes` stay the same."""

    proxes: tuple[Prox, Prox]
    blocks: list[Block]
    free: list[Tensor]
    """Parameters with no penalty, which are their own z."""
    idle: list[Tensor]
    """Parameters that have had no gradient yet."""


class NormOptimizer(Optimizer):
    """Lets a first-order rule move z against g + (z − x)/λ, and sets x ← prox_{λφ}(z)."""

    def __init__(self, params: ParamsT, defaults: Group):
        self._plans: dict[int, Plan] = {}
        super().__init__(params, defaults)

    def _advance(
        self, group: Group, points: list[Tensor], directions: list[Tensor], states: list[State]
    ) -> None:
        """The rule's step, in place."""
        raise NotImplementedError

    def _stride(self, group: Group) -> float:
        """How far one step moves z along a steady direction."""
        raise NotImplementedError

    def _default_prox_step(self, group: Group, prox: Prox) -> float:
        """λ for a `prox` that has all its other fields."""
        raise NotImplementedError

    def _check(self, group: Group) -> None:
        """Refuses settings that make no sense. They may change between steps."""
        for name in ("lr", "weight_decay", "l1", "group", "nuclear"):
            if not 0 <= group[name] < math.inf:
                raise ValueError(f"{name} must be finite and at least 0, not {group[name]}")
        if group["prox_step"] is not None and not 0 < group["prox_step"] < math.inf:
            raise ValueError(f"prox_step must be finite and above 0, not {group['prox_step']}")
        lower, upper = _bounds(group)
        if not (lower <= upper and lower < math.inf and upper > -math.inf):
            raise ValueError(f"no number lies between the bounds {lower} and {upper}")
        terms = [name for name in ("l1", "group", "nuclear", "bounds") if group[name]]
        if len(terms) > 1 and terms not in (["l1", "group"], ["l1", "bounds"]):
            raise ValueError(
                f"{' with '.join(terms)} has no exact prox; only l1 with group and l1 with bounds "
                "can share a param group"
            )

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        group = self.param_groups.pop()
        self._check(group)
        _check_params(group)
        group.update(steps=0, peak_stride=self._stride(group))
        self.param_groups.append(group)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Takes one step, and returns the closure's loss if there is a closure."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        for group in self.param_groups:
            self._check(group)
        for index, group in enumerate(self.param_groups):
            group["steps"] += 1
            group["peak_stride"] = max(group["peak_stride"], self._stride(group))
            plan, advance = self._plan(index), partial(self._advance, group)
            for block in plan.blocks:
                grads = [None if p.grad is None else _gradient(p, group) for p in block.params]
                block.step(grads, advance, group["steps"])
            if free := [p for p in plan.free if p.grad is not None]:
                directions = [_gradient(p, group).contiguous() for p in free]
                advance(free, directions, [self.state[p] for p in free])
        return loss

    @torch.no_grad()
    def structure(self) -> dict[Tensor, Structure]:
        """The structure of each penalised parameter, as its latest step left it.

        Unlike a step, this waits for the device.
        """
        report = {}
        for param in (p for group in self.param_groups for p in group["params"]):
            state = self.state.get(param, {})
            if "z" in state and (prox := Prox(*state["prox"])).kind:
                _, pattern = prox(state["z"])
                size, changed = int(pattern.count_nonzero()), int(state["changed"].max())
                report[param] = Structure(prox.kind, size, pattern.numel(), changed)
        return report

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # The base class would round z to its parameter's dtype, so the states go round it. Doing
        # that in the innermost hooks lets the user's own hooks see them.
        saved: dict[str, Any] = {}

        def take(_: Optimizer, state_dict: dict[str, Any]) -> dict[str, Any]:
            needed = self.param_groups[0].keys() & self.defaults.keys()
            if any(needed - group.keys() for group in state_dict["param_groups"]):
                raise ValueError(f"this is not a state of {type(self).__name__}")
            saved.update(state_dict)
            return {**state_dict, "state": {}}

        def restore(_: Optimizer) -> None:
            for group, saved_group in zip(self.param_groups, saved["param_groups"], strict=True):
                for param, key in zip(group["params"], saved_group["params"], strict=True):
                    for name, value in saved["state"].get(key, {}).items():
                        if isinstance(value, Tensor):
                            counts = name in ("step", "changed")
                            dtype = value.dtype if counts else working_dtype(param)
                            value = value.to(param.device, dtype, copy=True)
                        self.state[param][name] = value

        with (
            self.register_load_state_dict_pre_hook(take),
            self.register_load_state_dict_post_hook(restore, prepend=True),
        ):
            super().load_state_dict(state_dict)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._plans = {}

    def _proxes(self, group: Group) -> tuple[Prox, Prox]:
        """The prox for matrices, and that for vectors, which have neither groups nor a rank."""
        weights = float(group["l1"]), float(group["group"])
        matrix = Prox(1.0, *weights, group["group_dim"], float(group["nuclear"]), *_bounds(group))

        def with_step(prox: Prox) -> Prox:
            # A learning rate that has only been 0 gives no default, and needs none.
            step = group["prox_step"] or self._default_prox_step(group, prox) or 1.0
            return prox._replace(step=float(step))

        return with_step(matrix), with_step(matrix._replace(group=0.0, nuclear=0.0))

    def _plan(self, index: int) -> Plan:
        """The group's plan, made anew if its settings, weights or members have changed."""
        group, plan = self.param_groups[index], self._plans.get(index)
        proxes = self._proxes(group)
        if (
            plan is not None
            and plan.proxes == proxes
            and all(p.grad is None for p in plan.idle)
            and all(block.is_current(self.state) for block in plan.blocks)
        ):
            return plan
        plan = Plan(proxes, [], [], [])
        alike = defaultdict(list)
        for p in sorted(filter(Tensor.numel, group["params"]), key=Tensor.size):
            prox = proxes[p.ndim < 2]
            if p.grad is None and not self.state.get(p):
                plan.idle.append(p)
            elif prox.kind is None and p.dtype == working_dtype(p) and p.is_contiguous():
                plan.free.append(p)
                self.state[p].pop("z", None)
            else:
                alike[p.device, p.dtype, prox].append(p)
        for (_, _, prox), params in alike.items():
            plan.blocks.append(Block(params, [self.state[p] for p in params], prox))
        self._plans[index] = plan
        return plan


def _bounds(group: Group) -> tuple[float, float]:
    lower, upper = group["bounds"] or (None, None)
    return -math.inf if lower is None else float(lower), math.inf if upper is None else float(upper)


def _gradient(param: Tensor, group: Group) -> Tensor:
    assert param.grad is not None
    grad = param.grad.to_dense() if param.grad.is_sparse else param.grad
    return grad.add(param, alpha=group["weight_decay"]) if group["weight_decay"] else grad


def _check_params(group: Group) -> None:
    if any(p.is_complex() for p in group["params"]):
        raise ValueError("complex parameters are not supported")
    matrices = [p for p in group["params"] if p.ndim >= 2]
    if (group["group"] or group["nuclear"]) and group["params"] and not matrices:
        raise ValueError("group and nuclear need a tensor with at least two dimensions")
    for p in matrices:
        if group["group"] and not -p.ndim <= group["group_dim"] < p.ndim:
            raise ValueError(f"a tensor of shape {tuple(p.shape)} has no dim {group['group_dim']}")
