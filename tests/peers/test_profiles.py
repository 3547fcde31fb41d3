"""BOLT, llvm-profgen and AutoFDO take our profiles of a program that really ran, and find its true counts."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import tools
from support.recordings import Log, record

LLVM = Path("/usr/lib/llvm-19/bin")
LINKINGS = {
    "fixed": ["-fno-pie", "-no-pie"],
    "pie": ["-pie"],
    "lld": ["-pie", "-fuse-ld=lld", f"-B{LLVM}"],
    "lld-fixed": ["-fno-pie", "-no-pie", "-fuse-ld=lld", f"-B{LLVM}"],
}
# What programs/branchy.c does.
CALLS = {"main": 1, "dispatch": 1000, "rare": 10, "fibonacci": 1973}


@pytest.fixture(scope="module", params=LINKINGS)
def branchy(request, tmp_path_factory):
    """The program, and a recording of it."""
    binary = tmp_path_factory.mktemp("branchy") / "branchy"
    source = tools.ROOT / "tests/peers/programs/branchy.c"
    tools.output(["gcc", "-O1", "-gdwarf-4", "-fno-inline", "-Wl,-q", *LINKINGS[request.param], "-o", binary, source])
    tools.output([tools.ROOT / "fixtures/log-run", "x86-64", binary, binary])
    return binary, record(binary.parent / "perf.data", "pt-cpu --sync-period=256", [Log(binary, "x86-64")], Path("/"))


def export(recording, name, folder, *options):
    tools.output(recording.ptframe("export", "--format", name, "-o", folder / name, *options))
    return folder / name


def messages(*command):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    assert result.returncode == 0, result.stdout
    return result.stdout


def bolt_branches(path):
    lines = (line.split() for line in path.read_text().splitlines())
    return Counter({(words[1], words[2]): int(words[3]) for words in lines if words[0] == "B"})


def entry_counts(text):
    """From LLVM's text format for sample profiles."""
    return {name: int(count) for name, count in re.findall(r"^(\w+):\d+:(\d+)$", text, re.MULTILINE)}


def test_bolt_optimises_without_a_mismatch(branchy, tmp_path):
    binary, recording = branchy
    profile, counts, better = export(recording, "bolt", tmp_path) / "branchy", tmp_path / "fdata", tmp_path / "better"
    log = messages(LLVM / "perf2bolt", "--pa", "-p", profile, "-o", counts, binary)
    assert "traces mismatching disassembled function contents: 0 " in log
    assert "traces involving unknown regions: 0 " in log
    log = messages(LLVM / "llvm-bolt", binary, "-data", counts, "-o", better, "-reorder-blocks=ext-tsp", "-print-cfg")
    assert not re.search("stale|invalid|mismatch", log), log
    executions = dict(re.findall(r'Binary Function "(\w+)" after building cfg.*?Exec Count  : (\d+)', log, re.DOTALL))
    assert {name: int(executions[name]) for name in CALLS} == CALLS
    assert tools.output([better]) == tools.output([binary])


def test_llvm_profgen_finds_the_true_counts(branchy, tmp_path):
    binary, recording = branchy
    profile = export(recording, "llvm", tmp_path) / "branchy"
    text = messages(
        LLVM / "llvm-profgen", "--binary", binary, "--unsymbolized-profile", profile, "--format=text", "--output=-"
    )
    assert "warning" not in text
    assert entry_counts(text).items() >= CALLS.items()
    assert " 1000 rare:10\n" in text


def test_autofdo_finds_the_true_counts(branchy, tmp_path):
    binary, recording = branchy
    # Debian's AutoFDO takes file offsets for addresses, which they are unless lld has linked the program.
    options = ["--from-first-segment"] if b"Linker: LLD" in binary.read_bytes().replace(b"Debian ", b"") else []
    profile, out = export(recording, "autofdo", tmp_path, *options) / "branchy", tmp_path / "text"
    messages(
        "create_llvm_prof", "--profiler=text", "--profile", profile, "--binary", binary, "--format=text", "--out", out
    )
    assert entry_counts(out.read_text()).items() >= {"dispatch": 1000, "rare": 10, "fibonacci": 1973}.items()


def test_branch_counts_of_a_dynamic_program_equal_the_log(workloads, tmp_path):
    recording = workloads["ls-pt"]
    logged = Counter(tools.output(recording.logs[0].branches()).splitlines())
    branches = [
        entry for path in export(recording, "bolt", tmp_path).iterdir() for entry in bolt_branches(path).items()
    ]
    assert sum(count for (source, _), count in branches if source != "X:0") == logged.total()
    assert sum(count for (_, target), count in branches if target != "X:0") == logged.total()


@pytest.mark.parametrize("name", ["branch-4.14", "callgraph_and_branch-3.4"])
def test_recorded_branch_stacks_are_counted_as_perf_lists_them(recordings, name, tmp_path):
    path = recordings / f"lbr/perf.data.{name}"
    tools.output([tools.ptframe(), "export", "--format=bolt", "-o", tmp_path, path, "--symfs", tools.ROOT / "docs"])
    text = tools.output([tools.perf(), "script", "-i", path, "--symfs", tools.ROOT / "docs", "-F", "brstackoff,dso"])
    listed = re.findall(r"0x(\w+) \((/[^)]*/ld-[^)]*)\)/0x(\w+) \(\2\)", text)
    (ours,) = (bolt_branches(profile) for profile in tmp_path.glob("ld-*"))
    inside = Counter({ends: count for ends, count in ours.items() if "X:0" not in ends})
    assert inside and inside == Counter((source, target) for source, _, target in listed)


def test_simpleperfs_profile_can_be_merged(recordings):
    theirs = recordings / "simpleperf/perf_inject.data"
    assert tools.output([tools.ptframe(), "merge", "-o", "-", theirs]) == theirs.read_text()
    assert "\n105c-106c:200\n" in tools.output([tools.ptframe(), "merge", "-o", "-", theirs, theirs])
