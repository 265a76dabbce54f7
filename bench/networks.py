"""Compares normsgd.torch with other ways to shrink a network, and times its step.

It needs normsgd[torch], scikit-learn, transformers, Debian's dataset-fashion-mnist, and madelon
and 20 Newsgroups in ../shared/data.
"""

import argparse
import copy
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import torch
from normsgd.torch import Channels, NormAdam

import networks_methods as methods
from networks_tasks import TASKS
from networks_trials import Run, Trials, rows

FOLDER = Path.home() / ".cache" / "normsgd" / "networks"


def scores(args: argparse.Namespace) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # The baselines' dead weights decay into slow denormals.
    trials = Trials(args.trials)
    for row in rows(args.only):
        trials.complete(row, args.tries, args.seeds)
    print("| Task | Method | Tries | Best try | Parameters | Nonzeros | Seeds | Test accuracy |")
    print("| --- " * 8 + "|")
    for row in rows(args.only):
        if best := trials.best(row):
            tests = [run["test"] for run in best]
            cells = [
                row["task"],
                row["method"],
                len(trials.tried(row)),
                ", ".join(f"{name} {value}" for name, value in best[0]["job"]["setting"].items()),
                *(f"{max(run[size] for run in best):,}" for size in ("parameters", "nonzeros")),
                len(best),
                f"{mean(tests):.2f} ({min(tests):.2f} to {max(tests):.2f})",
            ]
            print("|", *(f"{cell} |" for cell in cells))


def take_turns(jobs: list[Callable[[], object]], repeats: int) -> list[float]:
    """Each job's milliseconds: the median over some rounds of the mean of ten calls."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats):
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            for _ in range(10):
                job()
            own.append(100 * (time.perf_counter() - start))
    return [median(own) for own in times]


@torch.inference_mode()
def latency(args: argparse.Namespace) -> None:
    torch.set_num_threads(1)
    trials = Trials(args.trials)
    best = [run for row in rows(["cnn"]) for run in trials.best(row)[:1]]
    models = [torch.load(args.trials / run["network"], weights_only=False).eval() for run in best]
    images = TASKS["cnn"].load()[2][0].float()
    times = [take_turns([partial(m, images[:n]) for m in models], 7) for n in (1, 256)]
    print("| Method | Parameters | 1 image, ms | 256 images, ms |\n" + "| --- " * 4 + "|")
    for run, one, many in zip(best, *times, strict=True):
        print(f"| {run['job']['method']} | {run['parameters']:,} | {one:.2f} | {many:.1f} |")


def stack(layers: int, width: int, bias: bool) -> torch.nn.Module:
    return torch.nn.Sequential(*(torch.nn.Linear(width, width, bias) for _ in range(layers)))


def steps(args: argparse.Namespace) -> None:
    size = {"sparsity": 0.9, "total_steps": 1_000_000}
    ours: dict[str, Run] = {
        "l1": {"l1": 1e-4},
        "group": {"group": 1e-4},
        "sparsity": size,
        "channels": size,
    }
    device = torch.get_device_module(args.device)

    def step(optimizer: torch.optim.Optimizer) -> None:
        optimizer.step()
        device.synchronize()

    print("| Tensors | AdamW, fused |", *(f"NormAdam, {name} |" for name in ours))
    print("| --- " * (2 + len(ours)) + "|")
    for template in stack(10, 1000, False), stack(100, 316, True):
        jobs: list[Callable[[], object]] = []
        for name in "AdamW", *ours:
            model = copy.deepcopy(template).to(args.device)
            for param in model.parameters():
                param.grad = 1e-3 * torch.randn_like(param)
            make: Any = partial(NormAdam, **ours[name]) if name in ours else methods.AdamW
            if name == "channels":
                make = partial(make, channels=Channels(model, torch.randn(2, model[0].in_features)))
            jobs.append(partial(step, make(model.parameters(), lr=1e-5)))
        theirs, *times = take_turns(jobs, args.repeats)
        cells = (f"{own:.1f} ({own / theirs:.1f}×) |" for own in times)
        print(f"| {len(list(template.parameters()))} | {theirs:.1f} |", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=Path, default=FOLDER, help="keeps the finished runs")
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("accuracy", help="does the missing runs, and prints the best")
    command.add_argument("only", nargs="*", help="any of a task, a method and a size")
    command.add_argument("--tries", type=int, default=10, help="0 only prints what is finished")
    command.add_argument("--seeds", type=int, default=3)
    command.set_defaults(command=scores)
    command = commands.add_parser("latency", help="how long the convolutional networks take")
    command.set_defaults(command=latency)
    command = commands.add_parser("steps", help="milliseconds a step on 10 million parameters")
    command.add_argument("--device", default="cpu")
    command.add_argument("--repeats", type=int, default=7)
    command.set_defaults(command=steps)
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
