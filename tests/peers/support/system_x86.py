"""The recordings of fixtures/systems/x86, made on demand and kept in the user's cache."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from support import branch_truth, tools
from support.branch_truth import Comparison

SYSTEMS = tools.ROOT / "fixtures/systems"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ptframe/systems/x86"
# Each takes about 900 MB. Several checkouts may share the cache, so it keeps more than one.
MAX_CACHED_SYSTEMS = 4
# How the guest runs `ptframe record`.
RECORD_OPTIONS = [[], ["--kernel"], ["--per-thread"], ["--snapshot"]]

# In nanoseconds. The plugin sends the time after any pause of 32 µs, and at each sync point.
MAX_TIME_ERROR = 50_000
MAX_TIME_ERROR_WITHOUT_MTC = 2_000_000
MAX_TIME_IN_INTERRUPT = 20_000


class TwinChains(NamedTuple):
    """One moment's call chain, innermost frame first, by the kernel's unwinder and from the trace."""

    time: int
    unwound: list[int]
    traced: list[int]
    # Whether the thread is still in the function that ends a context switch, under which tracing starts.
    is_switching_in: bool

    @property
    def traced_in_kernel(self) -> list[int]:
        return list(takewhile(_is_in_kernel, self.traced))

    def __repr__(self) -> str:
        unwound = " ".join(map(hex, self.unwound))
        traced = " ".join(map(hex, self.traced))
        return f"at {self.time / 1e9:.9f}:\n  unwound {unwound}\n  traced  {traced}"


@dataclass(frozen=True)
class System:
    folder: Path

    def ptframe(self, command: str, name: str, *options: str | Path) -> list[str | Path]:
        return [tools.ptframe(), command, *self._inputs(name), *options]

    def perf(self, name: str, *options: str | Path) -> list[str | Path]:
        return [tools.perf(), "script", "--force", *self._inputs(name), *options]

    def _inputs(self, name: str) -> list[str | Path]:
        return ["-i", self.folder / f"{name}.data", "--symfs", self.folder / "root"]

    def kernel_symbol(self, name: str) -> int:
        """All recordings are of one boot."""
        with (self.folder / "system.data/kcore_dir/kallsyms").open() as lines:
            return next(int(line.split()[0], 16) for line in lines if line.endswith(f" {name}\n"))

    def interrupt_times(self, name: str) -> dict[tuple[int, int], list[int]]:
        """When each thread was interrupted at each address."""
        times = defaultdict(list)
        with (self.folder / f"{name}.truth").open() as lines:
            for _, thread, time, *_, source, _ in (line.split() for line in lines if " interrupt " in line):
                times[int(thread), int(source, 16)].append(int(time))
        return times

    def true_instructions(self, name: str) -> int:
        with (self.folder / f"{name}.truth").open() as lines:
            return sum(int(line.split(" ", 4)[3]) for line in lines)


@cache
def compare(system: System, name: str, *options: str, with_perf: bool = False) -> Comparison:
    """What ptframe, or perf, makes of a recording, against its truth."""
    per_thread = name.endswith("per-thread")
    fields = branch_truth.PER_THREAD_OPTIONS if per_thread else branch_truth.PER_CPU_OPTIONS
    command = system.perf(name) if with_perf else system.ptframe("decode", name)
    lines = tools.output([*command, *fields, *options]).splitlines()
    truth = branch_truth.read_truth(system.folder / f"{name}.truth", per_thread=per_thread)
    window = MAX_TIME_ERROR_WITHOUT_MTC if name == "no-mtc" else MAX_TIME_ERROR
    return branch_truth.compare(truth, lines, system.kernel_symbol("__switch_to"), window)


def twin_call_chains(system: System) -> list[TwinChains]:
    """The kernel's samples in the recording `sampled`, paired by the interrupt that took them."""
    command = system.ptframe("decode", "sampled", "--itrace=G1024", "--format=jsonl")
    samples = [json.loads(line) for line in tools.output(command).splitlines()]
    interrupts = system.interrupt_times("sampled")
    unpaired = {}
    twins = []
    for sample in filter(_is_unwound_reliably, samples):
        place = (sample["tid"], int(sample["ip"]["address"], 16))
        chain = [int(frame["address"], 16) for frame in sample["callchain"]]
        if sample["event"] == "unwound":
            unpaired[place] = (sample["time"], chain, _is_switching_in(sample["callchain"]))
        elif place in unpaired:
            time, unwound, is_switching_in = unpaired.pop(place)
            # Two interrupts in a row can come at one address, such as the end of an unlock, with other callers.
            is_later_interrupt = any(time < start < sample["time"] for start in interrupts[place])
            if sample["time"] - time < MAX_TIME_IN_INTERRUPT and not is_later_interrupt:
                twins.append(TwinChains(time, _through_kernel(unwound), _through_kernel(chain), is_switching_in))
    return twins


