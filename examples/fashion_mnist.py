"""Trains a 784-300-100-10 network to a tenth of its size, and cuts out the rest.

The data is Fashion-MNIST (Zalando Research), from Debian's package dataset-fashion-mnist.
"""

import argparse
import gzip
import math
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import torch
from normsgd.torch import Channels, NormAdam
from torch import Tensor, nn

DATA = Path("/usr/share/datasets/fashion-mnist")
EPOCHS, BATCH, LR, VALIDATION = 20, 128, 1e-2, 5000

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


def train(model: nn.Module, data: Split, sparsity: float, epochs: int = EPOCHS) -> nn.Module:
    """Trains the model, and returns a copy without the share `sparsity` of its parameters."""
    x, y = data
    steps = epochs * math.ceil(len(x) / BATCH)
    channels = Channels(model, x[:2])
    optimizer = NormAdam(
        model.parameters(), LR, sparsity=sparsity, total_steps=steps, channels=channels
    )
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for epoch in range(1, epochs + 1):
        for rows in torch.randperm(len(x)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()
            scheduler.step()
        print(f"epoch {epoch:2}:", "-".join(str(live) for live, _ in channels.live().values()))
    return channels.shrink()


def size(model: nn.Module) -> int:
    return sum(p.numel() for p in model.parameters())


@torch.no_grad()
def accuracy(model: nn.Module, data: Split) -> float:
    x, y = data
    return 100 * (model(x).argmax(dim=1) == y).double().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of the four .gz files")
    parser.add_argument("--sparsity", type=float, default=0.9, help="the share to remove")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    try:
        training, _, test = load(args.data)
    except OSError as error:
        parser.error(f"{error}; install dataset-fashion-mnist, or give its folder as --data")

    torch.manual_seed(args.seed)
    model = network()
    small, images = train(model, training, args.sparsity), test[0]
    with torch.no_grad():
        for net in (model, small):
            seconds = min(timeit.repeat(partial(net, images), number=1, repeat=10))
            print(
                f"{size(net):,} parameters, test accuracy "
                f"{accuracy(net, test):.2f}%, {1000 * seconds:.1f} ms for {len(images):,} images"
            )
        difference = (small(images) - model(images)).abs().max()
    print(f"{size(model) / size(small):.1f}× fewer parameters; outputs within {difference:.0e}")


if __name__ == "__main__":
    main()
