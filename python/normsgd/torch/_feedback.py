"""Training to a size: feedback on the weight ν of a log penalty."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch

from ._block import Block, LogPenalty
from ._budget import Budget
from ._settings import Group, goal
from ._update import dense_gradient, working_dtype


class Schedule(NamedTuple):
    arrival: float
    """The share of the run after which the size should be reached."""
    freeze: float
    """The share after which the structure is fixed."""
    most: float
    """The largest ν, in root mean squares of the gradient."""


WEIGHTS = Schedule(0.75, 0.9, 10.0)
"""Single weights gain from trading places for long."""

STRUCTURED = Schedule(0.45, 0.6, 0.3)
"""The loss of a slice takes long to repair. A larger ν shrinks a whole layer, while the next one
grows to make up for it, until noise decides which members live."""

GAIN = 0.06
"""How far the integral of ln ν moves at each check, for each unit of ln(size/wanted)."""

FIRST, LEAST = 1e-2, 1e-3
"""The first ν and the least, in root mean squares of the gradient."""

SLACK = 1.5
"""How far the size may lag behind its schedule before the smallest members are cut."""

CUTS = 100
"""The most times that a run ranks all its members, which costs many steps."""


class Feedback:
    """Moves ν so that the size follows a schedule down to its budget, and then fixes the members.

    What lasts is in the group's `feedback`, as plain numbers: the `goal`, the step and size at its
    `start`, the penalty's `weight` ν, the `integral` of the error, the gradient's `noise`, each
    layer's `shares` and `scales`, and whether the structure is `fixed`.
    """

    def __init__(self, group: Group, budget: Budget):
        """Starts afresh, from the weights as they are, if the goal or the layers are new."""
        self.group, self.budget = group, budget
        key = [*goal(group), list(budget.widths)]
        if group["feedback"] is None or group["feedback"]["goal"] != key:
            noise = self._noise() or 1e-8
            weight = FIRST * noise
            group["feedback"] = dict(
                goal=key, start=None, weight=weight, integral=weight, noise=noise, fixed=False
            )

    def attach(self, block: Block) -> None:
        """Gives the block its log penalty."""
        if self.group["feedback"]["start"] is None:
            threshold, norms = block.prox.threshold, block.norms()
            sizes = [int((own > threshold).sum()) for own in norms]
            scales = [(own - threshold).clamp_(min=0).square_().mean().sqrt() for own in norms]
            self._update(
                start=[self.group["steps"] - 1, max(self.budget.size(sizes), self.budget.target)],
                scales=[max(float(scale), threshold) for scale in scales],
                shares=self._shares(block, sizes),
            )
        shares, scales = (self.group["feedback"][name] for name in LogPenalty._fields)
        if block.prox.group and not self.budget.channels:
            # These slices are usually inputs. The log penalty keeps one of each correlated set, and
            # fills the budget with noise. The plain group lasso keeps the others.
            scales = [math.inf] * len(scales)
        block.set_log(LogPenalty(shares, scales))

    def steer(self, block: Block) -> None:
        """Follows a step. Now and then it counts the members, which waits for the device."""
        budget, count, feedback = self.budget, self.group["steps"], self.group["feedback"]
        first, initial = feedback["start"]
        step, steps = count - first, max(1, self.group["total_steps"] - first)
        arrival, freeze, most = WEIGHTS if block.prox.l1 else STRUCTURED
        if step >= freeze * steps:
            sizes = budget.cut(block, budget.target, feedback["scales"], True, count)
            if block.prox.nuclear:
                for state, rank in zip(block.states, sizes, strict=True):
                    state["rank"] = rank
            self._update(fixed=True)
            return
        interval = min(max(1, steps // 100), 10)
        if step % interval:
            return

        progress, sizes = step / steps, block.sizes()
        wanted = initial * (budget.target / initial) ** math.sqrt(min(progress / arrival, 1))
        size = budget.size(sizes)
        self._control(math.log(max(size, 1) / wanted), most)
        # The penalty moves a weight no faster than the learning rate allows, which in fine-tuning
        # is too slow to reach 0. Cuts then keep the size on its schedule.
        limit = wanted * SLACK ** min(1, (freeze - progress) / (freeze - arrival))
        may_cut = step // interval % math.ceil(steps / interval / CUTS) == 0
        if (size > limit and may_cut) or not all(sizes):
            sizes = budget.cut(block, min(size, int(limit)), feedback["scales"], False, count)
        self._update(shares=self._shares(block, sizes))
        self.attach(block)

    def _update(self, **changes: Any) -> None:
        # A new dict, because state dicts that were handed out share the old one.
        self.group["feedback"] = {**self.group["feedback"], **changes}

    def _control(self, error: float, most: float) -> None:
        """A proportional and integral controller of ln ν."""
        feedback = self.group["feedback"]
        noise = feedback["noise"]
        noise += 0.1 * ((self._noise() or noise) - noise)

        def limited(weight: float) -> float:
            return float(min(max(weight, LEAST * noise), most * noise))

        integral = limited(feedback["integral"] * math.exp(GAIN * error))
        weight = limited(integral * math.exp(error))
        self._update(noise=noise, integral=integral, weight=weight)

    def _noise(self) -> float | None:
        """The root mean square of the gradient on a member, unless it is 0 or overflowed."""
        matrices = self.budget.matrices
        grads = (dense_gradient(p).to(working_dtype(p)) for p in matrices)
        norm = torch.stack([torch.linalg.vector_norm(grad) for grad in grads]).norm()
        rank = self.group["structure"] == "rank"
        count = sum(self.budget.widths) if rank else sum(p.numel() for p in matrices)
        return float(norm) / math.sqrt(count) if 0 < norm < math.inf else None

    def _shares(self, block: Block, sizes: list[int]) -> list[float]:
        """The penalty fades in a layer that comes within twice its floor."""
        layers = zip(self.budget.prices(block, sizes), sizes, self.budget.floors, strict=True)
        return [price * min(max(size / floor - 1, 0), 1) for price, size, floor in layers]
