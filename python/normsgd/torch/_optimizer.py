"""What NormSGD and NormAdam share: the order of a step, saved state and the report."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from . import _saved, _settings
from ._budget import Budget
from ._channels import Channels
from ._plan import Plan
from ._prox import Prox, slice_rms, svd
from ._settings import Group, has_size
from ._update import Rule, State


class Structure(NamedTuple):
    """The structure of one tensor."""

    kind: str
    """"nonzeros", "live groups", "rank" or "active bounds"."""
    size: int
    total: int
    """The most that `size` could be."""
    last_change: int
    """The last step, counting from 1, that changed the members; 0 if none has."""


class NormOptimizer(Optimizer):
    """Lets a first-order rule move z against g + (z − x)/λ, and sets x ← prox_{λφ}(z)."""

    SIZED_DECAY = 0.0
    """The decoupled weight decay of a group that has a size and no `weight_decay`."""

    def __init__(self, params: ParamsT, defaults: Group, channels: Channels | None):
        self._plans: dict[int, Plan] = {}
        self._channels = channels
        super().__init__(params, defaults)
        wanting = [g for g in self.param_groups if _settings.needs_matrices(g) and g["params"]]
        if wanting and not any(p.ndim >= 2 for g in wanting for p in g["params"]):
            raise ValueError(
                "group, nuclear, sparsity and keep need a tensor with at least two dimensions"
            )
        if channels and not any(Budget.of(g, channels) for g in wanting):
            raise ValueError("channels needs sparsity or keep, on the parameters of its own model")

    def _rule(self, group: Group, l2: float, decay: float) -> Rule:
        raise NotImplementedError

    def _stride(self, group: Group) -> float:
        """How far one step moves z along a steady direction."""
        raise NotImplementedError

    @staticmethod
    def _default_prox_step(group: Group, prox: Prox) -> float:
        """λ for a `prox` that has all its other fields."""
        raise NotImplementedError

    def _check(self, group: Group) -> None:
        """Refuses settings that make no sense. They may change between steps."""
        _settings.check_penalty(group)
        _settings.check_size(group, self._channels is not None)

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        group = self.param_groups.pop()
        group.update(steps=0, feedback=None, format=_saved.FORMAT)
        if group["weight_decay"] is None:
            group["weight_decay"] = self.SIZED_DECAY if has_size(group) else 0.0
            group["decoupled_weight_decay"] |= bool(group["weight_decay"])
        self._check(group)
        _settings.check_params(group)
        Budget.of(group, self._channels)  # Refuses a size that cannot be met.
        group["peak_stride"] = self._stride(group)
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
            plan = self._plans.get(index)
            if not (plan and plan.refresh(group, self.state)):
                plan = Plan(group, self.state, self._channels, self._default_prox_step)
                self._plans[index] = plan
            decay = float(group["weight_decay"])
            if group["decoupled_weight_decay"]:
                plan.step(self._rule(group, 0.0, decay * float(group["lr"])))
            else:
                plan.step(self._rule(group, decay, 0.0))
        return loss

    @torch.no_grad()
    def structure(self) -> dict[Tensor, Structure]:
        """The structure of each penalised parameter, as its latest step left it.

        Unlike most steps, this waits for the device.
        """
        report = {}
        for param in (p for group in self.param_groups for p in group["params"]):
            state = self.state.get(param, {})
            if "z" in state and (prox := Prox(*state["prox"])).kind:
                pattern = _pattern(prox, state)
                size, changed = int(pattern.count_nonzero()), int(state["changed"].max())
                report[param] = Structure(prox.kind, size, pattern.numel(), changed)
        return report

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # The base class would round z to its parameter's dtype, so the states go round it. Doing
        # that in the innermost hooks lets the user's own hooks see them.
        saved: dict[str, Any] = {}

        def take(_: Optimizer, state_dict: dict[str, Any]) -> dict[str, Any]:
            groups = [_saved.migrate(group) for group in state_dict["param_groups"]]
            needed = self.param_groups[0].keys() & self.defaults.keys()
            if any(needed - group.keys() for group in groups):
                raise ValueError(f"this is not a state of {type(self).__name__}")
            saved.update(state_dict)
            return {**state_dict, "state": {}, "param_groups": groups}

        def restore(_: Optimizer) -> None:
            for group, saved_group in zip(self.param_groups, saved["param_groups"], strict=True):
                for param, key in zip(group["params"], saved_group["params"], strict=True):
                    if key in saved["state"]:
                        state = saved["state"][key]
                        self.state[param] = _saved.fit_state(state, param, copy=True)

        with (
            self.register_load_state_dict_pre_hook(take),
            self.register_load_state_dict_post_hook(restore, prepend=True),
        ):
            super().load_state_dict(state_dict)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_channels": self._channels}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._plans, self._channels = {}, getattr(self, "_channels", None)
        for name, value in _saved.NEW_IN_FORMAT_2.items():
            self.defaults.setdefault(name, value)
        for group in self.param_groups:
            group.update(_saved.migrate(group))


def _pattern(prox: Prox, state: State) -> Tensor:
    """A tensor with an entry for each possible member, which is 0 unless it is one."""
    if prox.kind == "rank":
        s = svd(state["z"])[1]
        return torch.arange(len(s)) < state["rank"] if prox.frozen else s > prox.threshold
    x = prox(state["z"], state.get("rms"))
    if prox.kind == "live groups":
        return slice_rms(x, prox.group_dim)
    return x if prox.kind == "nonzeros" else (x == prox.lower) | (x == prox.upper)
