"""Recordings of logged executions, and the commands that decode them."""

import fcntl
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import tools
from .tools import Command

FIRST_PID = 4001
PROGRAMS = ["demo", "recursion", "tail_calls", "long_jump", "retpoline", "coroutine", "shapes"]
# perf names the code of `coroutine` after a variable, whose segment has the same offset in the file.
NAMED_BY_PERF = [name for name in PROGRAMS if name != "coroutine"]
ONE_SLICE = "--slice-blocks=1000000000"
SOURCE_MAP = f"--source-map=/ptframe/src={tools.ROOT / 'fixtures/programs'}"
# The fixtures have an MTC packet or an ETM timestamp every 800 ticks at 2.4 GHz.
TIMING_PERIOD_NS = 334

# The logs in each workload, in the order of their process ids.
WORKLOADS = {
    "ls-pt": ["ls"],
    "python-pt": ["python3"],
    "python-noretcomp-pt": ["python3"],
    "gzip-pt": ["gzip"],
    "cc1-pt": ["cc1"],
    "mixed-pt": ["python3", "gzip", "cc1"],
    "mixed-cyc-pt": ["python3", "gzip", "cc1"],
    "mawk-pt": ["mawk"],
    "xz-pt": ["xz"],
    "random-pt": ["random"],
    "gzip-bts": ["gzip-short"],
    "python-etm": ["python3-arm"],
    "python-cpu-etm": ["python3-arm"],
}


@dataclass(frozen=True)
class Log:
    """An execution as QEMU logged it."""

    path: Path
    isa: str

    def branches(self) -> Command:
        """Prints `from to` for each taken branch."""
        return [tools.builder(), "branches", self.isa, self.path]

    def counts(self) -> dict[str, int]:
        """`instructions` and `taken_branches`."""
        counts: dict[str, int] = json.loads(tools.output([tools.builder(), "counts", self.isa, self.path]))
        return counts


@dataclass(frozen=True)
class Recording:
    path: Path
    symfs: Path
    logs: Sequence[Log] = ()
    # How many instructions ran, for a recording without such logs.
    instructions: int | None = None
    # The recording after `perf inject --jit`, if perf needs that.
    injected: Path | None = None

    def ptframe(self, subcommand: str, *options: str | Path) -> Command:
        return [tools.ptframe(), subcommand, "-i", self.path, "--symfs", self.symfs, *options]

    def perf(self, *options: str | Path, binary: Path | None = None) -> Command:
        """`perf script`. Without `--symfs` it would read code from separate debug files."""
        return [binary or tools.perf(), "script", "-i", self.injected or self.path, "--symfs", self.symfs, *options]

    def count(self, key: str) -> int:
        """A count of the logs, over all processes."""
        return sum(log.counts()[key] for log in self.logs)


def isa_of(encoding: str) -> str:
    return "arm64" if encoding.startswith(("etm", "spe")) else "x86-64"


def compile_program(source: str, isa: str, flags: str, binary: Path) -> None:
    """Builds a file of programs/ with DWARF. For Arm it is static, so that QEMU needs no libraries."""
    path = tools.ROOT / "tests/peers/programs" / source
    if path.suffix == ".rs":
        command = ["rustc", flags.replace("-O", "-Copt-level=")]
    else:
        command = ["gcc" if path.suffix == ".c" else "g++", *flags.split()]
        if isa == "arm64":
            command = [f"aarch64-linux-gnu-{command[0]}", *command[1:], "-static"]
    tools.output([*command, "-g", "-o", binary, path])


def record(path: Path, encoding: str, logs: Sequence[Log], symfs: Path) -> Recording:
    """`encoding` is a format of `ptframe-fixtures record` and its options, such as `pt --long-tnt`."""
    name, *options = encoding.split()
    tools.output([tools.builder(), "record", name, path, *(log.path for log in logs), f"--root={symfs}", *options])
    return Recording(path, symfs, logs)


def record_with_files(folder: Path, encoding: str, log: Log) -> Recording:
    """Records a run of a program that uses libraries. `folder` gets a copy of each file that it mapped."""
    meta = log.path.with_suffix(".meta").read_text().splitlines()
    files = {line.split()[4] for line in meta if line.startswith("M ")} - {"//anon"}
    tools.output(["cp", "--parents", *files, folder])
    return record(folder / "perf.data", encoding, [log], folder)


def record_programs(folder: Path, encoding: str, *names: str) -> Recording:
    """Records programs of fixtures/programs, which run at once."""
    isa = isa_of(encoding)
    symfs = tools.ROOT / "fixtures/programs" / isa
    return record(folder / "perf.data", encoding, [Log(symfs / name, isa) for name in names], symfs)


def make_workloads(scale: int) -> dict[str, Recording]:
    """The workloads, by name. They are made again when the builder's source has changed."""
    folder = tools.CACHE / f"workloads-{scale}"
    folder.mkdir(parents=True, exist_ok=True)
    stamp, version = folder / "version", _builder_version()
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != version:
            stamp.unlink(missing_ok=True)
            script = tools.ROOT / "fixtures/make-workloads"
            tools.output(["env", f"PTFRAME_FIXTURES_BIN={tools.builder()}", script, folder, str(scale)], timeout=7200)
            stamp.write_text(version)
    return {name: _workload(folder, name) for name in WORKLOADS}


def _workload(folder: Path, name: str) -> Recording:
    isa, symfs = ("arm64", "arm64") if name.endswith("etm") else ("x86-64", "root")
    return Recording(folder / f"{name}.data", folder / symfs, [Log(folder / log, isa) for log in WORKLOADS[name]])


def _builder_version() -> str:
    patterns = ["fixtures/src/**/*.rs", "fixtures/log-*", "fixtures/*workload*", "fixtures/*.c", "sdk/testkit/src/recording/*.rs"]
    sources = sorted(path for pattern in patterns for path in tools.ROOT.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
