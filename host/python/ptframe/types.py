"""The types of keyword arguments and of results. Results have the keys of the command's `--json`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, NotRequired, TypedDict

Path = str | PathLike[str]
TableName = Literal["samples", "calls", "edges", "functions", "gaps"]
ProfileFormat = Literal["bolt", "autofdo", "llvm"]


class Options(TypedDict, total=False):
    """How to open a recording. Each is an option of the command, such as `--symfs`."""

    plugin: Path | None
    plugin_options: Mapping[str, str]
    raw: bool
    more_raw_files: Sequence[Path]
    buffer: str | None
    jobs: int | None
    symfs: Path | None
    build_id_cache: Path | None
    search: Sequence[Path]
    debuginfod: bool
    images: Sequence[str]
    vmlinux: Path | None
    prefer_kcore: bool
    kallsyms: Path | None
    guest_vmlinux: Path | None
    guest_kallsyms: Path | None
    guest_modules: Path | None
    guest_mount: Path | None
    guest_code: bool
    guest_data: Path | None
    host_level: int | None
    trust_timestamps: bool
    no_demangle: bool


class Filters(TypedDict, total=False):
    """A part of a trace. A time is a first and a last nanosecond."""

    times: Sequence[tuple[int, int]]
    cpus: Sequence[int]
    pids: Sequence[int]
    tids: Sequence[int]
    comms: Sequence[str]
    levels: Sequence[int]
    binaries: Sequence[str]
    symbols: Sequence[str]


class BinaryCounts(TypedDict):
    name: str
    instructions: int
    taken_branches: int
    samples: NotRequired[int]


class ThreadCounts(TypedDict):
    pid: int
    tid: int
    comm: str
    instructions: int
    taken_branches: int
    samples: NotRequired[int]


class KindCounts(TypedDict):
    name: str
    letter: str
    samples: int


class Counts(TypedDict):
    plugin: str | None
    instructions: int
    taken_branches: int
    samples: int
    sample_kinds: list[KindCounts]
    errors: int
    trace_bytes: int
    undecoded_bytes: int
    binaries: list[BinaryCounts]
    threads: list[ThreadCounts]


class Loss(TypedDict):
    """What one cause has cost. `cause` is a variant of the Rust library's `Cause`, such as `Overflow`."""

    cause: str
    binary: str | None
    bytes: int
    count: int
    lowest_address: int | None


class Profile(TypedDict):
    """A compiler's profile of one binary. `name` is the one that `ptframe export` gives to its file."""

    name: str
    binary: str
    build_id: str | None
    text: str


class Latency(TypedDict):
    """`latency` has `min`, `mean`, `p50`, `p90`, `p99`, `p99.9` and `max`, unless no call is complete."""

    functions: list[dict[str, Any]]
    unit: Literal["ns", "instructions"]
    calls: int
    incomplete_calls: int
    gaps: int
    latency: dict[str, float] | None
    histogram: list[dict[str, int]]
    slowest: list[dict[str, Any]]
