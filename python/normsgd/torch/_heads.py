"""Attention heads: the graph links projections channel by channel, but only whole heads can go."""

from __future__ import annotations

import os

import torch
from torch import nn

from ._tie import Cut, Tie, Whole

# What the attention modules of Transformers, timm and their imitators call these numbers.
HEAD_SIZES = "head_dim", "attention_head_size", "head_size", "dim_head", "dim_per_head", "d_k"
HEAD_COUNTS = "num_heads", "num_attention_heads", "n_heads", "n_head", "nhead", "heads"
HEAD_WIDTHS = "all_head_size", "inner_dim", "attn_dim", "embed_dim", "dim", "d_model", "n_embd"


def heads(model: nn.Module, name: str, cuts: list[Cut]) -> Tie | None:
    """The heads that these cuts of `Linear` layers share, if they look like attention's."""
    sizes = [model.get_submodule(cut.name).weight.shape[cut.reads] for cut in cuts]
    read = [size for size, cut in zip(sizes, cuts, strict=True) if cut.reads]
    if len(read) != 1:
        return None
    parent = ".".join(os.path.commonprefix([cut.name.split(".") for cut in cuts]))
    modules = model.get_submodule(parent).named_modules(prefix=parent)
    numbers = {
        (owner, key): value
        for owner, module in modules
        for key, value in vars(module).items()
        if isinstance(value, int) and value > 0
    }
    candidates = [value for (_, key), value in numbers.items() if key in HEAD_SIZES]
    candidates += [read[0] // n for (_, key), n in numbers.items() if key in HEAD_COUNTS]
    if not candidates:
        raise Whole(f"{parent} does not name its number of heads as `num_heads`")
    # Where several queries share a key and a value, they go together.
    width = min(sizes) // max(candidates[0], 1)
    if not width or any(size % width for size in sizes):
        return None
    for i, size in enumerate(sizes):
        packed = 3 if size == 3 * read[0] else 1
        indices = torch.arange(size, device="cpu").view(packed, width, -1).transpose(0, 1)
        cuts[i] = cuts[i]._replace(indices=indices.flatten(1))
    counters = [
        (owner, key)
        for (owner, key), value in numbers.items()
        if key in (*HEAD_COUNTS, "num_key_value_heads", "num_kv_heads")
        or (key in HEAD_WIDTHS and value == read[0])
    ]
    return Tie(f"{parent or name} (heads)", cuts, counters)
