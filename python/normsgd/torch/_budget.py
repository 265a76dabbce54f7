"""The size that the matrices of a param group share, and the cuts that meet it exactly."""

from __future__ import annotations

import math
from bisect import bisect_right

import torch
from torch import Tensor, nn

from ._block import Block
from ._channels import Channels
from ._settings import Group, has_size
from ._slices import SliceBlock

FLOOR = 0.1
"""Each layer keeps this much of an equal share of the members."""

POWER = 0.5
"""The penalty on a channel grows as this power of the parameters that it takes."""


class Budget:
    """A `target` for the `size` of some layers, which have `widths` members in all."""

    def __init__(self, group: Group, matrices: list[Tensor], channels: Channels | None):
        self.matrices, self.channels = matrices, channels
        self.widths = channels.widths if channels else [_members(p, group) for p in matrices]
        whole, least = self.size(self.widths), self.size([1] * len(self.widths))
        if group["keep"] is not None:
            self.target = min(group["keep"], whole)
        else:
            # Without the margin, 1 − 0.9 of 100 would be 9.
            self.target = math.floor((1 - group["sparsity"]) * whole * (1 + 1e-12))
        if self.target < least:
            unit = "parameters" if channels else "members"
            raise ValueError(
                f"that size leaves {self.target:,} of {whole:,} {unit}, and it takes {least:,} to "
                "keep every layer alive" + (": see `channels.whole`" if channels else "")
            )
        equal = sum(self.widths) * self.target / whole / len(self.widths)
        self.floors = [max(1, int(FLOOR * min(equal, width))) for width in self.widths]
        if self.size(self.floors) > self.target:
            self.floors = [1] * len(self.widths)

    @staticmethod
    def of(group: Group, channels: Channels | None) -> Budget | None:
        """The group's budget, if it has a size and any matrices for it."""
        if not has_size(group):
            return None
        # This is the order of their block.
        params = sorted(filter(Tensor.numel, group["params"]), key=Tensor.size)
        if channels:
            matrices = [p for p in params if p in channels.membership.slices]
            if 0 < len(matrices) < len(channels.membership.slices):
                raise ValueError("with channels, the model's matrices must be in one param group")
        else:
            trained = (p for p in params if p.requires_grad or not isinstance(p, nn.Parameter))
            matrices = [p for p in trained if p.ndim >= 2]
        if len({(p.device, p.dtype) for p in matrices}) > 1:
            raise ValueError("matrices share a size only within one device and dtype")
        return Budget(group, matrices, channels) if matrices else None

    def size(self, live: list[int]) -> int:
        """What counts against the budget, given the number of live members in each layer."""
        return self.channels.count(live) if self.channels else sum(live)

    def prices(self, block: Block, sizes: list[int]) -> list[float]:
        """Up to 1 for each layer, by how much of the budget each weight of a member takes."""
        if not isinstance(block, SliceBlock):
            return [1.0] * len(sizes)
        savings = self.channels.savings(sizes) if self.channels else [1.0] * len(sizes)
        prices = [s / n for s, n in zip(savings, block.entries_per_member(), strict=True)]
        return [(max(price, 1e-12) / max(*prices, 1e-12)) ** POWER for price in prices]

    def cut(
        self, block: Block, size: int, scales: list[float], fill: bool, count: int
    ) -> list[int]:
        """Keeps each layer's floor and the largest other members that fit in `size`.

        Members are measured in their layer's scale, and channels against the parameters that they
        take. With `fill`, those that are nearest to the threshold come alive if there is room.
        Returns the number that are left in each layer.
        """
        threshold, norms = block.prox.threshold, block.norms()
        scores = [(own - threshold).div_(scale) for own, scale in zip(norms, scales, strict=True)]
        if self.channels:
            savings = self.channels.savings([max(1, int((own > 0).sum())) for own in scores])
            scores = [_lamp(own) / max(s, 1) for own, s in zip(scores, savings, strict=True)]
        for own, floor in zip(scores, self.floors, strict=True):
            own[own.topk(floor, sorted=False).indices] = math.inf
        score = torch.cat(scores)
        chosen = torch.zeros_like(score, dtype=torch.bool)
        chosen[self._best(score, max(size, self.size(self.floors)))] = True
        if not fill:
            chosen &= ~(score <= 0)
        masks = chosen.split(self.widths)
        # What comes alive must be small beside its layer, and yet not round to 0.
        least = [threshold + scale / 100 for scale in scales]
        layers = zip(masks, norms, least, strict=True)
        new = [
            torch.where(mask, own.clamp(min=low), torch.where(own > threshold, 0, own))
            for mask, own, low in layers
        ]
        block.set_norms(new, count)
        return list(torch.stack([mask.sum() for mask in masks]).tolist())

    def _best(self, score: Tensor, size: int) -> Tensor:
        """The members with the highest scores, as many as fit in `size`."""
        if not self.channels:
            return score.topk(size, sorted=False).indices
        order = score.argsort(descending=True, stable=True).cpu()
        layer = torch.repeat_interleave(torch.tensor(self.widths, device="cpu"))[order]

        def size_of(count: int) -> int:
            return self.size(layer[:count].bincount(minlength=len(self.widths)).tolist())

        taken = 0
        while True:
            taken = bisect_right(range(1, len(order) + 1), size, lo=taken, key=size_of)
            if taken == len(order):
                return order
            # This layer's next member does not fit, but a cheaper one of another layer may.
            left = layer != layer[taken]
            left[:taken] = True
            order, layer = order[left], layer[left]


def _lamp(sizes: Tensor) -> Tensor:
    """Each positive size's share of the squares of those at least as large: its LAMP score.

    It rises as a layer gets narrow, so a deep cut makes no bottleneck.
    """
    squares, order = sizes.clamp(min=0).square_().sort(descending=True, stable=True)
    shares = torch.empty_like(sizes).scatter_(0, order, squares / squares.cumsum(0))
    return torch.where(sizes > 0, shares, sizes)


def _members(param: Tensor, group: Group) -> int:
    """The most members that a matrix can have."""
    if group["structure"] == "slices":
        return int(param.shape[group["group_dim"]])
    return int(min(param.flatten(1).shape) if group["structure"] == "rank" else param.numel())
