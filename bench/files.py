"""Suites that start from LIBSVM text, through the command line."""

import json
from collections.abc import Sequence
from subprocess import CompletedProcess

import numpy as np
from sklearn.datasets import load_svmlight_file

import ours
from calibration import Trial
from jobs import peer_job
from peers import Peer, liblinear_train
from problems import Case, Problem
from report import Ratio, Row, duration
from suite import Bench, Suite
from timing import Timing, command, timed

READS = 3


def _read(bench: Bench, problem: Problem) -> Row:
    words = ours.fit_command(Case(problem, problem.loss), "--json")

    def reading(runs: Sequence[CompletedProcess[str]]) -> float:
        return float(min(json.loads(run.stdout)["seconds"]["read"] for run in runs))

    seconds = timed(lambda: [command(*words) for _ in range(READS)], reading, bench.cap).result()
    mine = Timing(seconds, True)
    theirs = timed(lambda: load_svmlight_file(problem.file), len, bench.cap)
    return [problem.name, duration(mine), duration(theirs), Ratio.of(theirs, mine)]


def _memory(_bench: Bench, problem: Problem) -> Row:
    def peak(method: str) -> float:
        # A child's peak starts at its parent's, so the parent must be a small program.
        words = ours.fit_command(Case(problem, problem.loss), "--method", method)
        return 1024 * float(command("time", "--format", "%M", *words).stderr.split()[-1])

    per_column = np.ravel((problem.x != 0).sum(axis=0))
    lines = len(problem.y) + np.count_nonzero(per_column)
    allowed = 20 * per_column.sum() + 64 * lines + 50e6
    peaks = [peak("norm-sgd"), peak("auto")]
    sizes = (f"{size / 1e6:,.0f} MB" for size in (*peaks, allowed))
    return [problem.name, *sizes, Ratio(max(peaks) / allowed)]


def _liblinear(bench: Bench, problem: Problem) -> tuple[Peer, Trial]:
    peer = liblinear_train(bench.scratch / "liblinear.model")
    return bench.finalists(Case(problem, "logistic"), [peer])[0]


def _file_to_model(bench: Bench, problem: Problem) -> Row:
    case = Case(problem, "logistic")
    peer, trial = _liblinear(bench, problem)
    mine = timed(*ours.command_job(case, bench.scratch / "normsgd.json"), bench.cap)
    job = peer_job(peer, case)
    tolerances = peer.first_tolerance, trial.tolerance
    timings = {tolerance: timed(*job(tolerance, 1), bench.cap) for tolerance in set(tolerances)}
    row: list[str | Ratio] = [problem.name, duration(mine), bench.error(case, mine)]
    for theirs in (timings[tolerance] for tolerance in tolerances):
        row += [duration(theirs), bench.error(case, theirs), Ratio.of(theirs, mine)]
    return row


SUITES = {
    "read": Suite(
        "Reading LIBSVM text",
        ["Problem", "normsgd", "load_svmlight_file", "Speed-up"],
        _read,
        two_classes=False,
    ),
    "memory": Suite(
        "Peak memory of normsgd fit",
        ["Problem", "Norm-SGD", "Default", "Allowed", "Share used"],
        _memory,
        two_classes=False,
    ),
    "file-to-model": Suite(
        "File to model",
        [
            *("Problem", "normsgd fit", "Error"),
            *("liblinear-train -s 6", "Error", "Speed-up"),
            *("With -e for 1e-6", "Error", "Speed-up"),
        ],
        _file_to_model,
        _liblinear,
    ),
}
