import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def problem(rng):
    """300 rows of 20 columns, half zeros; amounts that depend on three of them; their signs."""
    X = rng.normal(size=(300, 20)) * (rng.random((300, 20)) < 0.5)
    amounts = X[:, :3] @ [2.0, -1.5, 1.0] + 0.5 * rng.normal(size=300) + 0.3
    return X, amounts, (amounts > 0).astype(int)


@pytest.fixture
def command(tmp_path):
    """Runs the command line in a scratch folder and returns its output's lines."""

    def run(*arguments):
        line = [sys.executable, "-m", "normsgd", *map(str, arguments)]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


@pytest.fixture
def ctrl_c():
    """Makes SIGINT raise KeyboardInterrupt. A job in a shell's background starts by ignoring it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def shared_data():
    folder = Path(__file__).resolve().parents[3] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is not there")
    return folder
