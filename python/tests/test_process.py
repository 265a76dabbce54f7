"""Signals, forks, threads and progress."""

import os
import signal
import subprocess
import sys
import threading
import time

import normsgd.__main__
import numpy as np
import pytest
from normsgd import RobustPCA, SparseClassifier

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

ENDLESS = [
    SparseClassifier(method="norm-sgd", epochs=1e9, tol=0),
    RobustPCA(method="norm-sgd", epochs=10**9, tol=0),
]


@pytest.fixture
def large(rng):
    """Large enough for a fit to use threads."""
    X = rng.normal(size=(3000, 200))
    return X, X[:, 0] + rng.normal(size=3000) > 0


@posix_only
@pytest.mark.parametrize("endless", ENDLESS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("rows", [100, 3000], ids=["on this thread", "on others"])
def test_ctrl_c_stops_a_fit_and_the_next_one_works(endless, rows, large, ctrl_c):
    def press():
        # The fit reports to a built-in, so it runs no Python code that would hand over the GIL or
        # handle the signal.
        while not stages:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    stages = {}
    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        endless.set_params(progress=stages.__setitem__).fit(large[0][:rows], large[1][:rows])
    assert SparseClassifier().fit(*large).status_ == "converged"


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_fits_the_same_model(large):
    def results():
        model = SparseClassifier(threads=2).fit(*large)
        return model.decision_function(large[0]), RobustPCA(threads=2).fit(large[0][:50]).sparse_

    expected = results()
    if (child := os.fork()) == 0:
        same = False
        try:
            signal.alarm(600)
            same = all(map(np.array_equal, results(), expected))
        finally:
            os._exit(0 if same else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_threads_do_not_change_the_bits(large):
    X, y = large
    coefs = [SparseClassifier(threads=n).fit(np.asfortranarray(X), y).coef_ for n in (1, 2, 7)]
    assert len({coef.tobytes() for coef in coefs}) == 1


def test_an_exception_in_the_progress_function_stops_the_fit(large):
    def progress(stage, done):
        raise LookupError(stage, done)

    with pytest.raises(LookupError) as caught:
        SparseClassifier(method="norm-sgd", epochs=1e9, tol=0, progress=progress).fit(*large)
    stage, done = caught.value.args
    assert stage and 0 <= done <= 1


def test_the_bar_goes_to_standard_error(large, capsys):
    SparseClassifier(progress=True).fit(*large)
    out, error = capsys.readouterr()
    assert (out, "%|" in error) == ("", True)


@posix_only
def test_the_command_leaves_an_ignored_ctrl_c_ignored(monkeypatch, ctrl_c):
    monkeypatch.setattr("normsgd.__main__.run_command", lambda _: signal.getsignal(signal.SIGINT))
    for before, during in (signal.default_int_handler, signal.SIG_DFL), 2 * (signal.SIG_IGN,):
        signal.signal(signal.SIGINT, before)
        with pytest.raises(SystemExit) as ended:
            normsgd.__main__.main()
        assert ended.value.code == during


def test_the_command_runs_without_loading_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "normsgd"]
    done = subprocess.run([*command, "--version"], capture_output=True, text=True, check=True)
    assert done.stdout == f"normsgd {normsgd.__version__}\n"
    assert "numpy" not in done.stderr
    assert subprocess.run([*command, "no-such-command"], capture_output=True).returncode == 2
