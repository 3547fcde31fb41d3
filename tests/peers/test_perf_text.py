"""`ptframe decode` prints what `perf script` prints."""

import pytest

from support import tools
from support.compare import assert_same_output, assert_same_per_cpu, piped
from support.recordings import NAMED_BY_PERF, ONE_SLICE, TIMING_PERIOD_NS

PT_TOLERANCE_NS = TIMING_PERIOD_NS
# perf dates ETM samples from the timestamp before the last, and so lags by up to two.
ETM_TOLERANCE_NS = 700

BRANCHES = [
    "--itrace=b",
    "--itrace=be -F +flags",
    "--itrace=be -F +addr,+flags,-period,-event",
    "--itrace=be -F ip",
    "--itrace=be -F ip,addr",
    "--itrace=be -F comm,pid,tid,ip,sym",
    "--itrace=be -F tid,flags,ip,sym,symoff,addr",
    "--itrace=be -F event,period,ip,dso,addr",
    "--itrace=be -F ip,sym,dso,dsoff,addr",
    "--itrace=be --show-task-events --show-mmap-events",
]
CALLS = ["--itrace=c", "--itrace=r", "--itrace=cre -F +flags"]
INSTRUCTIONS = [
    "--itrace=i1i",
    "--itrace=i7i",
    "--itrace=i1000ie",
    "--itrace=i1i -F ip,insn",
    "--itrace=i100ib",
]
PT_ONLY = [
    "",
    "--itrace=i0ns",
    "--itrace=bs100",
    "--itrace=i10is50",
    "--itrace=Zbe",
    "--itrace=be -F ip,addr,insn,insnlen",
    "--itrace=i1i -F ip,sym,symoff,insn,insnlen",
    "--insn-trace",
]
TIMED = [
    "--itrace=be",
    "--itrace=be --ns -F +flags,+pid",
    "--itrace=i100i --ns",
    "--itrace=be --ns --cpu=1,3",
    "--itrace=be --ns --tid=4002",
    "--itrace=be --ns --pid=4001,4003",
    "--itrace=be --ns --show-switch-events --show-task-events --show-mmap-events",
]


def commands(recording, options):
    return recording.perf(*options.split()), recording.ptframe("decode", *options.split())


@pytest.mark.parametrize("options", BRANCHES + CALLS + INSTRUCTIONS + PT_ONLY)
def test_pt_of_ls(workloads, options):
    assert_same_output(*commands(workloads["ls-pt"], options), lines=100_000)


@pytest.mark.parametrize("options", ["--itrace=be -F +flags", "--itrace=i1i"])
@pytest.mark.parametrize("encoding", ["pt", f"etm {ONE_SLICE}"])
@pytest.mark.parametrize("name", NAMED_BY_PERF)
def test_small_program(programs, name, encoding, options):
    assert_same_output(*commands(programs(encoding, name), options))


@pytest.mark.parametrize("encoding", ["pt --long-tnt --deferred-tips --sync-period=64", "pt --big-endian"])
def test_pt_encodings(programs, encoding):
    assert_same_output(*commands(programs(encoding, "demo"), "--itrace=bei50i -F +flags"))


def test_source_lines(programs):
    assert_same_output(*commands(programs("pt", "demo"), "--itrace=i50i -F ip,sym,srcline"))


def test_cpp_names_from_libraries(hosted_program):
    assert_same_output(*commands(hosted_program("exceptions.cpp", "pt"), "--itrace=cr"))


@pytest.mark.parametrize("options", BRANCHES + INSTRUCTIONS[:-1])
def test_etm_of_demo(programs, options):
    assert_same_output(*commands(programs(f"etm {ONE_SLICE} --packed-atoms", "demo"), options))


