"""ptframe recovers exactly what the programs executed."""

import json

import pytest

from support import tools
from support.compare import assert_same_output, taken_branches
from support.recordings import FIRST_PID, PROGRAMS, WORKLOADS


def assert_branches_are_the_logged_ones(recording):
    for pid, log in enumerate(recording.logs, FIRST_PID):
        one_thread = [f"--tid={pid}"] if len(recording.logs) > 1 else []
        assert_same_output(log.branches(), taken_branches(recording.ptframe("decode", *one_thread)))


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload_branches(workloads, name):
    assert_branches_are_the_logged_ones(workloads[name])


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload_stats(workloads, name):
    recording = workloads[name]
    stats = json.loads(tools.output(recording.ptframe("stats", "--json")))
    assert stats["errors"] == 0
    assert stats["taken_branches"] == recording.count("taken_branches")
    if not name.endswith("bts"):
        assert stats["instructions"] == recording.count("instructions")


@pytest.mark.parametrize(
    "encoding",
    [
        "pt",
        "pt --long-tnt --deferred-tips --sync-period=64",
        "pt --pipe",
        "pt --big-endian",
        "pt --killed",
        "pt-noretcomp",
        "pt-cpu",
        "pt-cyc --sync-period=200",
        "bts",
        "etm-cpu",
        "etm-cpu --shared-sink --packed-atoms --sync-period=100",
    ],
)
def test_small_programs_that_run_at_once(programs, encoding):
    assert_branches_are_the_logged_ones(programs(encoding, *PROGRAMS))


@pytest.mark.parametrize("name", PROGRAMS)
def test_etm_interrupts_that_follow_a_branch(programs, name):
    assert_branches_are_the_logged_ones(programs("etm --slice-blocks=20", name))


@pytest.mark.parametrize("source", ["exceptions.cpp", "libc_longjmp.c", "signals.c"])
def test_programs_that_use_libraries(hosted_program, source):
    assert_branches_are_the_logged_ones(hosted_program(source, "pt"))


@pytest.mark.parametrize("name", ["python-pt", "mixed-cyc-pt", "gzip-bts", "python-etm", "python-cpu-etm"])
def test_output_is_the_same_for_any_thread_count(workloads, name):
    one, many = (workloads[name].ptframe("decode", "--itrace=be", "--ns", jobs) for jobs in ("-j1", "-j5"))
    assert_same_output(one, many, lines=2_000_000)


def test_times_of_sampled_instructions_do_not_depend_on_the_split(workloads):
    decode = ["decode", "--itrace=i100i", "-F", "+ipc", "--ns"]
    one, many = (workloads["mixed-cyc-pt"].ptframe(*decode, *more) for more in (["-j1"], ["--segment-bytes=20000"]))
    assert_same_output(one, many)
