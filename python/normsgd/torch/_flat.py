"""Many tensors in one buffer, so that one kernel serves them all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

# Each tensor starts a row. That aligns it for vector loads, and lets one reduction over rows tell
# which tensors changed their structure.
ROW = 512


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

    def by_row(self, values: Sequence[float]) -> Tensor:
        """A column that broadcasts each tensor's value over its part of the buffer."""
        column = torch.tensor(values, dtype=self.whole.dtype, device="cpu")
        column = column.repeat_interleave(torch.tensor(self.rows, device="cpu"))
        return column.to(self.whole.device, non_blocking=True)[:, None]
