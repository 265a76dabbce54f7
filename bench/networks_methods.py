"""The ways to get a small network that networks.py compares. Each returns the trained network."""

from dataclasses import replace
from functools import partial

import torch
from normsgd.torch import Channels, NormAdam
from torch import Tensor, nn

from networks_tasks import Task, example

AdamW = partial(torch.optim.AdamW, fused=True)


def matrices(module: nn.Module) -> list[Tensor]:
    return [p for p in module.parameters() if p.ndim >= 2]


def finish(task: Task, model: nn.Module, optimizer: torch.optim.Optimizer) -> nn.Module:
    for _ in task.train(model, optimizer):
        pass
    return model


def dense(task: Task, lr: float, decay: float) -> nn.Module:
    model = task.network()
    return finish(task, model, AdamW(model.parameters(), lr, weight_decay=decay))


def our_weights(task: Task, smaller: float, lr: float) -> nn.Module:
    model = task.network()
    prunable = dict.fromkeys(task.prunable(model).parameters())
    groups = [
        {"params": list(prunable), "sparsity": 1 - 1 / smaller},
        {"params": [p for p in model.parameters() if p not in prunable]},
    ]
    return finish(task, model, NormAdam(groups, lr, total_steps=task.steps))


def our_channels(task: Task, smaller: float, lr: float) -> nn.Module:
    model = task.network()
    channels = Channels(model, task.load()[0][0][:4])
    optimizer = NormAdam(
        model.parameters(), lr, sparsity=1 - 1 / smaller, total_steps=task.steps, channels=channels
    )
    finish(task, model, optimizer)
    return channels.shrink()


def gradual(task: Task, smaller: float, lr: float, decay: float, end: float) -> nn.Module:
    """Zhu and Gupta's cubic schedule up to the share `end` of the run, across all layers."""
    model = task.network()
    weights = [p.detach() for p in matrices(task.prunable(model))]
    masks = [torch.ones_like(w) for w in weights]
    first, last = task.steps * end / 10, task.steps * end
    cuts = {round(first + (last - first) * i / 40): 1 - (1 - i / 40) ** 3 for i in range(1, 41)}
    for step in task.train(model, AdamW(model.parameters(), lr, weight_decay=decay)):
        torch._foreach_mul_(weights, masks)
        if step in cuts:
            sizes = torch.cat([w.flatten() for w in weights]).abs().numpy()
            sizes.partition(cut := int(len(sizes) * (1 - 1 / smaller) * cuts[step]))
            masks = [(w.abs() > float(sizes[cut])).float() for w in weights]
            torch._foreach_mul_(weights, masks)
    return model


def our_inputs(task: Task, keep: int, lr: float) -> nn.Module:
    model = task.network()
    first, *rest = model.parameters()
    inputs = {"params": [first], "keep": keep, "structure": "slices", "group_dim": 1}
    finish(task, model, NormAdam([inputs, {"params": rest}], lr, total_steps=task.steps))
    return refit(task, first.detach().any(dim=0))


def extra_trees(task: Task, keep: int, features: float, leaf: int) -> nn.Module:
    from sklearn.ensemble import ExtraTreesClassifier

    seed = torch.initial_seed()
    forest = ExtraTreesClassifier(
        200, max_features=features, min_samples_leaf=leaf, random_state=seed
    )
    importances = torch.tensor(forest.fit(*task.load()[0]).feature_importances_)
    return refit(task, importances >= importances.topk(keep).values[-1])


def refit(task: Task, chosen: Tensor) -> nn.Module:
    """A new perceptron that reads only the chosen inputs."""
    train, validation, test = ((x[:, chosen], y) for x, y in task.load())
    splits = train, validation, test
    network = partial(task.network, int(chosen.sum()))
    model = dense(replace(task, load=lambda: splits, network=network, epochs=40), 3e-3, 0.3)
    model.register_forward_pre_hook(lambda _, x: x[0][:, chosen])
    return model


def narrow(task: Task, smaller: float, lr: float, decay: float) -> nn.Module:
    """The widest network of the same proportions that is small enough, trained from scratch."""
    budget = example.size(task.network()) / smaller
    width = max(w / 4 for w in range(4, 64) if example.size(task.network(w / 4)) <= budget)
    return dense(replace(task, network=partial(task.network, width)), lr, decay)


def torch_pruning(
    task: Task, smaller: float, lr: float, decay: float, start: float, across: bool
) -> nn.Module:
    """Trains for the share `start` of the run, prunes by group magnitude, and fine-tunes.

    Channels are ranked `across` all the layers, or within each.
    """
    import torch_pruning as tp

    model = task.network()
    budget, example_input = example.size(model) / smaller, task.load()[0][0][:2].float()
    optimizer = AdamW(model.parameters(), lr, weight_decay=decay)
    for step, batch in enumerate(task.batches()):
        if step == round(start * task.steps):
            pruner = tp.pruner.BasePruner(
                model,
                example_input,
                tp.importance.GroupMagnitudeImportance(),
                global_pruning=across,
                pruning_ratio=0.95,
                iterative_steps=150,
                ignored_layers=[model[-1]],
            )
            while example.size(model) > budget:
                for group in pruner.step(interactive=True):
                    if example.size(model) > budget:
                        group.prune()
            model.train().to(memory_format=torch.channels_last)
            optimizer = AdamW(model.parameters(), lr, weight_decay=decay)
        optimizer.param_groups[0]["lr"] = task.rate(lr, step)
        task.step(model, optimizer, batch)
    return model
