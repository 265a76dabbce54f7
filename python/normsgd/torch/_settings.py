"""What the settings of a param group mean, and what they may be."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any

from torch import Tensor

Group = dict[str, Any]

STRUCTURES = {"weights": "l1", "slices": "group", "rank": "nuclear"}
"""The penalty that leads to each structure."""


def has_size(group: Group) -> bool:
    return group["sparsity"] is not None or group["keep"] is not None


def goal(group: Group) -> list[Any]:
    return [group[name] for name in ("sparsity", "keep", "structure", "group_dim", "total_steps")]


def bounds(group: Group) -> tuple[float, float]:
    lower, upper = group["bounds"] or (None, None)
    return -math.inf if lower is None else float(lower), math.inf if upper is None else float(upper)


def needs_matrices(group: Group) -> bool:
    return bool(group["group"] or group["nuclear"] or has_size(group))


def check_penalty(group: Group) -> None:
    for name in ("lr", "weight_decay", "l1", "group", "nuclear"):
        if not 0 <= group[name] < math.inf:
            raise ValueError(f"{name} must be finite and at least 0, not {group[name]}")
    if group["prox_step"] is not None and not 0 < group["prox_step"] < math.inf:
        raise ValueError(f"prox_step must be finite and above 0, not {group['prox_step']}")
    _check_count(group, "warmup_steps", 0)
    lower, upper = bounds(group)
    if not (lower <= upper and lower < math.inf and upper > -math.inf):
        raise ValueError(f"no number lies between the bounds {lower} and {upper}")
    terms = [name for name in ("l1", "group", "nuclear", "bounds") if group[name]]
    if len(terms) > 1 and terms not in (["l1", "group"], ["l1", "bounds"]):
        raise ValueError(
            f"{' with '.join(terms)} has no exact prox; only l1 with group and l1 with bounds "
            "can share a param group"
        )
    if terms and has_size(group):
        raise ValueError(f"sparsity and keep choose the penalty themselves: leave out {terms[0]}")


def check_size(group: Group, channels: bool) -> None:
    if group["structure"] not in STRUCTURES:
        raise ValueError(
            f"structure must be 'weights', 'slices' or 'rank', not {group['structure']!r}"
        )
    if not has_size(group):
        return
    if group["sparsity"] is not None and group["keep"] is not None:
        raise ValueError("give sparsity or keep, not both")
    if group["sparsity"] is not None and not 0 <= group["sparsity"] < 1:
        raise ValueError(f"sparsity must be at least 0 and below 1, not {group['sparsity']}")
    if group["total_steps"] is None:
        raise ValueError("sparsity and keep need total_steps, the number of steps in the run")
    _check_count(group, "keep", 1)
    _check_count(group, "total_steps", 1)
    if channels and group["structure"] == "rank":
        raise ValueError("channels are slices, so the structure cannot be 'rank'")
    if group["freeze_zeros"] and not (group["feedback"] and group["feedback"]["fixed"]):
        raise ValueError("freeze_zeros keeps the size as it is: leave out sparsity and keep")


def check_params(group: Group) -> None:
    sliced = group["group"] or (has_size(group) and group["structure"] == "slices")
    for p in group["params"]:
        if p.is_complex():
            raise ValueError("complex parameters are not supported")
        if _is_sharded(p) or (needs_matrices(group) and hasattr(p, "_fsdp_flattened")):
            raise ValueError(
                "FSDP and tensor parallelism leave each process a piece of a matrix, which this "
                "optimizer cannot penalise: use DistributedDataParallel"
            )
        if sliced and p.ndim >= 2 and not -p.ndim <= group["group_dim"] < p.ndim:
            raise ValueError(f"a tensor of shape {tuple(p.shape)} has no dim {group['group_dim']}")


def _is_sharded(param: Tensor) -> bool:
    """Whether it is a DTensor, whose module takes long to import and is not in every build."""
    return hasattr(param, "device_mesh")


def _check_count(group: Group, name: str, least: int) -> None:
    value = group[name]
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}")
