"""Runs one command on chosen cores, for its time or its heap."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Literal

from support import tools
from support.compare import shell
from support.tools import Command

Sink = Literal["null", "pipe", "file"]
# A run that takes longer varies little, and is not repeated.
LONG_SECONDS = 3.0
# Two commands of ptframe's take turns for at least this long.
TURNS_SECONDS = 5.0


class RunFailed(Exception):
    pass


@dataclass(frozen=True)
class Run:
    label: str
    command: Command
    cores: int = 1
    sink: Sink = "null"
    # A peer's time does not depend on ptframe, so it can be kept from an earlier run.
    peer: bool = False
    # It takes minutes, so it runs beside its rivals.
    races: bool = False
    # A number that the command must print, to show that it did the work.
    prints: int | None = None


def best_seconds(run: Run, repeats: int) -> float:
    """The shortest wall time."""
    times: list[float] = []
    while len(times) < repeats and min(times, default=0) < LONG_SECONDS:
        times.append(_seconds(run))
    return min(times)


def best_seconds_in_turns(runs: list[Run], repeats: int) -> list[float]:
    """The shortest wall time of each. They take turns, so that a slow spell of the machine meets them all."""
    rounds: list[list[float]] = []
    while len(rounds) < repeats or sum(map(sum, rounds)) < TURNS_SECONDS:
        rounds.append([_seconds(run) for run in runs])
    return [min(times) for times in zip(*rounds, strict=True)]


def best_seconds_beside(run: Run, neighbour: Run, repeats: int) -> float:
    """The shortest wall time while a long command loads another core."""
    with _started(neighbour, skipped_cores=1):
        return best_seconds(run, repeats)


def race(runs: list[Run]) -> tuple[float, Run]:
    """Starts each on a core of its own, and ends the others when the first is done."""
    with ExitStack() as stack:
        started = [stack.enter_context(_started(run, skipped_cores=index)) for index, run in enumerate(runs)]
        while not (ended := [index for index, (process, _) in enumerate(started) if process.poll() is not None]):
            time.sleep(0.01)
        return time.perf_counter() - started[ended[0]][1], runs[ended[0]]


def _seconds(run: Run) -> float:
    with _started(run) as (process, start):
        process.wait()
        return time.perf_counter() - start


def peak_heap_mib(run: Run) -> float:
    """The most resident anonymous memory, sampled every millisecond. Mapped files do not count."""
    peak = 0
    with _started(run) as (process, _):
        while process.poll() is None:
            with suppress(OSError):
                if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    peak = max(peak, int(found[1]))
            time.sleep(0.001)
    return peak / 1024


def stack_samples(run: Run) -> list[str]:
    """The call stack, as text, every 5 ms of CPU time."""
    with tempfile.TemporaryDirectory(dir=tools.CACHE) as folder:
        data = Path(folder) / "perf.data"
        record = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "200", "--call-graph", "dwarf,32768", "-o"]
        best_seconds(replace(run, command=[*record, data, *run.command]), 1)
        return tools.output(["perf", "script", "-i", data, "-F", "ip,sym", "--no-inline"]).strip().split("\n\n")


@contextmanager
def _started(run: Run, skipped_cores: int = 0) -> Iterator[tuple["subprocess.Popen[bytes]", float]]:
    """A process that is still running at the end is killed."""
    allowed = os.sched_getaffinity(0)
    if len(cores := sorted(allowed, reverse=True)[skipped_cores:][: run.cores]) < run.cores:
        raise RunFailed(f"needs {skipped_cores + run.cores} cores")
    with _opened(run.sink if run.prints is None else "file") as sink, tempfile.TemporaryFile() as errors:
        # The child inherits the pinning, which spares the shortest runs the cost of starting taskset.
        os.sched_setaffinity(0, cores)
        try:
            start = time.perf_counter()
            process = subprocess.Popen(run.command, stdin=subprocess.DEVNULL, stdout=sink, stderr=errors)
        finally:
            os.sched_setaffinity(0, allowed)
        with process:
            try:
                yield process, start
            finally:
                if is_unfinished := process.poll() is None:
                    process.kill()
        if is_unfinished:
            return
        if process.returncode != 0:
            errors.seek(0)
            reason = " ".join(errors.read(300).decode(errors="replace").split())
            raise RunFailed(f"`{shell(run.command)}` exited with {process.returncode}: {reason}")
        if run.prints is not None and sink is not None:
            sink.seek(0)
            if (printed := int(sink.read())) != run.prints:
                raise RunFailed(f"{run.label} printed {printed}, not {run.prints}")


@contextmanager
def _opened(sink: Sink) -> Iterator[IO[bytes] | None]:
    if sink == "pipe":
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as reader:
            yield reader.stdin
    elif sink == "file":
        with tempfile.TemporaryFile(dir=tools.CACHE) as file:
            yield file
    else:
        with open(os.devnull, "wb") as null:
            yield null
