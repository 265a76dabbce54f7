"""Timing in a child process, which is stopped if it runs past a cap.

The child is a fork, so it shares the parent's data and compiled code. The parent must stay on one
thread, since OpenMP does not survive a fork.
"""

import gc
import multiprocessing
import os
import resource
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

from threadpoolctl import threadpool_limits

R = TypeVar("R")
T = TypeVar("T")

CORES = len(os.sched_getaffinity(0))
FORK = multiprocessing.get_context("fork")


@dataclass(frozen=True)
class Clock:
    """A way to tell the time, its timer, and how long repeats of a job may go on."""

    now: Callable[[], float]
    timer: int
    patience: float


def _cpu_seconds() -> float:
    # The process's own clock turns coarse while its timer runs; the thread's does not.
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.thread_time() + children.ru_utime + children.ru_stime


WALL = Clock(time.perf_counter, signal.ITIMER_REAL, patience=1.5)
CPU = Clock(_cpu_seconds, signal.ITIMER_PROF, patience=0.1)
_TIMER_SIGNALS = (signal.SIGALRM, signal.SIGPROF)


@dataclass(frozen=True)
class Timing(Generic[T]):
    """The best time and what was found in that run; or the cap and nothing."""

    seconds: float
    found: T | None = None

    @property
    def capped(self) -> bool:
        return self.found is None

    def result(self) -> T:
        if self.found is None:
            raise TimeoutError(f"a run that is needed took over {self.seconds:g} s; raise --cap")
        return self.found


def timed(
    job: Callable[[], R],
    examine: Callable[[R], T],
    cap: float,
    clock: Clock = WALL,
    threads: int = CORES,
) -> Timing[T]:
    """Times `job` at its best, and then, off the clock, examines what it returned.

    The job runs three times if the clock has the patience, and a very short one more often.
    """

    def child(pipe: Connection) -> None:
        threadpool_limits(threads)
        gc.freeze()
        runs: list[tuple[float, R]] = []
        spent = 0.0
        while spent < (clock.patience if len(runs) < 3 else clock.patience / 10):
            signal.setitimer(clock.timer, 0 if runs else cap)
            start = clock.now()
            returned = job()
            runs.append((clock.now() - start, returned))
            signal.setitimer(clock.timer, 0)
            spent += runs[-1][0]
        seconds, returned = min(runs, key=lambda run: run[0])
        pipe.send(Timing(seconds, examine(returned)))

    receiver, sender = FORK.Pipe(duplex=False)
    process = FORK.Process(target=child, args=(sender,))
    process.start()
    sender.close()
    try:
        timing: Timing[T] = receiver.recv()
    except EOFError:
        process.join()
        if -(process.exitcode or 0) not in _TIMER_SIGNALS:
            raise ChildProcessError(f"a solver ended with status {process.exitcode}") from None
        return Timing(cap)
    process.join()
    return timing


def once(job: Callable[[], R], examine: Callable[[R], Any] = lambda _: True) -> Timing[Any]:
    """Times one run of `job`, in a process that has none of its memory or threads yet."""
    return timed(job, examine, 0, Clock(WALL.now, WALL.timer, patience=1e-9))


def command(*words: object) -> subprocess.CompletedProcess[str]:
    """Runs a program within a timed job, under the job's cap."""
    left = {clock.timer: signal.getitimer(clock.timer)[0] for clock in (WALL, CPU)}

    def inherit_timers() -> None:
        for timer, seconds in left.items():
            signal.setitimer(timer, seconds)

    # Without a hook the program starts by vfork, which is milliseconds quicker from a big parent.
    hook = inherit_timers if any(left.values()) else None
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, preexec_fn=hook)
    if -done.returncode in _TIMER_SIGNALS:
        signal.raise_signal(-done.returncode)
    if done.returncode:
        raise ChildProcessError(f"{words[0]} failed: {done.stderr}")
    return done


_jobs: list[Callable[[], Any]] = []


def _run_job(index: int) -> Any:
    return _jobs[index]()


def in_parallel(jobs: Sequence[Callable[[], T]], processes: int) -> list[T]:
    """Shares jobs among processes of one thread each, which inherit them with no copying."""
    if processes == 1:
        return [job() for job in jobs]
    _jobs[:] = jobs
    with threadpool_limits(1), FORK.Pool(processes) as pool:
        return pool.map(_run_job, range(len(jobs)), chunksize=1)
