"""Saved states: their format, and how they are fitted to the parameters as those are now."""

from __future__ import annotations

import torch
from torch import Tensor

from ._prox import Prox
from ._settings import Group
from ._update import State, working_dtype

FORMAT = 2
"""The version of saved states. The first had no number."""

NEW_IN_FORMAT_2 = dict(
    decoupled_weight_decay=False,
    warmup_steps=0,
    sparsity=None,
    keep=None,
    structure="weights",
    total_steps=None,
    freeze_zeros=False,
)

COUNTERS = ("step", "changed")


def migrate(group: Group) -> Group:
    """A saved param group in the present format."""
    version = group.get("format", 1)
    if version > FORMAT:
        raise ValueError(f"this state has format {version}, which needs a newer normsgd")
    if version == FORMAT:
        return group
    return {**group, **NEW_IN_FORMAT_2, "feedback": None, "format": FORMAT}


def fit_state(state: State, param: Tensor, copy: bool = False) -> State:
    """A state whose tensors suit the parameter's device and dtype."""

    def fit(name: str, value: Tensor) -> Tensor:
        dtype = value.dtype if name in COUNTERS else working_dtype(param)
        return value.to(param.device, dtype, copy=copy).contiguous()

    return {k: fit(k, v) if isinstance(v, Tensor) else v for k, v in state.items()}


def find_z(param: Tensor, state: State, prox: Prox, rms: Tensor | None = None) -> Tensor:
    """A z whose prox is the parameter, keeping the saved z wherever it still fits.

    Where a group spans several tensors, `rms` is that of each slice's group in the parameters.
    """
    weights = param.to(working_dtype(param))
    if "z" not in state:
        return prox.lift(weights, rms)
    z, before = state["z"], Prox(*state["prox"])
    x = before(z, state.get("rms"))
    kept = x.to(param.dtype) == param
    if before.group or before.nuclear:
        # Sums round otherwise in a stack, on another device, on more threads or in another dtype.
        slack = 64 * torch.finfo(torch.float32).eps * z.abs().max()
        slack = slack + torch.finfo(param.dtype).eps / 2 * x.abs()
        kept = (kept | ((x - weights).abs() <= slack)).all()
    fresh = prox.lift(torch.where(kept, x, weights), rms)
    growth = prox.growth(before)
    if growth is None:
        return fresh
    return torch.where(kept, z if prox == before else x + before.excess(z, x, growth), fresh)
