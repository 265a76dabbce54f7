"""Trains a 784-300-100-10 network with NormAdam, then cuts out its dead inputs and neurons.

The data is Fashion-MNIST (Zalando Research), from Debian's package dataset-fashion-mnist.
"""

import argparse
import gzip
import math
import timeit
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from normsgd.torch import NormAdam
from torch import Tensor, nn

DATA = Path("/usr/share/datasets/fashion-mnist")
EPOCHS, BATCH, VALIDATION = 20, 128, 5000
# Chosen on the validation set. Larger penalty weights give a smaller network.
LR, WEIGHTS = 8.9e-3, (1.91e-5, 9.55e-5, 4.01e-5)

Split = tuple[Tensor, Tensor]


def load(folder: Path) -> tuple[Split, Split, Split]:
    """The training, validation and test sets, centred and scaled by the first."""

    def read(name: str, header: int) -> Tensor:
        data = gzip.decompress((folder / name).read_bytes())
        return torch.tensor(np.frombuffer(data, np.uint8, offset=header))

    (x, y), (test_x, test_y) = (
        (
            read(f"{part}-images-idx3-ubyte.gz", 16).view(-1, 784).float(),
            read(f"{part}-labels-idx1-ubyte.gz", 8).long(),
        )
        for part in ("train", "t10k")
    )
    n = len(x) - VALIDATION
    mean, std = x[:n].mean(0), x[:n].var(0).mean().sqrt()
    x, test_x = x.sub_(mean).div_(std), test_x.sub_(mean).div_(std)
    return (x[:n], y[:n]), (x[n:], y[n:]), (test_x, test_y)


def network() -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(784, 300), nn.ReLU(), nn.Linear(300, 100), nn.ReLU(), nn.Linear(100, 10)
    )


def param_groups(model: nn.Sequential, weights: Sequence[float]) -> list[dict[str, Any]]:
    """A group lasso on each layer's columns: a zero column ignores one pixel or one neuron."""
    return [
        {"params": list(layer.parameters()), "group": weight, "group_dim": 1}
        for layer, weight in zip(model[::2], weights, strict=True)
    ]


def train(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    data: Split,
    penalty: Callable[[], Tensor | float] = lambda: 0.0,
) -> Iterator[int]:
    """Trains with a cosine schedule, and yields the number of each finished epoch."""
    x, y = data
    steps = EPOCHS * math.ceil(len(x) / BATCH)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for epoch in range(1, EPOCHS + 1):
        for rows in torch.randperm(len(x)).split(BATCH):
            optimizer.zero_grad()
            (nn.functional.cross_entropy(model(x[rows]), y[rows]) + penalty()).backward()
            optimizer.step()
            scheduler.step()
        yield epoch


class Select(nn.Module):
    """Keeps some of the inputs."""

    def __init__(self, columns: Tensor):
        super().__init__()
        self.columns = nn.Buffer(columns)

    def forward(self, x: Tensor) -> Tensor:
        return x.index_select(1, self.columns)


@torch.no_grad()
def compact(model: nn.Sequential) -> nn.Sequential:
    """A smaller network with the same outputs as a chain of Linear and ReLU layers."""
    weights = [layer.weight.clone() for layer in model[::2]]
    biases = [layer.bias.clone() for layer in model[::2]]
    # A neuron with no input is a constant, which the next layer's bias can hold.
    for i in range(1, len(weights)):
        constant = ~weights[i - 1].any(dim=1)
        biases[i] += weights[i][:, constant] @ biases[i - 1][constant].relu()
        weights[i][:, constant] = 0
    # From the outputs back, keep only what something kept still reads.
    layers: list[nn.Module] = []
    kept = torch.ones_like(biases[-1], dtype=torch.bool)
    for weight, bias in zip(weights[::-1], biases[::-1], strict=True):
        read = weight[kept].any(dim=0)
        layer = nn.Linear(int(read.sum()), int(kept.sum()))
        layer.load_state_dict({"weight": weight[kept][:, read], "bias": bias[kept]}, assign=True)
        layers, kept = [nn.ReLU(), layer, *layers], read
    return nn.Sequential(Select(kept.nonzero().flatten()), *layers[1:])


def size(model: nn.Module) -> int:
    return sum(p.numel() for p in model.parameters())


def widths(model: nn.Sequential) -> str:
    layers = [layer for layer in model if isinstance(layer, nn.Linear)]
    return "-".join(map(str, [layers[0].in_features, *(layer.out_features for layer in layers)]))


@torch.no_grad()
def accuracy(model: nn.Module, data: Split) -> float:
    x, y = data
    return 100 * (model(x).argmax(dim=1) == y).double().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of the four .gz files")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    try:
        training, validation, test = load(args.data)
    except OSError as error:
        parser.error(f"{error}; install dataset-fashion-mnist, or give its folder as --data")

    torch.manual_seed(args.seed)
    model = network()
    optimizer = NormAdam(param_groups(model, WEIGHTS), LR)
    for epoch in train(model, optimizer, training):
        live = "-".join(str(layer.size) for layer in optimizer.structure().values())
        print(f"epoch {epoch:2}: live {live}, validation {accuracy(model, validation):.1f}%")

    small, images = compact(model), test[0]
    with torch.no_grad():
        for net in (model, small):
            seconds = min(timeit.repeat(partial(net, images), number=1, repeat=10))
            print(
                f"{widths(net)}: {size(net):,} parameters, test accuracy "
                f"{accuracy(net, test):.2f}%, {1000 * seconds:.1f} ms for {len(images):,} images"
            )
        difference = (small(images) - model(images)).abs().max()
    print(f"{size(model) / size(small):.1f}× fewer parameters; outputs within {difference:.0e}")


if __name__ == "__main__":
    main()
