"""The runs of networks.py. Each is done once and kept, so a comparison can go on later.

After a change to a method, delete its lines from runs.jsonl.
"""

import json
import sys
import time
import tomllib
from pathlib import Path
from typing import Any

import torch

import networks_methods as methods
from networks_tasks import TASKS, accuracy, example

Run = dict[str, Any]


def rows(words: list[str]) -> list[Run]:
    """The rows of networks.toml whose task, method and size include all these words."""
    every = tomllib.loads(Path(__file__).with_name("networks.toml").read_text())["row"]
    return [
        row
        for row in every
        if {row["task"], row["method"], *map(str, row.get("size", {}).values())} >= set(words)
    ]


class Trials:
    def __init__(self, folder: Path):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.log = folder, folder / "runs.jsonl"
        self.log.touch()
        self.done = [json.loads(line) for line in self.log.read_text().splitlines()]

    def tried(self, row: Run) -> list[Run]:
        """The finished tries. They all have seed 0."""
        return [run for job in _tries(row) for run in self.done if run["job"] == job]

    def best(self, row: Run) -> list[Run]:
        """The finished seeds of the try that validates best."""
        if not (tried := self.tried(row)):
            return []
        job = max(tried, key=lambda run: run["validation"])["job"]
        return [run for run in self.done if {**run["job"], "seed": 0} == job]

    def complete(self, row: Run, tries: int, seeds: int) -> None:
        for job in _tries(row)[:tries]:
            self._run(job)
        for seed in range(1, seeds if tries else 0):
            self._run({**self.best(row)[0]["job"], "seed": seed})

    def _run(self, job: Run) -> None:
        if any(run["job"] == job for run in self.done):
            return
        task = TASKS[job["task"]]
        _, validation, test = task.load()
        torch.manual_seed(job["seed"])
        start = time.process_time()
        model = getattr(methods, job["method"])(task, **job["setting"])
        run = {
            "job": job,
            "seconds": round(time.process_time() - start, 1),
            "validation": accuracy(model, validation),
            "test": accuracy(model, test),
            "parameters": example.size(model),
            "nonzeros": sum(int(p.count_nonzero()) for p in methods.matrices(task.prunable(model))),
        }
        if job["task"] == "cnn":
            run["network"] = f"{time.time_ns()}.pt"
            torch.save(model, self.folder / run["network"])
        print(json.dumps(run), file=sys.stderr)
        with self.log.open("a") as log:
            print(json.dumps(run), file=log)
        self.done.append(run)


def _tries(row: Run) -> list[Run]:
    settings = ({**row.get("size", {}), **setting} for setting in row["tries"])
    return [dict(task=row["task"], method=row["method"], setting=s, seed=0) for s in settings]
