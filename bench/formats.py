"""The command line on generated files, beside the fastest other way to do each job.

Every run is a fresh process, and each time is the best of a few. A peer's imports are off the
clock. The files are kept in FOLDER, and take about 4 GB.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from inputs import NORMSGD, REPEATS, Inputs, data_of, fit
from report import Ratio, Row, duration, print_table
from timing import Timing, command, once


def _whole(inputs: Inputs, *words: object, runs: int = REPEATS) -> Timing[Any]:
    """By hyperfine, since starting a program from Python would hide a short run."""
    saved, line = inputs.folder / "hyperfine.json", " ".join(f"'{word}'" for word in words)
    command("hyperfine", "--shell=none", "--runs", runs, "--export-json", saved, line)
    return Timing(json.loads(saved.read_text())["results"][0]["min"], True)


def _arrays(frame: Any) -> object:
    """The least that a solver needs of a table: its numbers, and a code for each category."""
    codes = frame.select(cs.string().cast(pl.Categorical).to_physical())
    return frame.select(cs.numeric()).to_numpy(), codes.to_numpy()


READERS: dict[str, tuple[str, Callable[[Path], object]]] = {
    ".csv": ("polars", lambda file: _arrays(pl.read_csv(file))),
    ".parquet": ("polars", lambda file: _arrays(pl.read_parquet(file))),
    ".npy": ("NumPy", lambda file: np.ascontiguousarray(np.load(file))),
    ".npz": ("SciPy", lambda file: sp.load_npz(file).tocsr()),
    ".svm": ("scikit-learn", load_svmlight_file),
}


def read(inputs: Inputs, name: str) -> Iterator[Row]:
    file, labels = inputs[name], f"{data_of(name)}-labels.npy"
    flags = ["--labels", inputs[labels]] if file.suffix in (".npy", ".npz") else []
    mine = Timing(fit(file, "--alpha", 1e30, *flags).summary["seconds"]["read"], True)
    peer, reader = READERS[file.suffixes[0]]
    runs = [once(lambda: reader(file)) for _ in range(1 if ".svm" in name else REPEATS)]
    theirs, size = min(runs, key=lambda run: run.seconds), f"{file.stat().st_size / 1e6:.0f} MB"
    yield [name, size, duration(mine), peer, duration(theirs), Ratio.of(theirs, mine)]


def commands(inputs: Inputs, name: str) -> Iterator[Row]:
    """LIBLINEAR reads only LIBSVM, so it gets the same rows in that form."""
    file, svm = inputs[name], inputs[f"{data_of(name)}.svm"]
    model, other = inputs.folder / "model.json", inputs.folder / "liblinear.model"
    summary = fit(file, "--alpha", "max/100", repeats=1).summary
    alpha, rows = summary["alpha"], summary["rows"]
    train = "liblinear-train", "-s", 6, "-c", 1 / alpha / rows, svm, other
    predict, files = (NORMSGD, "predict", model, file), (svm, other, "/dev/null")
    jobs = {
        "fit": ((NORMSGD, "fit", file, "--alpha", "max/100", "-o", model), train),
        "predict": (predict, ("liblinear-predict", *files)),
        "predict --proba": ((*predict, "--proba"), ("liblinear-predict", "-b", 1, *files)),
    }
    for job, lines in jobs.items():
        runs = 100 if rows < 1000 else REPEATS
        mine, theirs = (_whole(inputs, *words, runs=runs) for words in lines)
        yield [name, job, duration(mine), duration(theirs), Ratio.of(theirs, mine)]


def reports(inputs: Inputs, name: str) -> Iterator[Row]:
    file, page = inputs[name], inputs.folder / "page.html"
    for flags in [], ["--l1-ratio", "0"]:
        plain, paged = fit(file, *flags), fit(file, *flags, "--report", page)
        weights, size = f"{plain.summary['nonzeros']:,}", f"{page.stat().st_size / 1e3:,.0f} kB"
        times = (duration(Timing(run.seconds, True)) for run in (plain, paged))
        yield [" ".join([name, *flags]), weights, *times, size]


def compare(inputs: Inputs, name: str) -> Iterator[Row]:
    page = inputs.folder / "page.html"
    timing = _whole(inputs, NORMSGD, "compare", inputs[name], "-o", page, runs=1)
    yield [name, duration(timing), f"{page.stat().st_size / 1e3:,.0f} kB"]


def growth(inputs: Inputs, name: str) -> Iterator[Row]:
    small, large = (
        fit(Inputs(inputs.folder, inputs.scale * k)[name], "--alpha", "max/100") for k in (0.2, 2)
    )
    seconds, peak = Ratio(large.seconds / small.seconds), Ratio(large.peak / small.peak)
    yield [name, duration(Timing(large.seconds, True)), f"{large.peak / 1e6:.0f} MB", seconds, peak]


SUITES = {
    read: (
        ["File", "Size", "normsgd", "Peer", "Its time", "Speed-up"],
        """short.csv long.csv wide.csv mixed.csv mixed-quoted.csv orders.csv short.csv.zst
        short.csv.gz short.parquet long.parquet mixed.parquet orders.parquet short.npy
        short-f32.npy short-fortran.npy words.npz words-csc.npz words-zipped.npz words.svm
        words.svm.gz words.svm.bz2""",
    ),
    commands: (["File", "Job", "normsgd", "LIBLINEAR", "Speed-up"], "tiny.svm tiny.csv words.svm"),
    reports: (["Fit", "Nonzeros", "Alone", "With --report", "Page"], "short.csv words.svm"),
    compare: (["File", "normsgd compare", "Page"], "tiny.csv words.svm"),
    growth: (
        ["File", "Time", "Peak", "Time over a tenth's", "Peak over a tenth's"],
        "short.csv wide.csv mixed.csv orders.csv mixed.parquet words.svm",
    ),
}


def main() -> None:
    suites = {suite.__name__: suite for suite in SUITES}
    parser = argparse.ArgumentParser("bench/run formats", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("suites", nargs="*", choices=suites, help="by default all")
    parser.add_argument("--only", nargs="+", metavar="FILE", help="these files, such as long.csv")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the rows")
    given = parser.parse_args()
    inputs = Inputs(given.folder, given.scale)
    for title in given.suites or suites:
        headings, names = SUITES[suites[title]]
        rows = (row for name in given.only or names.split() for row in suites[title](inputs, name))
        print_table(title, headings, rows)


if __name__ == "__main__":
    main()