@pytest.mark.parametrize("event", ["branches", "instructions"])
def test_etm_of_demo_with_both_events(programs, event):
    """perf prints a run's instructions before the branch that leads to it, so each event is compared alone."""
    both = commands(programs(f"etm {ONE_SLICE} --packed-atoms", "demo"), INSTRUCTIONS[-1])
    assert_same_output(*(piped(command, ["grep", f" {event}:u: "]) for command in both))


@pytest.mark.parametrize("options", BRANCHES[:-1] + CALLS[:1] + ["--itrace=be -F ip,addr,insn,insnlen"])
def test_bts_of_demo(programs, options):
    """perf drops the last record of a buffer, which here is a return."""
    perf, ptframe = commands(programs(f"bts {ONE_SLICE}", "demo"), options)
    assert_same_output(perf, ptframe if options in CALLS else piped(ptframe, ["head", "-n", "-1"]))


@pytest.mark.parametrize("name", ["python-pt", "python-noretcomp-pt", "gzip-pt", "cc1-pt", "mawk-pt", "xz-pt"])
def test_start_of_a_pt_workload(workloads, name):
    assert_same_output(*commands(workloads[name], "--itrace=be -F +flags"), lines=300_000)


@pytest.mark.parametrize("name", ["python-pt", "cc1-pt"])
def test_sparse_samples_of_a_whole_pt_workload(workloads, name):
    assert_same_output(*commands(workloads[name], "--itrace=i10000ie"))


@pytest.mark.parametrize("name", ["gzip-bts", "python-etm"])
def test_first_buffer_of_a_workload(workloads, name):
    """perf is wrong at the end of each buffer of these."""
    assert_same_output(*commands(workloads[name], "--itrace=be -F +flags"), lines=100_000)


@pytest.mark.parametrize("options", TIMED + ["--itrace=cr --ns"])
@pytest.mark.parametrize("encoding", ["pt-cpu", "pt-cyc"])
def test_timed_pt(programs, encoding, options):
    assert_same_per_cpu(*commands(programs(encoding, *NAMED_BY_PERF), options), PT_TOLERANCE_NS)


@pytest.mark.parametrize("encoding", ["pt-cpu", "pt-cyc"])
def test_timed_pt_without_its_times(programs, encoding):
    """Without time a CPU has one thread, so only one program can be decoded."""
    assert_same_per_cpu(*commands(programs(encoding, "demo"), "--itrace=Zbe"), PT_TOLERANCE_NS)


@pytest.mark.parametrize("options", ["--itrace=be --ns -F +ipc", "--itrace=i1i --ns -F +ipc", "--itrace=y100i --ns"])
def test_cycles(programs, options):
    assert_same_per_cpu(*commands(programs("pt-cyc", "demo"), options), PT_TOLERANCE_NS)


def test_a_time_range_that_starts_and_ends_between_slices(programs):
    recording = programs("pt-cpu", "demo")
    switches = tools.output(recording.perf("--itrace=e", "--ns", "--show-switch-events", "-F", "time"))
    times = [line.split(":")[0].strip() for line in switches.splitlines() if "SWITCH IN" in line]
    assert_same_per_cpu(*commands(recording, f"--itrace=be --ns --time={times[3]},{times[7]}"), PT_TOLERANCE_NS)


@pytest.mark.parametrize("options", TIMED[:-1])
def test_timed_etm(programs, options):
    both = commands(programs("etm-cpu --packed-atoms", *NAMED_BY_PERF), options)
    assert_same_per_cpu(*both, ETM_TOLERANCE_NS, is_etm=True)


@pytest.mark.parametrize("name", ["mixed-pt", "mixed-cyc-pt", "python-cpu-etm"])
def test_start_of_a_timed_workload(workloads, name):
    is_etm = name.endswith("etm")
    tolerance = ETM_TOLERANCE_NS if is_etm else PT_TOLERANCE_NS
    both = commands(workloads[name], "--itrace=be --ns -F +flags")
    assert_same_per_cpu(*both, tolerance, lines=200_000, is_etm=is_etm)
