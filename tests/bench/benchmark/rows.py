"""What is measured: each row is a job of ptframe's, what it is set against, and a target."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from support import tools
from support.recordings import WORKLOADS, Recording

from . import drivers, gauges
from .measure import Run, RunFailed, Sink
from .workloads import (
    ARM_SYSTEM,
    COPIES,
    DENSE,
    DENSE_ARM_SYSTEM,
    MANY_CPUS,
    SNAPSHOT,
    SPE,
    SWITCHES,
    X86_SYSTEMS,
    on_one_cpu,
)

PT = [name for name in WORKLOADS if name.endswith("pt") and name not in ("ls-pt", "random-pt")]
ETM = ["python-etm", "python-cpu-etm"]
# perf takes three minutes to print the system with text pokes, which differs only in its decoding.
PRINTED = [name for name in X86_SYSTEMS if name != "text-pokes"]
OUTPUTS = ["short-processes", "forking-server"]
DRIVERS = tools.ROOT / "tests/bench/drivers"
DEFAULT_ROWS = "real-*,growth-*,output-*,pt-stats,pt-random"

Runs = Callable[[Recording], list[Run]]


@dataclass(frozen=True)
class Alone:
    gauge: gauges.Gauge


@dataclass(frozen=True)
class Row:
    """The ratio is the fastest of `against` over `job`."""

    name: str
    title: str
    workloads: Sequence[str]
    job: Runs
    against: Runs | Alone
    target: float | None
    headline: bool = False


def ptframe(words: str, cores: int = 1, sink: Sink = "null", more: Callable[[Recording], str] | None = None) -> Runs:
    """`more` gives one further argument."""

    def runs(recording: Recording) -> list[Run]:
        subcommand, *options = words.split()
        if subcommand == "export":
            # Each format has its own name, because some write a folder and others a file.
            options += ["-o", str(tools.CACHE / f"exported-{options[options.index('--format') + 1]}")]
        options += [more(recording)] if more else []
        label = f"ptframe {words} -j{cores}" + (f" ({more.__name__})" if more else "")
        return [Run(label, recording.ptframe(subcommand, *options, f"-j{cores}"), cores, sink)]

    return runs


@cache
def perf_binaries() -> dict[str, Path]:
    paths = [Path("/usr/bin/perf"), *([tools.perf()] if os.environ.get("PTFRAME_PERF") else [])]
    return {tools.output([path, "version"]).strip().replace(" version", ""): path for path in paths}


def perf(itrace: str, sink: Sink = "null", races: bool = False) -> Runs:
    def run(recording: Recording, name: str, path: Path) -> Run:
        command = recording.perf(f"--itrace={itrace}", binary=path)
        return Run(f"{name} script --itrace={itrace}", command, sink=sink, peer=True, races=races)

    return lambda recording: [run(recording, name, path) for name, path in perf_binaries().items()]


def twice(words: str, cores: int) -> Runs:
    """Two processes that share nothing: side by side on two cores, or in turn on one."""

    def runs(recording: Recording) -> list[Run]:
        [run] = ptframe(words)(recording)
        script = '"$@" && "$@"' if cores == 1 else '"$@" & "$@" && wait $!'
        return [Run(f"{run.label} twice on {cores} core(s)", ["sh", "-c", script, "-", *run.command], cores)]

    return runs


def copies(count: int, words: str, times: int = 1) -> Runs:
    """One command on `count` recordings, so many times in turn."""

    def runs(recording: Recording) -> list[Run]:
        command: list[str | Path] = [tools.ptframe(), *words.split(), "-j1", "--symfs", recording.symfs]
        command += [recording.path] * count
        script = f'for _ in $(seq {times}); do "$@" || exit; done'
        return [Run(f"ptframe {words} on {count} recordings, {times} time(s)", ["sh", "-c", script, "-", *command])]

    return runs


def python_aggregation(recording: Recording) -> list[Run]:
    """Counts the branches from each function, with DuckDB. The time includes starting Python."""
    command = [tools.python(), DRIVERS / "count_with_duckdb.py", recording.path, recording.symfs]
    return [Run("Python and DuckDB", command, prints=recording.count("taken_branches"))]


def perf_aggregation(recording: Recording) -> list[Run]:
    def run(name: str, path: Path) -> Run:
        command = recording.perf("--itrace=b", "-s", DRIVERS / "count_in_perf.py", binary=path)
        return Run(f"{name} script -s", command, peer=True, races=True)

    return [run(name, path) for name, path in perf_binaries().items()]


def one_cpu(words: str) -> Runs:
    return lambda recording: ptframe(words)(on_one_cpu(recording))


def library(name: str) -> Runs:
    """A library's driver, which must find the logged number of instructions."""

    def runs(recording: Recording) -> list[Run]:
        job = tools.CACHE / f"{name}.job"
        job.write_text(drivers.recording_job(recording) if recording.logs else drivers.snapshot_job(recording.path))
        count = recording.count("instructions") if recording.logs else None
        return [Run(name, [drivers.driver(name), job], peer=True, prints=count)]

    return runs


