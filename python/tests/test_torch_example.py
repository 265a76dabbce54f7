"""The Fashion-MNIST example's way of shrinking a network."""

import runpy
from pathlib import Path

import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "fashion_mnist.py"))


@torch.no_grad()
def test_the_compact_network_is_smaller_and_gives_the_same_outputs():
    torch.manual_seed(0)
    model = example["network"]().double()
    first, second, third = (layer.weight for layer in model[::2])
    first[:, :84] = 0  # unread pixels
    first[:50] = 0  # constant neurons
    second[:, 50:100] = 0  # unread neurons
    second[:10, 50:] = 0  # neurons that read only constants
    third[:, 10:30] = 0
    second[30:, 100:110] = 0  # neurons that only unread ones read
    small, images = example["compact"](model), torch.randn(20, 784).double()
    assert example["widths"](small) == "700-190-70-10"
    torch.testing.assert_close(small(images), model(images))
