"""Through a link named perf, and with a dlfilter, ptframe prints what perf prints."""

import re
import shutil
from itertools import islice

import pytest

from support import tools
from support.compare import assert_same_output, running
from support.recordings import PROGRAMS

LINES = 100_000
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


def assert_same_threads(expected, actual):
    """Each thread's lines are perf's, byte for byte. Lines of different CPUs with one time can be in either order."""
    with running(expected) as wanted, running(actual) as got:
        ones, others = list(islice(wanted, LINES)), list(islice(got, LINES))
    assert len(ones) == len(others) > 1000
    if len(ones) == LINES:
        last = ones[-1].split()[1]
        ones, others = ([line for line in lines if line.split()[1] != last] for lines in (ones, others))
    assert [line.split()[1] for line in ones] == [line.split()[1] for line in others]
    by_thread = (sorted(lines, key=lambda line: line.split()[0]) for lines in (ones, others))
    for one, other in zip(*by_thread, strict=True):
        assert one == other


def test_other_commands_are_perfs(link, tmp_path):
    perf = ["env", f"PTFRAME_PERF={tools.perf()}", link]
    assert_same_output([tools.perf(), "--version"], [*perf, "--version"])
    recording = ["-o", tmp_path / "samples.data", "--no-buildid-cache", "-e", "page-faults:u", "-c", "1"]
    tools.output([*perf, "record", *recording, "true"])
    script = ["script", "-i", tmp_path / "samples.data", "--header"]
    assert tools.output([*perf, *script]) == tools.output([tools.perf(), *script]) != ""


@pytest.mark.parametrize("as_folder", [False, True])
@pytest.mark.parametrize("encoding", ["pt-cpu", "pt-cyc"])
def test_magic_traces_command_line(programs, link, filters, tmp_path, encoding, as_folder):
    recording = programs(encoding, *PROGRAMS)
    path = recording.path
    if as_folder:
        path = tmp_path / "record/perf.data"
        (path / "kcore_dir").mkdir(parents=True)
        shutil.copy(recording.path, path / "data")
    script = ["script", "-i", path, *MAGIC_TRACE, "--dlfilter", filters, "--symfs", recording.symfs]
    assert_same_threads([tools.perf(), *script], [*answering(link), *script])


def test_magic_traces_command_line_on_a_workload(workloads, link, filters):
    recording = workloads["mixed-cyc-pt"]
    script = ["script", "-i", recording.path, *MAGIC_TRACE, "--dlfilter", filters, "--symfs", recording.symfs]
    assert_same_threads([tools.perf(), *script], [*answering(link), *script])


@pytest.mark.parametrize(
    ("encoding", "options"),
    [
        ("pt-cyc", "--itrace=bep --ns"),
        ("pt-cyc", "--itrace=i50i -S main,compare"),
        ("pt-cpu", "--itrace=i100ig4l4"),
    ],
)
def test_what_a_filter_is_told(programs, filters, encoding, options):
    recording = programs(encoding, "demo")
    arguments = [*options.split(), "--dlfilter", filters, "--dlarg", "describe"]
    assert_same_output(recording.perf(*arguments), recording.ptframe("decode", *arguments))


def test_every_option_of_perf_script_is_taken_or_refused_by_name():
    usage = tools.output(["sh", "-c", '"$0" script -h 2>&1; true', tools.perf()])
    options = [name for names in re.findall(r"^ {4}(?:(-\w), | {4})(--[\w-]+)", usage, re.M) for name in names if name]
    assert len(options) > 70
    for option in options:
        message = tools.output(["sh", "-c", '"$@" 2>&1; true', "sh", tools.ptframe(), "decode", option, "--help"])
        assert "unexpected argument" not in message, option
