"""The benchmark's recordings, each of which is made when a row first needs it."""

import json
from dataclasses import replace
from functools import cache

from support import system_arm64, system_x86, tools
from support.recordings import ONE_SLICE, WORKLOADS, Log, Recording, make_workloads, record

# See fixtures/systems/x86/README.md.
X86_SYSTEMS = ["short-processes", "forking-server", "reloading", "jit", "whole-system", "text-pokes"]
# See fixtures/systems/arm64/README.md.
ARM_SYSTEM, DENSE_ARM_SYSTEM = "nvhe-process", "vhe-process-dense"
ARM_ROUNDS = 20
# /bin/true in this many processes.
COPIES = {"1000-copies": 1000, "10000-copies": 10_000}
# Three programs that take turns after every few branches.
SWITCHES = "many-switches"
# Python on a shared CoreSight sink, by the options that encode it.
DENSE, MANY_CPUS, ONE_CPU = "python-dense-etm", "python-64-etm", "python-1-etm"
SHARED_SINKS = {
    DENSE: "--threads=4 --dense-timestamps",
    MANY_CPUS: "--threads=64 --cpus=64",
    ONE_CPU: "--threads=64 --cpus=1",
}
# SPE on four CPUs: Python, and 40 processes of a small program.
PYTHON_SPE, DEMO_SPE = "python-spe", "demo-spe"
SPE = [PYTHON_SPE, DEMO_SPE]
# A trace from hardware, among other people's recordings.
SNAPSHOT = "bugfix-exact-match"


def workload(name: str, scale: int) -> Recording:
    """`scale` sets the length of the single programs."""
    if name in WORKLOADS:
        return _programs(scale)[name]
    if name in SHARED_SINKS:
        return _shared_sinks()[name]
    if name in COPIES:
        return _copies(name)
    if name == SWITCHES:
        mixed = _programs(1)["mixed-pt"]
        return record(mixed.path.with_name(f"{name}.data"), "pt-cpu --slice-blocks=100", mixed.logs, mixed.symfs)
    if name in SPE:
        return replace(_sampled(name), logs=())
    if name in X86_SYSTEMS:
        return _x86_systems()[name]
    if name == SNAPSHOT:
        snapshot = tools.RECORDINGS / "coresight" / SNAPSHOT
        return Recording(snapshot, snapshot)
    folder = system_arm64.make_recordings(ARM_ROUNDS)
    return Recording(folder / name, folder / name.split("-")[0] / "root")


def on_one_cpu(recording: Recording) -> Recording:
    """The same run as a recording in SHARED_SINKS, with a sink to itself."""
    return replace(recording, path=recording.path.with_name(f"{ONE_CPU}.data"))


@cache
def _programs(scale: int) -> dict[str, Recording]:
    return make_workloads(scale)


def _sampled(name: str) -> Recording:
    python = _programs(1)["python-etm"]
    path = python.path.with_name(f"{name}.data")
    if name == PYTHON_SPE:
        return record(path, "spe-cpu --threads=4", python.logs, python.symfs)
    symfs = tools.ROOT / "fixtures/programs/arm64"
    return record(path, "spe-cpu --sample-period=1", [Log(symfs / "demo", "arm64")] * 40, symfs)


def _copies(name: str) -> Recording:
    ls = _programs(1)["ls-pt"]
    log = Log(ls.path.with_name("true"), "x86-64")
    recording = record(ls.path.with_name(f"{name}.data"), f"pt-cpu {ONE_SLICE}", [log] * COPIES[name], ls.symfs)
    return replace(recording, logs=(), instructions=COPIES[name] * log.counts()["instructions"])


@cache
def _shared_sinks() -> dict[str, Recording]:
    python = _programs(1)["python-etm"]
    recordings = {}
    for name, options in SHARED_SINKS.items():
        path = python.path.with_name(f"{name}.data")
        recordings[name] = record(path, f"etm-cpu --shared-sink {options}", python.logs, python.symfs)
    return recordings


@cache
def _x86_systems() -> dict[str, Recording]:
    system = system_x86.cached_system("benchmark")
    summary = system.folder / "instructions.json"
    if not summary.exists():
        summary.write_text(json.dumps({name: system.true_instructions(name) for name in X86_SYSTEMS}))
        # They take 7 GB, and only their sums are needed.
        for truth in system.folder.glob("*.truth"):
            truth.unlink()
    instructions = json.loads(summary.read_text())
    root = system.folder / "root"
    recordings = {name: Recording(system.folder / f"{name}.data", root, (), instructions[name]) for name in X86_SYSTEMS}
    recordings["jit"] = replace(recordings["jit"], injected=system.folder / "jit-injected.data")
    return recordings
