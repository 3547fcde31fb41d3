"""Counts by source line against gcov and the execution logs, and our files in the tools that read them."""

import json
import os
import re
import struct
import subprocess
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from support import tools
from support.recordings import SOURCE_MAP, compile_program, isa_of

PREFIXES = {"x86-64": "", "arm64": "aarch64-linux-gnu-"}


def answer(recording, *command):
    return json.loads(tools.output(recording.ptframe(*command, "--json")))


def export(recording, form, out, *options):
    tools.output(recording.ptframe("export", "--format", form, "-o", out, *options))
    return out


def read_lcov(path, source):
    """The counts of one file's lines, of the branches on each line, and of its functions."""
    record = next(text for text in path.read_text().split("end_of_record") if f"/{source}\n" in text)
    lines = {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)", record, re.MULTILINE)}
    branches = defaultdict(list)
    for line, count in re.findall(r"^BRDA:(\d+),\d+,\d+,(\S+)", record, re.MULTILINE):
        branches[int(line)].append(0 if count == "-" else int(count))
    functions = {name: int(count) for count, name in re.findall(r"^FNDA:(\d+),(.*)", record, re.MULTILINE)}
    return lines, branches, functions


def run_gcov(source, isa, folder):
    """The same from an instrumented build. The ways out of a call that may throw are no branches."""
    binary = folder / "instrumented"
    compile_program(source, isa, "-O0 --coverage", binary)
    tools.output(["qemu-aarch64", binary] if isa == "arm64" else [binary])
    command = [f"{PREFIXES[isa]}gcov", "--branch-probabilities", "--json-format", "--stdout", *folder.glob("*.gcda")]
    (file,) = json.loads(tools.output(command))["files"]
    lines, branches = Counter(), defaultdict(list)
    for line in file["lines"]:
        lines[line["line_number"]] += line["count"]
        ways = line["branches"]
        thrown = {at - step for at, way in enumerate(ways) if way["throw"] for step in (0, 1)}
        branches[line["line_number"]] += [way["count"] for at, way in enumerate(ways) if at not in thrown]
    return lines, branches, {function["name"]: function["execution_count"] for function in file["functions"]}


@pytest.mark.parametrize("encoding", ["pt", "pt-cpu", "bts", "etm"])
@pytest.mark.parametrize("source", ["coverage.c", "coverage.cpp"])
def test_counts_of_an_unoptimised_program_are_gcovs(hosted_program, tmp_path, source, encoding):
    lines, branches, functions = read_lcov(
        export(hosted_program(source, encoding, "-O0"), "lcov", tmp_path / "out.info"), source
    )
    their_lines, their_branches, their_functions = run_gcov(source, isa_of(encoding), tmp_path)
    text = dict(enumerate((tools.ROOT / "tests/peers/programs" / source).read_text().splitlines(), 1))

    assert functions == their_functions
    # A label has no code, and a function's closing brace has.
    assert {text[line] for line in their_lines.keys() - lines.keys()} <= {"again:"}
    assert {text[line].strip() for line in lines.keys() - their_lines.keys()} <= {"}", "};"}
    shared = lines.keys() & their_lines.keys()
    assert {line: lines[line] for line in shared} == {line: their_lines[line] for line in shared}
    # gcov has a way for each case of a switch, and the machine has comparisons or a table.
    for line in (line for line in shared if "switch (" not in text[line]):
        assert sorted(branches[line]) == sorted(their_branches[line]), text[line]


def logged_counts(log, binary):
    """How often each instruction of a program without PIE ran, and how often it did not go on to the next."""
    listing = tools.output([f"{PREFIXES[log.isa]}objdump", "-d", "--no-show-raw-insn", binary])
    addresses = [int(address, 16) for address in re.findall(r"^ +(\w+):\t", listing, re.MULTILINE)]
    following = dict(pairwise(addresses))
    meta = log.path.with_suffix(".meta").read_text().splitlines()
    blocks = [[int(word, 16) for word in line.split()[1:4]] for line in meta if line.startswith("B ")]
    flow = [index for (index,) in struct.iter_unpack("<I", log.path.with_suffix(".flow").read_bytes())]
    runs, taken = Counter(), Counter()
    for (index, next_index), count in Counter(zip(flow, [*flow[1:], None], strict=True)).items():
        address, length, last = blocks[index]
        if address in following:
            for _ in range(length):
                runs[address] += count
                address = following.get(address)
            taken[last] += count * (next_index is not None and blocks[next_index][0] != address)
    return runs, taken


@pytest.mark.parametrize("encoding", ["pt-cyc", "etm-cpu"])
def test_counts_of_an_optimised_program_are_the_execution_logs(hosted_program, encoding):
    recording = hosted_program("slow_path.cc", encoding, "-O2 -no-pie")
    (log,) = recording.logs
    runs, taken = logged_counts(log, log.path)
    places = tools.output(["llvm-addr2line-19", "-e", log.path, *map(hex, runs)]).splitlines()
    expected = Counter()
    for place, count in zip(places, runs.values(), strict=True):
        file, line = place.split()[0].rsplit(":", 1)
        if line != "0":
            expected[os.path.normpath(file), int(line)] += count

    def rows(by):
        return [row for row in answer(recording, "report", "--by", by)["rows"] if row["binary"] == str(log.path)]

    found = Counter()
    for row in (row for row in rows("line") if row["line"]):
        found[row["file"], row["line"]] += row["instructions"]
    assert len(found) > 100
    assert found == expected

    branches = [row["branch"] for row in rows("branch") if row["line"] and row["branch"]["kind"] == "conditional"]
    assert len(branches) > 30
    for branch in branches:
        address = int(branch["address"], 16)
        assert (branch["taken"], branch["not_taken"]) == (taken[address], runs[address] - taken[address]), branch