def zeros(sink: Sink) -> Runs:
    """What the system takes to accept as many bytes as the text has."""

    def runs(recording: Recording) -> list[Run]:
        size = _printed_bytes(tuple(recording.ptframe(*TEXT.split())))
        return [Run("dd", ["dd", "if=/dev/zero", "bs=256K", "iflag=count_bytes", f"count={size}"], sink=sink)]

    return runs


@cache
def _printed_bytes(command: tuple[str | Path, ...]) -> int:
    return int(tools.output(["sh", "-c", '"$@" | wc -c', "-", *command]))


def middle_percent(recording: Recording) -> str:
    first, last = drivers.time_span(recording.path)
    start, end = (first + (last - first) * percent // 100 for percent in (50, 51))
    return "--time=" + ",".join(f"{time // 10**9}.{time % 10**9:09}" for time in (start, end))


def loaded_plugin(_: Recording) -> str:
    libraries = sorted(tools.ptframe().parent.glob("lib*intel_pt*.so"))
    if not libraries:
        raise RunFailed("the intel-pt shared object is not beside ptframe")
    return f"--plugin={libraries[0]}"


STATS, TEXT, FOLDED = "stats", "decode --itrace=be", "export --format folded"
PARQUET = "export --format parquet"
SPE_TEXT = "decode --itrace=fmtbaM"
BRANCHES, CALLS = perf("be", races=True), perf("cre", races=True)
HEAP, SERIAL = Alone(gauges.heap), Alone(gauges.serial_share)
SPARSE = perf("i100000000i")
DENSE_ETM, SEVERAL = [DENSE, DENSE_ARM_SYSTEM], ["short-processes", "whole-system"]
ROWS = [
    Row("real-stats", "Systems: PT `stats` against perf's decoding", X86_SYSTEMS, ptframe(STATS), perf("e"), 15, True),
    Row("real-text", "Systems: PT branches against perf's", PRINTED, ptframe(TEXT), BRANCHES, 30, True),
    Row("real-report", "Systems: `report` against perf's calls", PRINTED, ptframe("report"), CALLS, 15, True),
    Row("real-etm", "Systems: ETM `stats` against perf's samples", [ARM_SYSTEM], ptframe(STATS), SPARSE, 40, True),
    Row("real-dense", "The same with dense timestamps", DENSE_ETM, ptframe(STATS), SPARSE, 30, True),
    Row("real-sink", "64 CPUs on one sink against one", [MANY_CPUS], ptframe(STATS), one_cpu(STATS), 0.5),
    Row("real-heap", "Peak heap of `stats`", X86_SYSTEMS, ptframe(STATS), HEAP, 128),
    Row("real-cores-stats", "`stats` on two cores against one", SEVERAL, ptframe(STATS, 2), ptframe(STATS), 1.8),
    Row("real-cores-text", "Text on two cores against one", SEVERAL, ptframe(TEXT, 2), ptframe(TEXT), 1.8),
    Row("real-cores-report", "`report` on two cores against one", SEVERAL, ptframe("report", 2), ptframe("report"), 1.7),
    Row("growth-stats", "`stats` at ten times the processes", list(COPIES), ptframe(STATS), perf("e"), 15),
    Row("growth-heap", "Its peak heap", list(COPIES), ptframe(STATS), HEAP, 128),
    Row("growth-switches", "`stats` with a switch every 100 blocks", [SWITCHES], ptframe(STATS), perf("e"), 1),
    Row("output-jsonl", "JSON lines against text", OUTPUTS, ptframe(f"{TEXT} --format jsonl"), ptframe(TEXT), 1 / 4),
    Row("output-sqlite", "SQLite against text", OUTPUTS, ptframe("export --format sqlite"), ptframe(TEXT), 1 / 20),
    Row("output-last", "`report --last` against `report`", OUTPUTS, ptframe("report --last 20"), ptframe("report"), 1),
    Row("source-annotate", "`annotate` against `stats`", PT, ptframe("annotate"), ptframe(STATS), 1 / 2),
    Row("tables-parquet", "Parquet against text", PT, ptframe(PARQUET), ptframe(TEXT), 1 / 4),
    Row("tables-cores", "The same on two cores against one", PT, ptframe(PARQUET, 2), ptframe(PARQUET), None),
    Row("tables-heap", "Its peak heap on two cores", PT, ptframe(PARQUET, 2), HEAP, 256),
    Row("tables-python", "A count in Python against `perf script -s`", ["python-pt"], python_aggregation, perf_aggregation, 50),
    Row("several-stats", "`stats` on 1,000 recordings against ten on 100", ["ls-pt"], copies(1000, STATS), copies(100, STATS, 10), 0.8),
    Row("several-report", "The same for `report`", ["ls-pt"], copies(1000, "report"), copies(100, "report", 10), 0.8),
    Row("pt-stats", "PT `stats` against `perf script --itrace=e`", PT, ptframe(STATS), perf("e"), 20, True),
    Row("pt-random", "The same on code that branches at random", ["random-pt"], ptframe(STATS), perf("e"), 4),
    Row("pt-bolt", "PT `export --format bolt` against perf's decoding", PT, ptframe("export --format bolt"), perf("e"), 12),
    Row("pt-text", "PT `decode --itrace=be` against perf's", PT, ptframe(TEXT), BRANCHES, 25, True),
    Row("pt-libipt", "PT `stats` against libipt's block decoder", PT, ptframe(STATS), library("libipt"), 10, True),
    Row("etm-stats", "ETM `stats` against perf's sparse samples", ETM, ptframe(STATS), SPARSE, 30, True),
    Row("etm-opencsd", "ETM `stats` against OpenCSD", ETM, ptframe(STATS), library("opencsd"), 15, True),
    Row("etm-hardware", "The same on a trace from hardware", [SNAPSHOT], ptframe(STATS), library("opencsd"), None),
    Row("etm-text", "ETM `decode --itrace=be` against perf's", ETM, ptframe(TEXT), BRANCHES, 30, True),
    Row("bts-text", "BTS `decode --itrace=be` against perf's", ["gzip-bts"], ptframe(TEXT), perf("be"), 10, True),
    Row("spe-text", "SPE `decode --itrace=fmtbaM` against perf's", SPE, ptframe(SPE_TEXT), perf("fmtbaM"), 15),
    Row("spe-cores", "The same on two cores against one", SPE, ptframe(SPE_TEXT, 2), ptframe(SPE_TEXT), None),
    Row("report", "`report` against `perf script --itrace=cre`", PT, ptframe("report"), CALLS, 15, True),
    Row("folded", "`export --format folded` against the same", PT, ptframe(FOLDED), CALLS, 15),
    Row("cores-stats", "`stats` on two cores against one", PT, ptframe(STATS, 2), ptframe(STATS), 1.8),
    Row("cores-text", "Text on two cores against one", PT, ptframe(TEXT, 2), ptframe(TEXT), 1.8),
    Row("cores-limit", "Two `stats` at once against in turn", PT, twice(STATS, 2), twice(STATS, 1), None),
    Row(
        "time-range",
        "`--time` over 1% against decoding all",
        ["mixed-pt", "mixed-cyc-pt"],
        ptframe(TEXT, more=middle_percent),
        ptframe(TEXT),
        20,
    ),
    Row("start-up", "A tiny recording against perf", ["ls-pt"], ptframe(TEXT), perf("be"), 3),
    Row("pipe", "Text into a pipe against perf's", ["python-pt"], ptframe(TEXT, 1, "pipe"), perf("be", "pipe"), None),
    Row("file", "Text into a file against perf's", ["python-pt"], ptframe(TEXT, 1, "file"), perf("be", "file"), None),
    Row("pipe-floor", "The pipe against as many zeros", ["python-pt"], ptframe(TEXT, 1, "pipe"), zeros("pipe"), None),
    Row("file-floor", "The file against as many zeros", ["python-pt"], ptframe(TEXT, 1, "file"), zeros("file"), None),
    Row("serial", "The serial share of text", ["python-pt", "mixed-pt", "mixed-cyc-pt"], ptframe(TEXT), SERIAL, None),
    Row(
        "plugin",
        "`stats` with the loaded plugin against the built-in",
        ["python-pt", "gzip-pt"],
        ptframe(STATS, more=loaded_plugin),
        ptframe(STATS),
        None,
    ),
    Row("heap-stats", "Peak heap of `stats -j2`", [*PT, *ETM, "gzip-bts"], ptframe(STATS, 2), HEAP, 256),
    Row("heap-text", "Peak heap of `decode --itrace=be -j2`", [*PT, *ETM, "gzip-bts"], ptframe(TEXT, 2), HEAP, 256),
]
