"""The manual's example, and the Fashion-MNIST example on generated rows."""

import re
import runpy
from pathlib import Path

import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
pytest.importorskip("torch_pruning", reason="Torch-Pruning is not installed")
ROOT = Path(__file__).parents[2]
example = runpy.run_path(str(ROOT / "examples" / "fashion_mnist.py"))


def test_it_returns_a_network_of_a_tenth_the_size_that_has_learnt():
    torch.manual_seed(0)
    model, y = example["network"](), torch.randint(10, (1280,))
    x = torch.randn(10, 784)[y] + torch.randn(1280, 784)
    small = example["train"](model, (x, y), sparsity=0.9, epochs=4)
    assert 0.098 < example["size"](small) / example["size"](model) <= 0.1
    assert example["accuracy"](small, (x, y)) > 95
    torch.testing.assert_close(small(x), model(x), atol=1e-3, rtol=1e-4)


def test_the_manuals_example_finds_the_two_inputs_that_matter():
    torch.manual_seed(0)
    manual, names = (ROOT / "docs" / "pytorch.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    small, model = names["small"], names["model"]
    assert example["size"](small) <= example["size"](model) / 10
    assert model[0].weight[:, :2].any(dim=0).all()
    assert example["accuracy"](small, (names["x"], names["y"])) > 95