def _is_switching_in(chain: list[dict[str, Any]]) -> bool:
    """Whether a chain is in the function that ends a context switch, or in the thunk through which that returns."""
    names = [frame["sym"] or "" for frame in chain]
    is_returning = names[1:2] == ["__schedule"] and names[0].endswith("return_thunk")
    return is_returning or any(name.startswith("finish_task_switch") for name in names)


def _is_unwound_reliably(sample: dict[str, Any]) -> bool:
    """A retpoline overwrites its return address with its target, which misleads the kernel's unwinder.

    That lasts into the return thunk through which it leaves, whose "caller" is then the start of a function.
    """
    ip, callers = sample["ip"], sample["callchain"][1:]
    name = ip["sym"] or ""
    ends_retpoline = name.endswith("return_thunk") and bool(callers) and callers[0]["symoff"] == 0
    return _is_in_kernel(int(ip["address"], 16)) and not name.startswith("__x86_indirect_thunk") and not ends_retpoline


def _is_in_kernel(address: int) -> bool:
    return address >> 63 == 1


def _through_kernel(chain: list[int]) -> list[int]:
    """Up to the first frame in user space. Beyond that the kernel needs frame pointers, which Debian's code lacks."""
    kernel_frames = list(takewhile(_is_in_kernel, chain))
    return chain[: len(kernel_frames) + 1]


def cached_system(script: str = "recordings") -> System:
    """The system that runs this script of the guest's."""
    folder = CACHE / f"system-{script}-{_cache_key()}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Folders are made and removed under this name, so that a half of one is never taken for whole.
        unfinished = CACHE / "unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        if not folder.exists():
            command = [SYSTEMS / "x86/make-system", unfinished, tools.ptframe(), SYSTEMS / "x86/guest" / script]
            tools.output(command, timeout=2400)
            unfinished.rename(folder)
        folder.touch()
        by_last_use = sorted(CACHE.glob("system-*"), key=lambda path: path.stat().st_mtime)
        for unused in by_last_use[:-MAX_CACHED_SYSTEMS]:
            unused.rename(unfinished)
            shutil.rmtree(unfinished)
    return System(folder)


def _cache_key() -> str:
    digest = hashlib.sha256()
    packet_builder = [tools.ROOT / "fixtures/src/packets" / name for name in ["pt.rs", "pattern.rs"]]
    for path in [SYSTEMS / "debian.sh", *packet_builder, *sorted(SYSTEMS.glob("x86/**/*"))]:
        if path.is_file() and path.suffix != ".md":
            digest.update(path.read_bytes())
    kernel = [os.environ.get(variable) for variable in ["KERNEL_SUITE", "KERNEL_OPTIONS"]]
    digest.update(repr([kernel, *_record_commands()]).encode())
    return digest.hexdigest()[:16]


def _record_commands() -> Iterator[str]:
    """The recordings depend on ptframe only through the arguments that it gives perf."""
    with tempfile.TemporaryDirectory() as root:
        tools.output([SYSTEMS / "mock-pmu/make-root", root])
        for options in RECORD_OPTIONS:
            command = tools.output([tools.ptframe(), "record", "--dry-run", "--system-root", root, *options, "true"])
            yield command.partition(" record ")[2]
