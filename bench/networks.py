"""Compares normsgd.torch with other ways to shrink a network, and times its step."""

import argparse
import json
import multiprocessing
import sys
import time
import tomllib
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import torch
from normsgd.torch import NormAdam, NormSGD
from normsgd.torch._prox import Prox
from torch import Tensor, nn
from torch.nn.utils import prune

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))
import fashion_mnist as example  # noqa: E402

SETTINGS = Path(__file__).with_suffix(".toml")
SEEDS, SIZES, MOMENTUM = range(3), (10, 30), 0.9

Split = example.Split
Run = dict[str, Any]


def dense(model: nn.Sequential, data: Split, lr: float) -> None:
    list(example.train(model, torch.optim.Adam(model.parameters(), lr, fused=True), data))


def norm_adam(model: nn.Sequential, data: Split, weights: list[float], lr: float) -> None:
    list(example.train(model, NormAdam(example.param_groups(model, weights), lr), data))


def norm_sgd(model: nn.Sequential, data: Split, weights: list[float], **options: Any) -> None:
    optimizer = NormSGD(example.param_groups(model, weights), momentum=MOMENTUM, **options)
    list(example.train(model, optimizer, data))


def prox_sgd(model: nn.Sequential, data: Split, weights: list[float], lr: float) -> None:
    optimizer = torch.optim.SGD(example.param_groups(model, weights), lr, MOMENTUM)

    @torch.no_grad()
    def shrink(*_: object) -> None:
        for group in optimizer.param_groups:
            # Momentum lengthens the step, so the threshold must grow with it.
            step = group["lr"] / (1 - MOMENTUM)
            prox = Prox(step, 0, group["group"], 1, 0, -torch.inf, torch.inf)
            group["params"][0].copy_(prox(group["params"][0])[0])

    optimizer.register_step_post_hook(shrink)
    list(example.train(model, optimizer, data))


def column_rms(layer: nn.Linear) -> Tensor:
    return layer.weight.square().mean(dim=0).add(1e-30).sqrt()


def penalty_in_loss(
    model: nn.Sequential, data: Split, weights: list[float], lr: float, threshold: float
) -> None:
    def penalty() -> Tensor:
        layers = zip(model[::2], optimizer.param_groups, strict=True)
        return sum(g["group"] * layer.out_features * column_rms(layer).sum() for layer, g in layers)

    optimizer = torch.optim.Adam(example.param_groups(model, weights), lr, fused=True)
    list(example.train(model, optimizer, data, penalty))
    with torch.no_grad():
        for layer in model[::2]:
            layer.weight[:, column_rms(layer) <= threshold] = 0


def prune_and_tune(
    model: nn.Sequential, data: Split, widths: list[int], lr: float, start: int, rounds: int
) -> None:
    """Cuts the shortest columns after each of some epochs. The remaining epochs fine-tune."""
    for epoch in example.train(model, torch.optim.Adam(model.parameters(), lr, fused=True), data):
        if start <= epoch < start + rounds:
            for layer, width in zip(model[::2], widths, strict=True):
                if prune.is_pruned(layer):
                    prune.remove(layer, "weight")  # Masks that pile up would slow each step.
                n = layer.in_features
                kept = round(n * (width / n) ** ((epoch - start + 1) / rounds))
                prune.ln_structured(layer, "weight", n - kept, n=2, dim=1)
    for layer in model[::2]:
        prune.remove(layer, "weight")


METHODS: dict[str, Callable[..., None]] = {
    "Dense": dense,
    "NormAdam": norm_adam,
    "NormSGD": norm_sgd,
    "Prox-SGD": prox_sgd,
    "Penalty and threshold": penalty_in_loss,
    "Prune and fine-tune": prune_and_tune,
}
load = cache(example.load)


def run(folder: Path, job: Run) -> Run:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # The baselines' dead weights decay into slow denormals.
    training, validation, test = load(folder)
    torch.manual_seed(job["seed"])
    model = example.network()
    METHODS[job["method"]](model, training, **job["setting"])
    small = example.compact(model)
    found = {
        "smaller": example.size(model) / example.size(small),
        "widths": example.widths(small),
        "validation": example.accuracy(small, validation),
        "test": example.accuracy(small, test),
    }
    print(json.dumps(job | found), file=sys.stderr)
    return job | found


def average(runs: list[Run], field: str) -> float:
    return mean(run[field] for run in runs)


