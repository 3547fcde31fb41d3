"""What is measured of one job alone. Each gauge fills in a result."""

from collections.abc import Callable

from support.recordings import Recording

from .measure import Run, RunFailed, best_seconds, peak_heap_mib, stack_samples
from .results import Result

Gauge = Callable[[Result, Run, Recording], None]

# Frames of what only one thread can do at a time, inside the part that all threads run.
SERIAL = ["ordered::merge::", "scheduler::next_window", "output::Destination::write"]
PARALLEL = "ptframe_engine::ordered::scheduler::"


def heap(result: Result, job: Run, recording: Recording) -> None:
    result.heap_mib = peak_heap_mib(job)
    # With --kcore, a recording is a folder.
    data = recording.path / "data" if recording.path.is_dir() else recording.path
    result.remark = f"{best_seconds(job, 1) * 1e9 / data.stat().st_size:.1f} ns for each byte"


def serial_share(result: Result, job: Run, _: Recording) -> None:
    stacks = stack_samples(job)
    merging = sum(any(frame in stack for frame in SERIAL) for stack in stacks)
    outside = sum(PARALLEL not in stack for stack in stacks)
    if outside > len(stacks) / 2:
        raise RunFailed("the profile has no call stacks: ptframe needs its symbols")
    share = (merging + outside) / len(stacks)
    limits = " and ".join(f"{1 / (share + (1 - share) / cores):.0f} times on {cores}" for cores in (16, 64))
    result.remark = (
        f"{merging / len(stacks):.1%} merges and writes, {outside / len(stacks):.1%} starts and ends, "
        f"which allows {limits} cores"
    )
