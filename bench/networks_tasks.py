"""The data, networks and training loop of networks.py."""

import io
import lzma
import math
import sys
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "examples"))
import fashion_mnist as example  # noqa: E402

SHARED = ROOT.parent / "shared" / "data"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

Split = example.Split
Splits = tuple[Split, Split, Split]


@dataclass(frozen=True)
class Task:
    load: Callable[[], Splits]
    """The training, validation and test rows."""
    network: Callable[..., nn.Module]
    epochs: int
    batch: int
    prunable: Callable[[nn.Module], nn.Module] = lambda model: model

    @property
    def steps(self) -> int:
        return self.epochs * math.ceil(len(self.load()[0][1]) / self.batch)

    def batches(self) -> Iterator[Split]:
        x, y = self.load()[0]
        for _ in range(self.epochs):
            for rows in torch.randperm(len(y)).split(self.batch):
                yield x.index_select(0, rows), y[rows]

    def step(self, model: nn.Module, optimizer: torch.optim.Optimizer, batch: Split) -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            loss = nn.functional.cross_entropy(model(batch[0]), batch[1])
        loss.backward()
        optimizer.step()

    def rate(self, lr: float, step: int) -> float:
        """A cosine schedule."""
        return lr * (1 + math.cos(math.pi * step / self.steps)) / 2

    def train(self, model: nn.Module, optimizer: torch.optim.Optimizer) -> Iterator[int]:
        """Yields the number of steps taken, after each."""
        lr = optimizer.defaults["lr"]
        model.train()
        for step, batch in enumerate(self.batches()):
            for group in optimizer.param_groups:
                group["lr"] = self.rate(lr, step)
            self.step(model, optimizer, batch)
            yield step + 1


@torch.no_grad()
def accuracy(model: nn.Module, data: Split) -> float:
    model.eval()
    with torch.autocast("cpu", torch.bfloat16):
        found = torch.cat([model(x).argmax(dim=1) for x in data[0].split(250)])
    return 100 * (found == data[1]).double().mean().item()


@cache
def pixels() -> Splits:
    train, validation, test = ((x.bfloat16(), y) for x, y in example.load(example.DATA))
    return train, validation, test


@cache
def images() -> Splits:
    train, validation, test = ((x.view(-1, 1, 28, 28), y) for x, y in pixels())
    return train, validation, test


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int):
        super().__init__()
        self.body = nn.Sequential(
            *convolution(inputs, outputs, 3, stride), nn.ReLU(), *convolution(outputs, outputs, 3)
        )
        self.skip = nn.Sequential(*(convolution(inputs, outputs, 1, stride) if stride > 1 else []))

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.skip(x)).relu()


def convolution(inputs: int, outputs: int, side: int, stride: int = 1) -> list[nn.Module]:
    layer = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    return [layer, nn.BatchNorm2d(outputs)]


def resnet(width: float = 16) -> nn.Module:
    """Three residual blocks, of `width` channels and then twice and four times as many."""
    a, b, c = (round(width * factor) for factor in (1, 2, 4))
    return nn.Sequential(
        *convolution(1, a, 5, 2),
        nn.ReLU(),
        Residual(a, a, 1),
        Residual(a, b, 2),
        Residual(b, c, 2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(c, 10),
    ).to(memory_format=torch.channels_last)


@cache
def madelon() -> Splits:
    arrays = np.load(io.BytesIO(lzma.decompress((SHARED / "arrays/madelon.npz.xz").read_bytes())))
    x, y = torch.tensor(arrays["X"]).float(), torch.tensor(arrays["y"] > 0).long()
    train, validation, test = torch.tensor(np.random.default_rng(0).permutation(2600)).split(
        [1600, 400, 600]
    )
    x = (x - x[train].mean(0)) / x[train].std(0)
    return (x[train], y[train]), (x[validation], y[validation]), (x[test], y[test])


def perceptron(inputs: int = 500) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2)
    )


@cache
def posts() -> Splits:
    """The subject and the start of each post of 20 Newsgroups, as 32 tokens."""
    from transformers import AutoTokenizer

    parts: dict[str, list[tuple[str, str]]] = {"train": [], "test": []}
    with tarfile.open(SHARED / "text/20news-bydate.tar.bz2") as archive:
        for member in archive:
            if file := archive.extractfile(member):
                head, _, body = file.read().decode("latin-1").partition("\n\n")
                subject = head.partition("Subject:")[2].partition("\n")[0]
                lines = [s for s in body.splitlines() if s[:1] != ">" and "writes:" not in s]
                folder, group, _ = member.name.split("/")
                text = " ".join([subject, *lines])[:400]
                parts[folder.rpartition("-")[2]].append((group, text))
    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    groups = sorted({group for group, _ in parts["train"]})

    def encode(part: list[tuple[str, str]]) -> Split:
        names, texts = zip(*np.random.default_rng(0).permutation(np.array(part)), strict=True)
        tokens = tokenizer(list(texts), padding="max_length", truncation=True, max_length=32)
        return torch.tensor(tokens["input_ids"]), torch.tensor([groups.index(n) for n in names])

    (x, y), (test_x, test_y) = encode(parts["train"]), encode(parts["test"])
    return (x[1000:], y[1000:]), (x[:1000], y[:1000]), (test_x[:3000], test_y[:3000])


class Classifier(nn.Module):
    """MiniLM with frozen embeddings, and a linear layer on the mean of its tokens."""

    def __init__(self) -> None:
        from transformers import AutoModel

        super().__init__()
        self.bert = AutoModel.from_pretrained(
            ENCODER, add_pooling_layer=False, hidden_dropout_prob=0, attention_probs_dropout_prob=0
        )
        self.bert.embeddings.requires_grad_(False)
        self.head = nn.Linear(self.bert.config.hidden_size, 20)

    def forward(self, tokens: Tensor) -> Tensor:
        mask = tokens != 0
        states = self.bert(tokens, attention_mask=mask).last_hidden_state
        return self.head((states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))


TASKS = {
    "mlp": Task(pixels, example.network, epochs=20, batch=128),
    "cnn": Task(images, resnet, epochs=3, batch=128),
    "madelon": Task(madelon, perceptron, epochs=100, batch=64),
    "minilm": Task(posts, Classifier, epochs=1, batch=16, prunable=lambda m: m.bert.encoder),
}
