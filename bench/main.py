"""Runs normsgd beside its peers and prints the ratios as Markdown tables.

A problem is a LIBSVM file, NAME.svm. A folder that does not exist yet is filled with generated
ones. An error is an objective's relative distance from the best known. The first run on a folder is
slow, since it calibrates the peers; delete FOLDER/calibration.json to do so again.

More benchmarks take their own arguments: see bench/run NAME --help for formats, streaming, tables
and video.
"""

import argparse
import tempfile
import tomllib
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

import exact
import files
import generated
import sgd
from calibration import Calibration
from problems import MOST_CLASSES, Problem, load, name_of, newsgroups
from report import print_table
from suite import Bench
from timing import CORES

HERE = Path(__file__).resolve().parent
SUITES = sgd.SUITES | exact.SUITES | files.SUITES
PACKAGES = ["adelie", "celer", "liblinear-official", "scikit-learn", "skglm"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/run", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="the problems")
    add("suites", nargs="*", metavar="SUITE", help=f"by default all of: {', '.join(SUITES)}")
    add("--only", type=lambda names: names.split(","), metavar="NAME,…", help="these problems")
    add("--cap", type=float, default=60, help="the most seconds for a run (%(default)s)")
    add("--calibrate", action="store_true", help="calibrate the peers, and time nothing")
    add(
        "--data",
        type=Path,
        default=HERE.parent.parent / "shared/data",
        help="holds libsvm/ for the small suite and text/20news-bydate.tar.bz2 for softmax",
    )
    given = parser.parse_intermixed_args()
    if unknown := set(given.suites) - set(SUITES):
        parser.error(f"no suite is called {unknown.pop()}; there are {', '.join(SUITES)}")
    if not given.folder.exists():
        generated.fill(given.folder)
    elif not given.folder.is_dir():
        parser.error(f"{given.folder} is not a folder")
    return given


def problems(suite: str, given: argparse.Namespace) -> Iterator[Problem]:
    """Loads a suite's problems one at a time, the smallest first."""
    if suite == "softmax":
        if (archive := given.data / "text/20news-bydate.tar.bz2").exists():
            yield newsgroups(archive, given.folder)
        return
    settings: dict[str, Any] = {}
    for file in filter(Path.exists, [HERE / "problems.toml", given.folder / "problems.toml"]):
        settings |= tomllib.loads(file.read_text())
    found = given.data.glob("libsvm/*") if suite == "small" else given.folder.glob("*.svm")
    for file in sorted(found, key=lambda file: file.stat().st_size):
        name = name_of(file)
        own = settings.get(name, {})
        wanted = name in given.only if given.only else suite not in own.get("skip", [])
        if wanted and not {".t", ".test"} & set(file.suffixes):
            yield load(file, own.get("divisor", 100), own.get("classes", MOST_CLASSES))


def main() -> None:
    given = arguments()
    warnings.simplefilter("ignore", ConvergenceWarning)
    np.seterr(invalid="ignore")  # a peer that gives up has a NaN objective
    threadpool_limits(1)
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    versions = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    print(f"{CORES} cores; {versions}; BLAS kernels: {', '.join(sorted(kernels))}")
    with tempfile.TemporaryDirectory() as scratch:
        calibration = Calibration(given.folder / "calibration.json", given.cap)
        bench = Bench(calibration, given.cap, Path(scratch))
        for name in given.suites or SUITES:
            suite = SUITES[name]
            suited = suite.suited(problems(name, given))
            if given.calibrate:
                for problem in suited:
                    suite.calibrate(bench, problem)
            else:
                print_table(suite.title, suite.headings, (suite.row(bench, p) for p in suited))


if __name__ == "__main__":
    main()
