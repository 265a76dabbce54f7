"""Finds each peer's loosest sufficient tolerance, and which peers could be the fastest.

It runs on one thread and counts processor time, so that a busy machine does not mislead it. What it
finds is kept in a file, and only chooses what to time: no figure in a table comes from it.
"""

import json
import math
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from jobs import Job, accuracy, peer_job
from peers import Peer
from problems import Case, Vector
from timing import CORES, CPU, timed

STEP = math.sqrt(10)
MOST_RUNGS = 16
LOOSEST = 1.0
SLACK = 1.3
FINALISTS = 2


@dataclass(frozen=True)
class Trial:
    """A peer's tolerance and time. If it was not accurate, it ran out of time or gave up."""

    tolerance: float
    seconds: float
    accurate: bool

    @property
    def rank(self) -> tuple[bool, float]:
        """The accurate by speed, and then those that were cut short before those that gave up."""
        return not self.accurate, self.seconds if self.accurate else -self.seconds

    def __str__(self) -> str:
        outcome = "accurate in" if self.accurate else "dropped after"
        return f"{outcome} {self.seconds:.3g} s at tolerance {self.tolerance:.0e}"


class Calibration:
    """The file of best known values and trials, by case."""

    def __init__(self, file: Path, cap: float) -> None:
        self.file, self.cap = file, cap
        self.cases: dict[str, Any] = json.loads(file.read_text()) if file.exists() else {}

    def _entry(self, case: Case) -> Any:
        return self.cases.setdefault(case.key, {"trials": {}})

    def _save(self, case: Case) -> None:
        saved = json.loads(self.file.read_text()) if self.file.exists() else {}
        draft = self.file.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(saved | {case.key: self._entry(case)}, indent=1))
        draft.replace(self.file)

    def reference(self, case: Case, job: Callable[[Case], Job]) -> None:
        """Takes the best known values from `job`, if there are none yet."""
        if "reference" not in (entry := self._entry(case)):
            entry["reference"] = timed(*job(case), CORES * self.cap, CPU).result().tolist()
            self._save(case)

    def excess(self, case: Case, values: Vector) -> float:
        """The worst relative distance from the best known values. Lower objectives replace them."""
        entry = self._entry(case)
        if not case.folds and np.any(values < entry["reference"]):
            entry["reference"] = np.fmin(values, entry["reference"]).tolist()
            self._save(case)
        return float(np.max(np.abs(values / entry["reference"] - 1)))

    def finalists(self, case: Case, peers: Sequence[Peer]) -> list[tuple[Peer, Trial]]:
        """The packages that could be the fastest on all cores, each in its best way."""
        known, ranked = self._entry(case)["trials"], list[tuple[Peer, Trial]]()
        for peer in peers:
            if peer.name not in known:
                cap = min(self.cap, _allowance(peer, ranked))
                trial = self._search(case, peer, _start(peer, ranked), cap)
                print(f"{case.key}: {peer.name}: {trial}", file=sys.stderr)
                known[peer.name] = asdict(trial)
                self._save(case)
            ranked.append((peer, Trial(**known[peer.name])))
            ranked.sort(key=lambda pair: pair[1].rank)
        best_ways = {ranked[0][0].package: ranked[0]}
        for peer, trial in ranked:
            if trial.accurate and trial.seconds < _allowance(peer, ranked):
                best_ways.setdefault(peer.package, (peer, trial))
        return list(best_ways.values())[:FINALISTS]

    def _search(self, case: Case, peer: Peer, start: float, cap: float) -> Trial:
        """Walks to the loosest tolerance that is accurate, in steps of a factor STEP."""
        job = peer_job(peer, case)

        @cache
        def attempt(rung: int) -> tuple[Trial, float]:
            tolerance = float(f"{start / STEP**rung:.3g}")
            timing = timed(*job(tolerance, 1), cap, CPU, threads=1)
            values = timing.found
            miss = math.inf if values is None else self.excess(case, values) / accuracy(case)
            return Trial(tolerance, timing.seconds, miss <= 1), miss

        # The error falls at best as the tolerance's square, so these leaps seldom overshoot.
        rung = 0
        while 1 < (miss := attempt(rung)[1]) < math.inf and rung < MOST_RUNGS:
            rung += max(1, int(math.log10(miss)))
        if rung > 0 and not math.isfinite(miss) and attempt(rung - 1)[0].accurate:
            rung -= 1
        trial = attempt(rung)[0]
        while trial.accurate and trial.tolerance < LOOSEST and attempt(rung - 1)[0].accurate:
            rung -= 1
            trial = attempt(rung)[0]
        return trial


def _start(peer: Peer, ranked: Sequence[tuple[Peer, Trial]]) -> float:
    """A little looser than what the same package needed, since too tight a start is cut short."""
    alike = (trial for other, trial in ranked if other.package == peer.package and trial.accurate)
    return next((min(trial.tolerance * STEP, LOOSEST) for trial in alike), peer.first_tolerance)


def _allowance(peer: Peer, ranked: Sequence[tuple[Peer, Trial]]) -> float:
    """The time on one thread beyond which `peer` cannot catch the leader, even with all cores."""
    if not ranked or not ranked[0][1].accurate:
        return math.inf
    leader, trial = ranked[0]
    gain = CORES if peer.threaded and peer.package != leader.package else 1
    return SLACK * gain * trial.seconds + 0.05
