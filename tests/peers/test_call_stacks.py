"""Call chains, branch stacks and call traces equal perf's, and what the sources of real programs say."""

import re

import pytest

from support import tools
from support.compare import assert_same_output, piped
from support.recordings import Log, Recording, record_with_files

ARM_ROOT = "/usr/aarch64-linux-gnu"
OPTIONS = [
    "--itrace=i100ig",
    "--itrace=i100ig4 -F ip,sym --stop-bt=_dl_start",
    "--itrace=i100il -F ip,brstack",
    "--itrace=i100il8 -F ip,dso,brstacksym",
    "--itrace=i100il8 -F ip,brstackinsn,brstackinsnlen --max-blocks=5",
    "--call-trace",
    "--call-ret-trace",
    "--call-ret-trace --graph-function=malloc,free",
    "--itrace=b -F +callindent",
]


def assert_as_perf(recording, options, lines=None):
    assert_same_output(recording.perf(*options.split()), recording.ptframe("decode", *options.split()), lines)


@pytest.mark.parametrize("options", OPTIONS)
def test_ls_as_perf(workloads, options):
    assert_as_perf(workloads["ls-pt"], options)


def test_last_branches_of_etm_as_perf(programs):
    assert_as_perf(programs("etm", "demo"), "--itrace=i100il4 -F ip,brstack", lines=20)


@pytest.mark.parametrize("field", ["brstack", "brstackoff"])
@pytest.mark.parametrize("name", ["branch-4.14", "branch_stack_spec", "callgraph_and_branch-3.4"])
def test_recorded_branch_stacks_as_perf(recordings, tmp_path, name, field):
    assert_as_perf(Recording(recordings / f"lbr/perf.data.{name}", tmp_path), f"-F ip,dso,{field}", 300)


@pytest.mark.parametrize("name", ["python-pt", "gzip-pt", "cc1-pt"])
def test_chains_and_branches_as_perf(workloads, name):
    assert_as_perf(workloads[name], "--itrace=i10000ig64l8 -F ip,brstack", lines=30_000)


def test_chains_follow_a_thread_from_cpu_to_cpu(workloads):
    def calls(name, *options):
        """Without the lines of context switches, and without the column's padding."""
        decode = workloads[name].ptframe("decode", "--itrace=c", "-F", "callindent", *options)
        return piped(decode, ["sed", "-n", "s/ *$//; /Py/p"])

    assert_same_output(calls("python-pt"), calls("mixed-pt", "--tid=4001"), 100_000)


@pytest.fixture(scope="module", params=["x86-64", "arm64"])
def stacks_of(request, hosted_program, tmp_path_factory):
    """`stacks_of("signals.c")` runs a program, and gives the stacks of its own instructions from `main` inwards."""

    def on_arm(source):
        folder = tmp_path_factory.mktemp("arm")
        binary = folder / source.partition(".")[0]
        compiler = "aarch64-linux-gnu-" + ("gcc" if source.endswith(".c") else "g++")
        tools.output([compiler, "-O1", "-fno-inline", "-o", binary, tools.ROOT / "tests/peers/programs" / source])
        # Otherwise this loader would take another version's libc on a machine that has libc6:arm64.
        libraries = ["-L", ARM_ROOT, "-E", "LD_LIBRARY_PATH=/lib"]
        tools.output([tools.ROOT / "fixtures/log-run", "arm64", binary, *libraries, binary])
        return record_with_files(folder, "etm", Log(binary, "arm64"))

    def stacks(source):
        recording = on_arm(source) if request.param == "arm64" else hosted_program(source, "pt")
        decode = recording.ptframe("decode", "--itrace=i1ig64", "-F", "ip,sym", "--dsos", source.partition(".")[0])
        found = set()
        for sample in set(tools.output(decode).split("\n\n")):
            names = [re.split(r"[(.]", line.split()[1])[0] for line in sample.splitlines()[::-1] if line.strip()]
            if "main" in names:
                found.add(tuple(names[names.index("main") :]))
        return found

    return stacks


def ending_in(stacks, name):
    return {stack for stack in stacks if stack[-1] == name}


def test_the_c_librarys_longjmp(stacks_of):
    stacks = stacks_of("libc_longjmp.c")
    assert ending_in(stacks, "recover") == {("main", "attempt", "recover")}
    assert ending_in(stacks, "fail") == {("main", "attempt", "outer", "fail")}


def test_exceptions(stacks_of):
    stacks = stacks_of("exceptions.cpp")
    assert ending_in(stacks, "thrower") == {("main", "outer", "guarded", "thrower")}
    assert ending_in(stacks, "Guard::~Guard") == {("main", "outer", "guarded", "Guard::~Guard")}
    assert ending_in(stacks, "recover") == {("main", "recover")}


def test_signals(stacks_of):
    stacks = stacks_of("signals.c")
    assert ending_in(stacks, "interrupted") == {("main", "interrupted")}
    (stack,) = ending_in(stacks, "count")
    assert (stack[:2], stack[-2:]) == (("main", "interrupted"), ("on_signal", "count"))