@pytest.mark.parametrize(
    ("source", "encoding", "condition"),
    [
        ("slow_path.cc", "pt-cyc", "if (used == N)"),
        ("slow_path.cc", "etm", "if (used == N)"),
        ("slow_path.rs", "pt-cyc", "if self.log.len() == 300"),
    ],
)
def test_the_first_screen_explains_the_slow_call(hosted_program, source, encoding, condition):
    recording = hosted_program(source, encoding, "-O2")
    screen = tools.output(recording.ptframe("report", "--function=handle", "--explain")).splitlines()[:24]
    start = next(at for at, line in enumerate(screen) if line.startswith("The extra work starts"))
    assert condition in screen[start + 1]
    assert "::compact" in screen[start + 2]


@pytest.mark.parametrize("encoding", ["pt", "etm"])
def test_lines_of_an_optimised_program_run_as_its_source_says(hosted_program, tmp_path, encoding):
    info = export(hosted_program("slow_path.cc", encoding, "-O2"), "lcov", tmp_path / "out.info")
    lines, _, _ = read_lcov(info, "slow_path.cc")
    text = (tools.ROOT / "tests/peers/programs/slow_path.cc").read_text().splitlines()
    for statement, runs in [("throw std::", 0), ("puts(", 0), ("strtol(", 100), (" compact();", 3), ("log.push(", 1000)]:
        number = next(number for number, line in enumerate(text, 1) if statement in line)
        assert lines[number] == runs, statement


def test_clones_and_parts_are_counted_once(hosted_program, tmp_path):
    recording = hosted_program("clones.c", "pt", "-O3")
    symbols = tools.output(["nm", recording.logs[0].path])
    assert "scale.constprop" in symbols
    assert answer(recording, "report", "--function=scale")["calls"] == 11
    _, _, functions = read_lcov(export(recording, "lcov", tmp_path / "out.info"), "clones.c")
    assert functions == {"main": 1, "scale": 11, "split": 10}


def test_split_dwarf_gets_a_note(hosted_program):
    command = hosted_program("clones.c", "pt", "-O3 -gsplit-dwarf").ptframe("annotate", "--function=main")
    assert "build without -gsplit-dwarf" in subprocess.run(command, capture_output=True, text=True, check=True).stderr


def test_rust_names_are_demangled_fully(hosted_program):
    functions = answer(hosted_program("slow_path.rs", "pt-cyc", "-O2"), "report", "--inline")["functions"]
    names = [function["name"] for function in functions]
    assert any("{{closure}}" in name for name in names)
    assert [name for name in names if re.search(r"\$|\.llvm\.|::h[0-9a-f]{16}|^_[ZR]", name)] == []


def test_genhtml_shows_our_totals(hosted_program, tmp_path):
    info = export(hosted_program("slow_path.cc", "pt-cyc", "-O2"), "lcov", tmp_path / "out.info")
    summary = tools.output(["genhtml", "--branch-coverage", "-o", tmp_path / "html", info])
    for key, noun in [("L", "lines"), ("FN", "functions"), ("BR", "branches")]:
        hit, found = (sum(map(int, re.findall(rf"^{key}{end}:(\d+)", info.read_text(), re.MULTILINE))) for end in "HF")
        assert 0 < hit < found
        assert f"({hit} of {found} {noun})" in summary


@pytest.mark.parametrize("options", [[], ["--inline"]])
@pytest.mark.parametrize("program", ["demo", "slow_path"])
def test_callgrind_annotate_and_pprof_show_our_totals(programs, tmp_path, program, options):
    recording = programs("pt-cyc", program)
    report = answer(recording, "report", *options)
    ours = {row["name"]: (row["own_instructions"], row["total_instructions"]) for row in report["functions"]}

    file = export(recording, "callgrind", tmp_path / "callgrind.out", *options)
    columns = []
    for inclusive in ["no", "yes"]:
        command = ["callgrind_annotate", "--auto=no", "--show=Ir", "--threshold=100", f"--inclusive={inclusive}", file]
        listing = tools.output(command)
        assert f"{report['instructions']:,} (100.0%)  PROGRAM TOTALS" in listing
        rows = re.findall(r"^ *([\d,]+) .*?:(.*?)(?: \[inlined\])? \[/ptframe", listing, re.MULTILINE)
        columns.append({name: int(count.replace(",", "")) for count, name in rows})
    assert {name: (own, columns[1][name]) for name, own in columns[0].items()} == ours

    file = export(recording, "pprof", tmp_path / "profile.pb.gz", *options)
    command = ["go", "tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none", file]
    listing = tools.output(["env", f"HOME={tmp_path}", *command])
    assert f"100% of {report['instructions']} total" in listing
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+%  (.*?)(?: \((?:partial-)?inline\))?$", listing, re.MULTILINE)
    assert {name: (int(own), int(total)) for own, total, name in rows} == ours


def test_sources_come_from_debuginfod_on_request(programs, tmp_path):
    recording = programs("pt", "slow_path")
    notes = tools.output(["readelf", "-n", recording.symfs / "ptframe/slow_path"])
    served = tmp_path / "server/buildid" / re.search(r"Build ID: (\w+)", notes)[1] / "source/ptframe/src"
    served.mkdir(parents=True)
    tools.output(["cp", tools.ROOT / "fixtures/programs/slow_path.cpp", served])
    environment = ["env", f"HOME={tmp_path}", f"DEBUGINFOD_URLS={(tmp_path / 'server').as_uri()}"]
    command = [*environment, *recording.ptframe("annotate", "--function=push")]
    assert "if (used == size)" not in tools.output(command)
    assert tools.output([*command, "--debuginfod"]) == tools.output([*command, SOURCE_MAP])
