"""perf decodes what the fixture builder makes, so that the other tests rest on more than our own encoder."""

import pytest

from support import tools
from support.compare import assert_same_output, piped, taken_branches
from support.recordings import FIRST_PID, ONE_SLICE, PROGRAMS

# perf misreads an ETM interrupt that follows a branch at once, so the per-thread runs are not interrupted.
ENCODINGS = [
    "pt",
    "pt --long-tnt",
    "pt --deferred-tips --sync-period=64",
    "pt --long-tnt --deferred-tips",
    "pt --pipe",
    "pt --big-endian",
    "pt-noretcomp",
    "pt-cpu",
    "pt-cyc --sync-period=200",
    f"etm {ONE_SLICE}",
    f"etm {ONE_SLICE} --packed-atoms --sync-period=64",
    "etm-cpu",
    "etm-cpu --packed-atoms --sync-period=100",
]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_perf_finds_the_logged_branches_in_each_encoding(programs, encoding):
    recording = programs(encoding, "demo")
    assert_same_output(recording.logs[0].branches(), taken_branches(recording.perf()))


@pytest.mark.parametrize("encoding", ["pt-cpu", "etm-cpu"])
def test_perf_tells_the_programs_apart(programs, encoding):
    recording = programs(encoding, *PROGRAMS)
    for pid, log in enumerate(recording.logs, FIRST_PID):
        assert_same_output(log.branches(), taken_branches(recording.perf(f"--tid={pid}")))


def test_perf_finds_all_bts_records_but_the_last(programs):
    recording = programs(f"bts {ONE_SLICE}", "demo")
    assert_same_output(piped(recording.logs[0].branches(), ["head", "-n", "-1"]), taken_branches(recording.perf()))


def test_perf_counts_the_logged_instructions(workloads):
    recording = workloads["ls-pt"]
    assert tools.output(recording.perf("--itrace=i1i", "-F", "ip")).count("\n") == recording.count("instructions")


@pytest.mark.parametrize("source", ["exceptions.cpp", "libc_longjmp.c", "signals.c"])
def test_perf_follows_programs_that_use_libraries(hosted_program, source):
    recording = hosted_program(source, "pt")
    assert_same_output(recording.logs[0].branches(), taken_branches(recording.perf()))
