"""A real RISC-V program with the C library, against QEMU's log and binutils."""

import json
import re
from pathlib import Path

import pytest

from support import tools
from support.compare import assert_same_output, taken_branches
from support.recordings import Log, record_with_files

LIBRARIES = Path("/usr/riscv64-linux-gnu")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    binary = tmp_path_factory.mktemp("riscv") / "app"
    source = tools.ROOT / "tests/peers/programs/library_calls.c"
    tools.output(["riscv64-linux-gnu-gcc", "-O2", "-g", "-o", binary, source])
    tools.output([tools.ROOT / "fixtures/log-run", "riscv64", binary, "-L", LIBRARIES, binary, "2"])
    return Log(binary, "riscv64")


@pytest.mark.parametrize("encoding", ["ntrace", "ntrace --branch-mode --compresses", "ntrace-cpu", "etrace"])
def test_the_run_is_the_logs(log, tmp_path, encoding):
    recording = record_with_files(tmp_path, encoding, log)
    plugin = f"--plugin=riscv-{encoding[:6]}"
    assert_same_output(log.branches(), taken_branches(recording.ptframe("decode", plugin)))
    stats = json.loads(tools.output(recording.ptframe("stats", plugin, "--json")))
    assert (stats["instructions"], stats["errors"]) == (log.counts()["instructions"], 0)


def test_plt_stubs_have_the_names_that_objdump_gives_and_calls_through_them_return(log, tmp_path):
    recording = record_with_files(tmp_path, "ntrace", log)
    plugin = "--plugin=riscv-ntrace"
    listing = tools.output(["riscv64-linux-gnu-objdump", "-d", "-j", ".plt", log.path])
    stubs = {int(address, 16): name for address, name in re.findall(r"^(\w+) <(\w+@plt)>:", listing, re.MULTILINE)}
    text = tools.output(recording.ptframe("decode", plugin, "--itrace=i1i", "-F", "ip,sym,symoff", "--dsos", "app"))
    found = {int(address, 16) % 4096: name for address, name in re.findall(r"(\w+) (\w+@plt)\+0x0\b", text)}
    assert {"qsort@plt", "strcmp@plt"} <= set(found.values())
    assert found.items() <= stubs.items()
    assert "$x" not in text

    stacks = tools.output(recording.ptframe("export", plugin, "--format", "folded", "-o", "-")).splitlines()
    assert any(re.search(r";main;.*qsort.*;by_text", stack) for stack in stacks)
    assert max(stack.count(";") for stack in stacks) < 30