def best(settings: list[list[Run]], smaller: float) -> list[Run] | None:
    """The runs of the setting that validates best among those that are small enough."""
    allowed = [runs for runs in settings if average(runs, "smaller") >= smaller]
    return max(allowed, key=partial(average, field="validation"), default=None)


def describe(runs: list[Run] | None) -> str:
    if runs is None:
        return "not reached"
    scores = [run["test"] for run in runs]
    spread = f"{min(scores):.1f} to {max(scores):.1f}"
    return f"{mean(scores):.2f} ({spread}) at {average(runs, 'smaller'):.1f}×"


def accuracy(args: argparse.Namespace) -> None:
    jobs = [
        {"method": method, "setting": setting, "seed": seed}
        for method, settings in tomllib.loads(args.settings.read_text()).items()
        for setting in settings
        for seed in SEEDS
    ]
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        runs = list(pool.map(partial(run, args.data), jobs))
    results = defaultdict(list)
    for first in range(0, len(runs), len(SEEDS)):
        results[runs[first]["method"]].append(runs[first : first + len(SEEDS)])
    reference = max(results.pop("Dense"), key=partial(average, field="validation"))
    print(f"Dense: {describe(reference)}\n")
    print("| Method |", *(f"At least {size}× smaller |" for size in SIZES))
    print("| --- " * (1 + len(SIZES)) + "|")
    for method, settings in results.items():
        print(f"| {method} |", *(f"{describe(best(settings, size))} |" for size in SIZES))
    if args.plot:
        plot(results, average(reference, "test"), args.plot)


def plot(results: dict[str, list[list[Run]]], reference: float, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "0"})
    figure, axes = plt.subplots(figsize=(7, 4.2), layout="constrained")
    axes.axhline(reference, color="grey", linestyle="--", label="Dense")
    for (method, settings), marker in zip(results.items(), "os^vD", strict=False):
        points = sorted((average(runs, "smaller"), average(runs, "test")) for runs in settings)
        axes.plot(*zip(*points, strict=True), marker=marker, label=method)
    axes.set(xscale="log", xlabel="Times fewer parameters", ylabel="Test accuracy (%)")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xticks([3, 10, 30, 100])
    axes.set_xticks([], minor=True)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, metadata={"Date": None})


LAYOUTS: dict[str, list[Any]] = {
    "10 tensors": [(1000, 1000)] * 10,
    "200 tensors": [(316, 316), (316,)] * 100,
}
OPTIMIZERS = {
    "AdamW, foreach": partial(torch.optim.AdamW, foreach=True),
    "AdamW, fused": partial(torch.optim.AdamW, fused=True),
    "NormAdam, l1": partial(NormAdam, l1=1e-4),
    "NormAdam, group": partial(NormAdam, group=1e-4),
}


def steps(args: argparse.Namespace) -> None:
    """The median milliseconds of a step on 10 million parameters, with optimizers taking turns."""
    device = torch.get_device_module(args.device)
    print("| Parameters |", *(f"{name} |" for name in OPTIMIZERS))
    print("| --- " * (1 + len(OPTIMIZERS)) + "|")
    for layout, shapes in LAYOUTS.items():
        times: dict[torch.optim.Optimizer, list[float]] = {}
        for make in OPTIMIZERS.values():
            params = [0.03 * torch.randn(shape, device=args.device) for shape in shapes]
            for param in params:
                param.grad = 1e-3 * torch.randn_like(param)
            times[make(params)] = []
        for _ in range(args.repeats):
            for optimizer, seconds in times.items():
                device.synchronize()
                start = time.perf_counter()
                optimizer.step()
                device.synchronize()
                seconds.append(time.perf_counter() - start)
        print(f"| {layout} |", *(f"{1000 * median(seconds):.2f} |" for seconds in times.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("accuracy", help="accuracy against size on Fashion-MNIST")
    command.add_argument("--data", type=Path, default=example.DATA)
    command.add_argument("--settings", type=Path, default=SETTINGS)
    command.add_argument("--jobs", type=int, help="runs at a time; one for each core by default")
    command.add_argument("--plot", type=Path, help="an SVG file for the curves; needs matplotlib")
    command.set_defaults(command=accuracy)
    command = commands.add_parser("steps", help="milliseconds a step on 10 million parameters")
    command.add_argument("--device", default="cpu")
    command.add_argument("--repeats", type=int, default=30)
    command.set_defaults(command=steps)
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
