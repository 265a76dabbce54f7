"""Tables, against scikit-learn's pipeline for accuracy and against polars for speed.

    python bench/tables.py accuracy adult.data.gz
    python bench/tables.py speed dense-tall.npz

It needs scikit-learn 1.10, adelie, pandas, polars and GNU time. NORMSGD names the command.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

# Importing adelie would otherwise pin its process to one core.
os.environ["OMP_PROC_BIND"] = "FALSE"

NORMSGD = os.environ.get("NORMSGD", str(Path(__file__).parents[1] / "target/release/normsgd"))
CORES = len(os.sched_getaffinity(0))
SPLITS = 3
REPEATS = 4
ACCURACY = 1e-6
PEERS = [(name, dtype) for name in ("adelie", "newton-cd-gram") for dtype in ("float32", "float64")]


def run(*words: object) -> tuple[str, float, float]:
    """A command's output, its seconds and its peak memory in MB."""
    start = time.perf_counter()
    command = ["time", "--format", "%M", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout, seconds, int(done.stderr.split()[-1]) * 1024 / 1e6


def accuracy(data: Path, scratch: Path) -> None:
    import pandas as pd
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    table = pd.read_csv(data, header=None, skipinitialspace=True)
    print("| Split | normsgd | scikit-learn |\n| --- | --- | --- |")
    for seed in range(SPLITS):
        train, test = train_test_split(table, test_size=0.2, random_state=seed)
        for part, name in (train, "train.csv"), (test, "test.csv"):
            part.to_csv(scratch / name, header=False, index=False)
        run(NORMSGD, "fit", scratch / "train.csv", "--alpha", "cv", "-o", scratch / "m.json")
        labels = run(NORMSGD, "predict", scratch / "m.json", scratch / "test.csv")[0].splitlines()
        ours = np.mean(np.array(labels) == test.iloc[:, -1].to_numpy())

        encode = make_column_transformer(
            (StandardScaler(), make_column_selector(dtype_include="number")),
            remainder=OneHotEncoder(handle_unknown="ignore"),
        )
        pipeline = make_pipeline(encode, LogisticRegressionCV(max_iter=1000))
        train, test = train.rename(columns=str), test.rename(columns=str)
        pipeline.fit(train.iloc[:, :-1], train.iloc[:, -1])
        theirs = pipeline.score(test.iloc[:, :-1], test.iloc[:, -1])
        print(f"| {seed} | {ours:.2%} | {theirs:.2%} |")


def solve(name: str, x: Any, y: Any, alpha: float, tolerance: float) -> tuple[Any, float]:
    """The weights and the intercept of L1 logistic regression, by a peer."""
    if name == "adelie":
        import adelie

        state = adelie.grpnet(
            adelie.matrix.dense(x, n_threads=CORES),
            adelie.glm.binomial((y > 0).astype(x.dtype)),
            lmda_path=np.array([alpha]),
            tol=tolerance,
            irls_tol=tolerance,
            newton_tol=1e-12 if x.dtype == np.float64 else 1e-5,
            early_exit=False,
            n_threads=CORES,
            progress_bar=False,
        )
        return state.betas[-1].toarray().ravel(), state.intercepts[-1]
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(alpha=alpha * len(y), l1_ratio=1, solver=name, tol=tolerance)
    model.fit(x, y)
    return model.coef_.ravel(), model.intercept_[0]


def peer_from_file(csv: str, name: str, dtype: str, alpha: str, tolerance: str) -> None:
    """Prints the seconds from the file to an array, and to a model. Imports are off the clock."""
    import polars as pl

    __import__("adelie" if name == "adelie" else "sklearn.linear_model")
    names = pl.read_csv(csv, n_rows=1).columns
    start = time.perf_counter()
    frame = pl.read_csv(csv, schema=dict.fromkeys(names, getattr(pl, dtype.title())))
    x, y = frame.drop("y").to_numpy(order="fortran"), frame["y"].to_numpy()
    del frame
    read = time.perf_counter() - start
    solve(name, x, y, float(alpha), float(tolerance))
    print(json.dumps([time.perf_counter() - start, read]))


def fastest_peer(x: Any, y: Any, alpha: float, optimum: float) -> tuple[str, str, float]:
    """The peer, precision and loosest tolerance that reach the optimum soonest."""
    found = []
    for name, dtype in PEERS:
        columns = np.asfortranarray(x, dtype)
        solve(name, np.asfortranarray(columns[:100]), y[:100], alpha, 0.1)
        for tolerance in 10.0 ** -np.arange(2, 10):
            start = time.perf_counter()
            w, b = solve(name, columns, y, alpha, tolerance)
            seconds = time.perf_counter() - start
            objective = np.logaddexp(0, -y * (x @ w + b)).mean() + alpha * np.abs(w).sum()
            if objective <= optimum * (1 + ACCURACY):
                found.append((seconds, name, dtype, tolerance))
                break
    return min(found)[1:]


def speed(data: Path, scratch: Path) -> None:
    import polars as pl

    arrays, csv = np.load(data), scratch / "table.csv"
    x, y = arrays["X"], arrays["y"]
    pl.DataFrame(x).with_columns(y=pl.Series(y)).write_csv(csv)
    # The peers do not standardise, so neither do we: both then minimise the same objective.
    ours = [NORMSGD, "fit", csv, "--no-standardize", "--json", "-o", scratch / "m.json"]
    fit = json.loads(run(*ours)[0])
    name, dtype, tolerance = fastest_peer(x, y, fit["alpha"], fit["objective"])
    theirs = [sys.executable, __file__, "peer", csv, name, dtype, fit["alpha"], tolerance]

    # Each tool's runs are consecutive: in a virtual machine, memory that has lain free is slow.
    mine, other = [], []
    for _ in range(REPEATS):
        output, seconds, memory = run(*ours)
        mine.append((seconds, json.loads(output)["seconds"]["read"], memory))
    for _ in range(REPEATS):
        output, _, memory = run(*theirs)
        other.append((*json.loads(output), memory))
    print("| Tool | File to model | Of which reading | Peak memory |\n| --- | --- | --- | --- |")
    for tool, runs in ("normsgd", mine), (f"polars, {name} ({dtype}, tol {tolerance:g})", other):
        print("| {} | {:.2f} s | {:.2f} s | {:,.0f} MB |".format(tool, *min(runs)))
    print(f"\nnormsgd is {min(other)[0] / min(mine)[0]:.1f}× faster.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["peer"]:
        peer_from_file(*sys.argv[2:])
        sys.exit()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("suite", choices=["accuracy", "speed"])
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"accuracy": accuracy, "speed": speed}[arguments.suite](arguments.data, Path(folder))
