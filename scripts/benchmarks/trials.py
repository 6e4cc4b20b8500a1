"""Running one contestant in a process of its own, with a cap on its time and a watch on its memory."""

import multiprocessing
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

import psutil

# A contestant warms up, yields its work as a function to time, and then may yield what it found.
Contestant = Callable[[], Iterator[Any]]
# A run is repeated, and its median taken, until this much time or this many runs are spent.
_REPEAT_SECONDS, _MOST_RUNS = 30, 9


@dataclass
class Peaks:
    """The most resident memory of any one process, in bytes."""

    jvm: int = 0
    python: int = 0
    worker: int = 0

    def sample(self, root: psutil.Process) -> None:
        with suppress(psutil.Error):
            for process in [root, *root.children(recursive=True)]:
                is_worker = any(parent.name() == "java" for parent in process.parents())
                if is_worker and not process.name().startswith(("python", "java")):
                    # A command that the JVM is about to run, which for a moment has all its memory.
                    continue
                kind = "jvm" if process.name() == "java" else "worker" if is_worker else "python"
                setattr(self, kind, max(getattr(self, kind), process.memory_info().rss))

    def __str__(self) -> str:
        return ", ".join(f"{kind} {size / 2**20:,.0f} MB" for kind, size in vars(self).items() if size)


@contextmanager
def watched_memory() -> Iterator[Peaks]:
    """The peaks of this process and those that it started, during the block."""
    peaks, done = Peaks(), threading.Event()

    def watch() -> None:
        while not done.wait(0.25):
            peaks.sample(psutil.Process())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peaks
    finally:
        done.set()


@dataclass
class Trial:
    seconds: float
    finished: bool = True
    peaks: Peaks = field(default_factory=Peaks)
    found: Any = None

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s" if self.finished else f"over {self.seconds:.0f} s"


def run_trial(contestant: Contestant, cap: float = 3600) -> Trial:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_compete, args=(contestant, theirs))
    process.start()
    theirs.close()
    root, peaks = psutil.Process(process.pid), Peaks()
    times: list[float] = []
    try:
        while ours.recv() == "starting":
            deadline = time.monotonic() + cap
            while not ours.poll(0.5):
                peaks.sample(root)
                if time.monotonic() > deadline and not times:
                    return Trial(cap, finished=False, peaks=peaks)
            times.append(ours.recv())
        peaks.sample(root)
        found = ours.recv()
        process.join(30)
        return Trial(statistics.median(times), peaks=peaks, found=found)
    finally:
        with suppress(psutil.Error):
            for started in [*root.children(recursive=True), root]:
                started.kill()
        process.join()


def _compete(contestant: Contestant, parent: Connection) -> None:
    steps = contestant()
    work = next(steps)
    spent = 0.0
    for _ in range(_MOST_RUNS):
        parent.send("starting")
        started = time.perf_counter()
        work()
        seconds = time.perf_counter() - started
        parent.send(seconds)
        if (spent := spent + seconds) > _REPEAT_SECONDS:
            break
    parent.send("done")
    parent.send(next(steps, None))
    steps.close()  # type: ignore[attr-defined]
