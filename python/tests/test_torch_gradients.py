import runpy
from pathlib import Path

import pytest

pytest.importorskip("torch")


def test_the_example_recovers_the_signal_up_to_its_sign():
    found = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples/torch_gradients.py"))
    result, truth = found["result"], found["truth"].numpy()
    assert (result.status, result.structure) == ("converged", 5)
    assert min(abs(result.x - truth).max(), abs(result.x + truth).max()) < 0.05
