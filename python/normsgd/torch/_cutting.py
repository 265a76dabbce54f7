"""Removes members of ties from a copy of a model, and tests that the outputs stay the same."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx, nn

from ._tie import Cut, Tie

Run = Callable[[nn.Module], list[Tensor]]

TOLERANCE = 1e-3
"""The relative error that rounding may leave. A wrong cut leaves a hundred times as much."""


def dead_members(model: nn.Module, tie: Tie) -> Tensor:
    """Flags the members that no layer reads, but never all of them."""
    dead = torch.ones(tie.width, dtype=torch.bool, device="cpu")
    for cut in tie.readers:
        ((name, dim),) = cut.dims.items()
        read = model.get_parameter(name).detach().movedim(dim, 0).flatten(1).ne(0).any(dim=1)
        dead &= ~read.cpu()[cut.indices].any(dim=1)
    dead[0] &= ~dead.all()
    return dead


@torch.no_grad()
def shrunk(model: nn.Module, ties: list[Tie]) -> nn.Module:
    """A copy of the model without the members that no layer reads."""
    small = copy.deepcopy(model)
    for cut, indices in _removals(model, ties):
        if cut.name in cut.dims:
            owner, _, key = cut.name.rpartition(".")
            param, dim = small.get_parameter(cut.name), cut.dims[cut.name]
            left = nn.Parameter(param.index_select(dim, _others(param, dim, indices)))
            setattr(small.get_submodule(owner), key, left)
        else:
            cut.prune(small.get_submodule(cut.name), indices)
    for name, param in small.named_parameters():
        source = model.get_parameter(name)
        param.requires_grad_(source.requires_grad)
        if param.ndim == 4 and not source.is_contiguous():
            param.data = param.contiguous(memory_format=torch.channels_last)
    for tie in ties:
        live = ~dead_members(model, tie)
        for owner, key in tie.counters:
            module = small.get_submodule(owner)
            setattr(module, key, getattr(module, key) * int(live.sum()) // tie.width)
        if tie.is_input and not live.all():
            layer = small.get_submodule(tie.cuts[0].name)
            select = _selection(live.nonzero().flatten().to(layer.weight.device))
            owner, _, key = tie.cuts[0].name.rpartition(".")
            selecting = nn.Sequential(select, layer).train(layer.training)
            setattr(small.get_submodule(owner), key, selecting)
    return small


@torch.no_grad()
def fault(model: nn.Module, ties: list[Tie], run: Run) -> str | None:
    """What goes wrong when the unread members are removed from a model, if anything does.

    Each reader's inputs are compared too, since a deep network can damp an early error away.
    """
    readers = {cut.name: (cut, indices) for cut, indices in _removals(model, ties) if cut.reads}
    small = shrunk(model, ties)
    expected, wide = _record(model, list(readers), run)
    try:
        found, narrow = _record(small, list(readers), run)
    except Exception as error:  # The model's own code may raise anything.
        return f"the model fails without some of them ({str(error).splitlines()[0]})"
    for name, (_, indices) in readers.items():
        layer = model.get_submodule(name)
        dim = 1 - layer.weight.ndim
        expected += [x.index_select(dim, _others(x, dim, indices)) for x in wide[name]]
        found += narrow[name]
    if len(found) != len(expected) or not all(map(_close, found, expected)):
        return "the outputs change without some of them"
    return None


def _removals(model: nn.Module, ties: list[Tie]) -> list[tuple[Cut, list[int]]]:
    """All the indices to remove from each side of each layer, which concatenated ties share."""
    sides: dict[tuple[str, bool], tuple[Cut, list[int]]] = {}
    for tie in ties:
        if (dead := dead_members(model, tie)).any():
            for cut in tie.cuts:
                _, indices = sides.setdefault((cut.name, cut.reads), (cut, []))
                indices += cut.indices[dead].flatten().tolist()
    return list(sides.values())


def _others(tensor: Tensor, dim: int, indices: list[int]) -> Tensor:
    return torch.tensor(sorted(set(range(tensor.shape[dim])) - set(indices)), device=tensor.device)


def _selection(indices: Tensor) -> nn.Module:
    """A module that keeps these inputs. It is PyTorch's own, so it loads without this package."""
    graph = fx.Graph()
    arguments = graph.placeholder("x"), -1, graph.get_attr("indices")
    graph.output(graph.call_method("index_select", arguments))
    return fx.GraphModule({"indices": indices}, graph, "Select")


def _record(
    model: nn.Module, names: list[str], run: Run
) -> tuple[list[Tensor], dict[str, list[Tensor]]]:
    """The model's outputs, and the inputs of the named layers."""
    inputs: dict[str, list[Tensor]] = defaultdict(list)

    def hook(name: str) -> Any:
        layer = model.get_submodule(name)
        layer = layer[1] if isinstance(layer, nn.Sequential) else layer
        return layer.register_forward_pre_hook(lambda _, x: inputs[name].append(x[0].clone()))

    hooks = [hook(name) for name in names]
    try:
        # TensorFloat-32 would round more than the tolerance.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return run(model), inputs
    finally:
        for handle in hooks:
            handle.remove()


def _close(found: Tensor, expected: Tensor) -> bool:
    if found.shape != expected.shape:
        return False
    found, expected = (x.float().nan_to_num(0, 0, 0) for x in (found, expected))
    return bool((found - expected).norm() <= TOLERANCE * expected.norm())
