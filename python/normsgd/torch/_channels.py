"""What can be removed from a network, and the smaller network without it."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from ._cutting import dead_members, fault, shrunk
from ._graph import find_ties
from ._slices import Membership
from ._tie import Tie


class Channels:
    """The neurons, channels and attention heads of a model that can be removed exactly.

    A channel goes once every layer that reads it has only zeros for it, whatever it still emits.
    Give this to an optimizer as `channels`, with `sparsity`; train; then call `shrink`.

    Args:
        model: It is not changed.
        example_input: A small batch: a tensor, a tuple of arguments or a dict of keywords.
        ignore: Modules whose output channels must all stay.
        inputs: Whether a `Linear` that reads the model's input may drop some of its features.

    Attributes:
        whole: For the channels that are left whole, the layer that writes them and the reason.
    """

    def __init__(
        self,
        model: nn.Module,
        example_input: Any,
        *,
        ignore: Iterable[nn.Module] = (),
        inputs: bool = True,
    ):
        self.model, self._example = model, example_input
        self.whole: dict[str, str] = {}
        probe, generator = self._probe(), torch.Generator().manual_seed(0)
        _perturb(probe, generator)
        spared = {part for module in ignore for part in module.modules()}
        names = {name for name, module in model.named_modules() if module in spared}
        candidates: list[Tie] = []
        for tie in find_ties(probe, self._run, inputs):
            if not isinstance(tie, Tie):
                self.whole[tie[0]] = tie[1]
            elif why := self._objection(tie, names, candidates):
                self.whole[tie.name] = why
            elif tie.width > 1:
                candidates.append(tie)
        self._ties = self._exact(probe, candidates, generator)
        self.widths = [tie.width for tie in self._ties]
        self.membership = self._membership()
        self._numels, self._shares = self._costs()

    def live(self) -> dict[str, tuple[int, int]]:
        """How many members of each set some layer still reads, and how many there are."""
        return {t.name: (int((~dead_members(self.model, t)).sum()), t.width) for t in self._ties}

    def shrink(self) -> nn.Module:
        """A copy of the model without the channels that nothing reads. Its outputs are the same."""
        if why := fault(self._probe(), self._ties, self._run):
            raise RuntimeError(f"these channels cannot be cut exactly: {why}")
        return shrunk(self.model, self._ties)

    def count(self, live: list[int]) -> int:
        """The parameters of the shrunk model, if each set had this many members."""
        left = 1 - self._shares @ np.subtract(self.widths, live)
        return round(self._numels @ (left[0] * left[1]))

    def savings(self, live: list[int]) -> list[float]:
        """The parameters that go with one more member of each set."""
        left = 1 - self._shares @ np.subtract(self.widths, live)
        by_rows = (self._numels * left[1]) @ self._shares[0]
        return list((by_rows + (self._numels * left[0]) @ self._shares[1]).tolist())

    def __repr__(self) -> str:
        lines = [f"{name}: {live} of {width}" for name, (live, width) in self.live().items()]
        lines += [f"{name}: left whole, since {why}" for name, why in self.whole.items()]
        return "\n  ".join(["Channels(", *lines]) + "\n)"

    def _probe(self) -> nn.Module:
        """A copy to experiment on, which gives the same outputs at each call."""
        probe = copy.deepcopy(self.model).eval().float()
        for param in probe.parameters():
            param.requires_grad_(param.is_floating_point())
        return probe

    def _run(self, probe: nn.Module) -> list[Tensor]:
        device = next(probe.parameters()).device

        def convert(x: Tensor) -> Tensor:
            return x.detach().to(
                device, torch.float32 if x.is_floating_point() else None, copy=True
            )

        example = self._example
        if hasattr(example, "keys"):
            outputs = probe(**tree_map_only(Tensor, convert, dict(example)))
        else:
            arguments = example if isinstance(example, tuple | list) else (example,)
            outputs = probe(*tree_map_only(Tensor, convert, arguments))
        return [out for out in tree_leaves(outputs) if isinstance(out, Tensor)]

    def _objection(self, tie: Tie, ignored: set[str], earlier: list[Tie]) -> str | None:
        for cut in tie.cuts:
            if cut.name in ignored and not cut.reads:
                return f"{cut.name} is ignored"
            if cut.reads and not self.model.get_submodule(cut.name).weight.requires_grad:
                return f"{cut.name} reads them and is not trained"
            for other in earlier:
                for rival in (c for c in other.cuts if (c.name, c.reads) == (cut.name, cut.reads)):
                    if torch.isin(cut.indices, rival.indices).any():
                        return f"they overlap those of {other.name}"
        return None

    @torch.no_grad()
    def _exact(self, probe: nn.Module, ties: list[Tie], generator: torch.Generator) -> list[Tie]:
        """The ties that pass a trial cut.

        The graph takes any operation that it does not know, such as a softmax over channels or a
        reshape to a fixed size, to act on each channel alone.
        """
        if not ties:
            return []
        trial = copy.deepcopy(probe)
        for tie in ties:
            share = 0.2 + 0.4 * float(torch.rand((), generator=generator, device="cpu"))
            order = torch.randperm(tie.width, generator=generator, device="cpu")
            for cut in tie.readers:
                ((name, dim),) = cut.dims.items()
                weight, dead = trial.get_parameter(name), order[: max(1, int(share * tie.width))]
                weight.index_fill_(dim, cut.indices[dead].flatten().to(weight.device), 0)
        why = fault(trial, ties, self._run)
        del trial
        if why is None:
            return ties
        if len(ties) == 1:
            self.whole[ties[0].name] = why
            return []
        halves = ties[: len(ties) // 2], ties[len(ties) // 2 :]
        return [tie for half in halves for tie in self._exact(probe, half, generator)]

    def _membership(self) -> Membership:
        slices: dict[Tensor, tuple[int, Tensor]] = {}
        numbers = (
            torch.arange(sum(self.widths), device="cpu").split(self.widths) if self._ties else ()
        )
        for tie, members in zip(self._ties, numbers, strict=True):
            for cut in tie.readers:
                ((name, dim),) = cut.dims.items()
                param = self.model.get_parameter(name)
                none = torch.full((param.shape[dim],), sum(self.widths), device="cpu")
                slices.setdefault(param, (dim, none))[1][cut.indices] = members[:, None]
        return Membership(self.widths, slices)

    def _costs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each parameter's size, and the share of its rows and its columns that a member takes."""
        params = dict(self.model.named_parameters())
        place = {name: i for i, name in enumerate(params)}
        shares = np.zeros((2, len(params), len(self._ties)))
        for t, tie in enumerate(self._ties):
            for cut in tie.cuts:
                for name, dim in cut.dims.items():
                    share = cut.indices.shape[1] / params[name].shape[dim]
                    shares[int(cut.reads), place[name], t] += share
        return np.array([p.numel() for p in params.values()], dtype=float), shares


@torch.no_grad()
def _perturb(model: nn.Module, generator: torch.Generator) -> None:
    """Adds noise to every parameter, since zeros in a new or trained model would hide a bad cut."""
    for param in model.parameters():
        if param.is_floating_point() and param.numel():
            spread = float(param.std(correction=0)) or 1 / math.sqrt(param.shape[1:].numel())
            noise = torch.randn(param.shape, generator=generator, device="cpu")
            param.add_(noise.to(param.device), alpha=0.1 * spread)
