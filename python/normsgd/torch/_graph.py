"""The channels that can only be removed together, read from Torch-Pruning's dependency graph."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ._heads import heads
from ._tie import Cut, Tie, Whole

CONVOLUTIONS = nn.modules.conv._ConvNd
PER_CHANNEL = nn.modules.batchnorm._NormBase, nn.PReLU
MAX_VISITS = 20
"""A search that crosses the average edge of the graph more often than this will not end."""

ATTENTION = "ScaledDotProduct", "Bmm"


def find_ties(
    model: nn.Module, run: Callable[[nn.Module], list[Tensor]], inputs: bool
) -> Iterator[Tie | tuple[str, str]]:
    """Each tie of a model whose parameters all need gradients, or a name and why it is none."""
    try:
        import torch_pruning
    except ImportError as error:
        raise ImportError("Channels needs Torch-Pruning: pip install 'normsgd[torch]'") from error

    first: dict[nn.Module, bool] = {}

    def note(layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        first[layer] = first.get(layer, True) and not any(x.requires_grad for x in arguments)

    names = {module: name for name, module in model.named_modules()}
    hooks = [m.register_forward_pre_hook(note) for m in names if isinstance(m, nn.Linear)]
    with torch.enable_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        graph = torch_pruning.DependencyGraph().build_dependency(
            model,
            None,
            forward_fn=lambda model, _: [out for out in run(model) if out.requires_grad],
            verbose=False,
        )
    for hook in hooks:
        hook.remove()

    reader = _Reader(model, graph)
    for layer in (layer for layer, raw in first.items() if raw and inputs and names[layer]):
        indices = torch.arange(layer.in_features, device="cpu")[:, None]
        name = f"{names[layer]} (inputs)"
        try:
            cut = reader.cut(layer, torch_pruning.prune_linear_in_channels, indices)
            yield Tie(name, [cut], [])
        except Whole as why:
            yield name, str(why)
    written: set[Any] = set()
    for layer, name in names.items():
        is_root = isinstance(layer, nn.Linear | CONVOLUTIONS) and layer in graph.module2node
        if is_root and layer not in written:
            try:
                group = reader.search(layer)
                writers = (i for i in group if graph.is_out_channel_pruning_fn(i.dep.handler))
                written.update(item.dep.target.module for item in writers)
                yield reader.tie(name, group)
            except Whole as why:
                yield name, str(why)


def _ignore_slicing(graph: Any) -> None:
    """Makes slices pass indices on as they are, and so the concatenations that rejoin them.

    Their bounds are written in the model's code, so no exact cut is lost. Left as they are, they
    shift the indices at each turn round a rotary embedding, and the graph's search never ends.
    """
    kinds = graph.ops.OPTYPE
    slicing = kinds.SLICE, kinds.SPLIT, kinds.UNBIND, kinds.EXPAND
    sliced = [node for node in graph.module2node.values() if node.type in slicing]
    seen = set(sliced)
    while sliced:
        node = sliced.pop()
        if node.type in (*slicing, kinds.CONCAT):
            node.type = kinds.ELEMENTWISE
        plain = kinds.ELEMENTWISE, kinds.CONCAT
        after = {later for later in node.outputs if later.type in plain} - seen
        seen |= after
        sliced += after


class _Reader:
    """Turns the graph's groups into ties."""

    def __init__(self, model: nn.Module, graph: Any):
        self.model, self.graph = model, graph
        self.names: dict[Any, str] = {module: name for name, module in model.named_modules()}
        self.names.update((param, name) for name, param in model.named_parameters())
        self.owners = Counter(p for m in model.modules() for p in m.parameters(recurse=False))
        _ignore_slicing(graph)
        self.edges = [edge for node in graph.module2node.values() for edge in node.dependencies]

    def search(self, layer: Any) -> Any:
        """The group of a layer's output channels."""
        visits = 0

        def visit(indices: Any) -> Any:
            nonlocal visits
            visits += 1
            if visits > MAX_VISITS * len(self.edges):
                raise Whole("their indices shift on the way round a loop of the graph")
            return indices

        for edge in self.edges:
            edge.index_mapping = [None, None, visit]
        pruner = self.graph.get_pruner_of_module(layer)
        indices = list(range(pruner.get_out_channels(layer)))
        return self.graph.get_pruning_group(layer, pruner.prune_out_channels, indices)

    def tie(self, name: str, group: Any) -> Tie:
        nodes = [item.dep.target for item in group]
        writing = [self.graph.is_out_channel_pruning_fn(item.dep.handler) for item in group]
        if any(writes and not node.outputs for node, writes in zip(nodes, writing, strict=True)):
            raise Whole("they are outputs of the model")
        items = [item for item in group if item.dep.target.module in self.names]
        steps = [node.grad_fn.name() for node in nodes if node.module not in self.names]
        attends = any(word in step for step in steps for word in ATTENTION)
        if attends:
            layers = (item.dep for item in items if isinstance(item.dep.target.module, nn.Linear))
            cuts = [self.cut(layer.target.module, layer.handler, None) for layer in layers]
            if tie := heads(self.model, name, cuts):
                return tie
        cuts = [self.cut(i.dep.target.module, i.dep.handler, None) for i in items]
        width = len(set(group[0].idxs))
        cuts = [
            cut._replace(indices=_by_member(item.idxs, item.root_idxs, width))
            for cut, item in zip(cuts, items, strict=True)
        ]
        for cut in cuts:
            sizes = (self.model.get_parameter(key).shape[dim] for key, dim in cut.dims.items())
            if any(cut.indices.max() >= size for size in sizes):
                raise Whole("they are split into parts")
        if not any(cut.reads for cut in cuts):
            raise Whole("no Linear or convolution reads them")
        return Tie(name, cuts, [])

    def cut(self, target: Any, prune: Any, indices: Any) -> Cut:
        name = self.names[target]
        if isinstance(target, nn.Parameter):
            dim = self.graph.module2node[target].pruning_dim
            return Cut(name, False, {name: dim}, indices, prune)
        own = dict(target.named_parameters(name, recurse=False))
        reads = not self.graph.is_out_channel_pruning_fn(prune)
        groups = getattr(target, "groups", 1)
        depthwise = groups > 1 and groups == target.in_channels == target.out_channels
        if isinstance(target, PER_CHANNEL) or (depthwise and not target.transposed):
            dims = {key: 0 for key, param in own.items() if param.numel() > 1}
        elif isinstance(target, nn.Embedding):
            dims = dict.fromkeys(own, 1)
        elif isinstance(target, (nn.Linear, CONVOLUTIONS)) and groups == 1:
            if not isinstance(target.weight, nn.Parameter):
                raise Whole(f"the weight of {name} is computed from other tensors")
            dim = int(reads != getattr(target, "transposed", False))
            dims = {k: dim if p.ndim > 1 else 0 for k, p in own.items() if p.ndim > 1 or not reads}
        else:
            kind = f"grouped {type(target).__name__}" if groups > 1 else type(target).__name__
            raise Whole(f"{name} is a {kind}, which mixes its channels")
        if any(self.owners[param] > 1 for param in own.values()):
            raise Whole(f"{name} shares its weights")
        return Cut(name, reads, dims, indices, prune)


def _by_member(indices: list[int], members: list[Any], width: int) -> Tensor:
    counts = Counter(members)
    if counts.keys() != set(range(width)) or len(set(counts.values())) > 1:
        raise Whole("they are split into parts")
    ordered = [index for _, index in sorted(zip(members, indices, strict=True))]
    return torch.tensor(ordered, device="cpu").view(width, -1)
