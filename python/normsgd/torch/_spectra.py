"""Singular values as members: the nuclear norm, and a rank that is held."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ._block import Block
from ._prox import rounding, svd
from ._saved import find_z


class RankBlock(Block):
    """Each of its tensors takes one SVD a step."""

    def norms(self) -> list[Tensor]:
        return [s for _, s, _ in self.spectra]

    def _pattern_shape(self, param: Tensor) -> Sequence[int]:
        return (min(param.flatten(1).shape),)

    def _load(self) -> None:
        if not self.prox.frozen:
            for state in self.states:
                state.pop("rank", None)
            return super()._load()
        for i, (param, state) in enumerate(zip(self.params, self.states, strict=True)):
            z = self.z.views[i].copy_(find_z(param, state, self.prox))
            if "rank" not in state:
                s = svd(z)[1]
                state["rank"] = int((s > rounding(z, s, param.dtype)).sum())
            self.pattern.views[i][: state["rank"]] = True
        self.x.whole.copy_(self.z.whole)

    def _apply_prox(self) -> None:
        self.spectra = [svd(z) for z in self.z.views]
        for i, (u, s, vh) in enumerate(self.spectra):
            s = (s - self.prox.threshold).clamp_(min=0)
            if self.prox.frozen:
                s[self.states[i]["rank"] :] = 0
            torch.mm(u * s, vh, out=self.x.views[i].flatten(1))
            self.pattern.views[i].copy_(s)
        if self.prox.frozen:
            self.z.whole.copy_(self.x.whole)

    def _weigh(self, excess: Tensor) -> Tensor:
        assert self.log
        layers = zip(self.spectra, self.x.views, *self.log, strict=True)
        for (u, s, vh), out, share, scale in layers:
            excess = s.clamp(max=self.prox.threshold)
            torch.mm(u * (share * excess / (1 + (s - excess) / scale)), vh, out=out.flatten(1))
        return self.x.whole

    def _scale_members(self, norms: list[Tensor]) -> None:
        for (u, _, vh), z, new in zip(self.spectra, self.z.views, norms, strict=True):
            torch.mm(u * new, vh, out=z.flatten(1))
