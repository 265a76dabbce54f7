"""What a suite is, and what it is given."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import ours
from calibration import Calibration, Trial
from jobs import accuracy
from peers import Peer
from problems import Case, Problem, Vector
from report import Row
from timing import Timing


@dataclass(frozen=True)
class Bench:
    """The calibration, the most seconds that a run may take, and a folder for model files."""

    calibration: Calibration
    cap: float
    scratch: Path

    def finalists(self, case: Case, peers: Sequence[Peer]) -> list[tuple[Peer, Trial]]:
        self.calibration.reference(case, ours.tight_job)
        return self.calibration.finalists(case, peers)

    def excess(self, case: Case, timing: Timing[Vector]) -> float | None:
        self.calibration.reference(case, ours.tight_job)
        return None if timing.found is None else self.calibration.excess(case, timing.found)

    def error(self, case: Case, timing: Timing[Vector]) -> str:
        """The distance from the best known, in bold if it is too far to count as solved."""
        if (excess := self.excess(case, timing)) is None:
            return ""
        return f"{excess:.0e}" if excess <= accuracy(case) else f"**{excess:.1e}**"


@dataclass(frozen=True)
class Suite:
    """A table with a row for each problem that it suits."""

    title: str
    headings: Sequence[str]
    row: Callable[[Bench, Problem], Row]
    calibrate: Callable[[Bench, Problem], object] = lambda _bench, _problem: None
    two_classes: bool = True

    def suited(self, problems: Iterable[Problem]) -> Iterable[Problem]:
        return (p for p in problems if p.loss == "logistic" or not self.two_classes)
