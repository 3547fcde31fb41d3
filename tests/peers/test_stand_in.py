"""Through a link named perf, and with a dlfilter, ptframe prints what perf prints."""

import re
import shutil
from itertools import islice

import pytest

from support import tools
from support.compare import assert_same_output, running
from support.recordings import NAMED_BY_PERF, ONE_SLICE, TIMING_PERIOD_NS

LINES = 30_000
MAGIC_TRACE = ["--ns", "--itrace=bep", "-F", "pid,tid,time,flags,ip,addr,sym,symoff,synth,dso,event,period"]


@pytest.fixture(scope="module")
def filters(tmp_path_factory):
    """Without an argument it drops branches within a function, as magic-trace's filter does."""
    library = tmp_path_factory.mktemp("filters") / "perf_dlfilter.so"
    tools.output(["gcc", "-O2", "-shared", "-fPIC", "-o", library, tools.ROOT / "tests/cli/stand_in/filters.c"])
    return library


@pytest.fixture
def link(tmp_path):
    (tmp_path / "perf").symlink_to(tools.ptframe())
    return tmp_path / "perf"


def answering(link):
    """With no perf to hand over to, so that the comparison is never of perf with itself."""
    return ["env", "PTFRAME_PERF=/nonexistent", link]


def lines_by_thread(command):
    """Each thread's lines, as the time in nanoseconds and the rest."""
    threads = {}
    with running(command) as stream:
        for line in islice(stream, LINES):
            thread, time, _ = line.split(maxsplit=2)
            threads.setdefault(thread, []).append((int(time[:-1].replace(b".", b"")), line.replace(time, b"")))
    return threads


def assert_same_threads(expected, actual, tolerance_ns=0):
    """Lines of different CPUs that have one time can come in either order, so each thread is compared alone."""
    wanted, got = lines_by_thread(expected), lines_by_thread(actual)
    total = sum(map(len, wanted.values()))
    assert wanted.keys() == got.keys() and total == sum(map(len, got.values())) > 1000
    pairs = [pair for thread in wanted for pair in zip(wanted[thread], got[thread], strict=total < LINES)]
    assert len(pairs) > 0.99 * total
    for (time, text), (our_time, our_text) in pairs:
        assert text == our_text and abs(time - our_time) <= tolerance_ns


def test_other_commands_are_perfs(link, tmp_path):
    perf = ["env", f"PTFRAME_PERF={tools.perf()}", link]
    assert_same_output([tools.perf(), "--version"], [*perf, "--version"])
    recording = ["-o", tmp_path / "samples.data", "--no-buildid-cache", "-e", "page-faults:u", "-c", "1"]
    tools.output([*perf, "record", *recording, "true"])
    script = ["script", "-i", tmp_path / "samples.data", "--header"]
    assert tools.output([*perf, *script]) == tools.output([tools.perf(), *script]) != ""


@pytest.mark.parametrize("as_folder", [False, True])
@pytest.mark.parametrize(("encoding", "tolerance_ns"), [("pt-cpu", 0), ("pt-cyc", TIMING_PERIOD_NS)])
def test_magic_traces_command_line(programs, link, filters, tmp_path, encoding, tolerance_ns, as_folder):
    """Where a thread resumes, perf's time can stand still until the next MTC packet, while ours follows CYC."""
    recording = programs(encoding, *NAMED_BY_PERF)
    path = recording.path
    if as_folder:
        path = tmp_path / "record/perf.data"
        (path / "kcore_dir").mkdir(parents=True)
        shutil.copy(recording.path, path / "data")
    script = ["script", "-i", path, *MAGIC_TRACE, "--dlfilter", filters, "--symfs", recording.symfs]
    assert_same_threads([tools.perf(), *script], [*answering(link), *script], tolerance_ns)


def test_magic_traces_command_line_on_a_workload(workloads, link, filters):
    recording = workloads["mixed-cyc-pt"]
    script = ["script", "-i", recording.path, *MAGIC_TRACE, "--dlfilter", filters, "--symfs", recording.symfs]
    assert_same_threads([tools.perf(), *script], [*answering(link), *script])


@pytest.mark.parametrize(
    ("encoding", "options"),
    [
        ("pt-cyc", "--itrace=bep --ns"),
        ("pt-cyc", "--itrace=i50i -S partition"),
        ("pt-cpu", "--itrace=i100ig4l4"),
    ],
)
def test_what_a_filter_is_told(programs, filters, encoding, options):
    recording = programs(f"{encoding} {ONE_SLICE}", "demo")
    arguments = [*options.split(), "--dlfilter", filters, "--dlarg", "describe"]
    assert_same_output(recording.perf(*arguments), recording.ptframe("decode", *arguments))


def test_what_a_filter_is_told_of_libraries(workloads, filters):
    recording, arguments = workloads["ls-pt"], ["--itrace=c", "--dlfilter", filters, "--dlarg", "describe"]
    assert_same_output(recording.perf(*arguments), recording.ptframe("decode", *arguments))


def test_every_option_of_perf_script_is_taken_or_refused_by_name():
    usage = tools.output(["sh", "-c", '"$0" script -h 2>&1; true', tools.perf()])
    rows = re.findall(r"^ {4}(?:(-\w), | {4})(--[\w-]+)", usage, re.MULTILINE)
    options = [name for row in rows for name in row if name]
    assert len(options) > 70
    for option in options:
        message = tools.output(["sh", "-c", '"$@" 2>&1; true', "sh", tools.ptframe(), "decode", option, "--help"])
        assert "unexpected argument" not in message, option
