"""CoreSight traces from boards, models and phones, and the scenarios with exception levels."""

import lzma

import pytest

from support import tools
from support.compare import assert_same_output
from support.ranges import join_ranges

SNAPSHOTS = sorted(path.parent for path in tools.RECORDINGS.glob("coresight/*/snapshot.ini"))
WITH_CODE = [folder.name for folder in SNAPSHOTS if (folder / "expected.xz").exists()]
WITHOUT_CODE = [folder.name for folder in SNAPSHOTS if folder.name not in WITH_CODE]
SIMPLEPERF = ["perf_etm", "perf_kernel", "perf_with_missing_aux_data", "perf_with_unformatted_trace"]


@pytest.mark.parametrize("name", WITH_CODE)
def test_snapshot_gives_the_ranges_of_opencsd(recordings, name):
    folder = recordings / "coresight" / name
    buffer, *expected = lzma.decompress((folder / "expected.xz").read_bytes()).decode().splitlines()
    printed = tools.output([tools.ptframe(), "decode", folder, "--buffer", buffer, "--format", "ranges"])
    assert [str(joined) for joined in join_ranges(printed.splitlines())] == expected


@pytest.mark.parametrize("name", WITHOUT_CODE)
def test_snapshot_without_code_parses(recordings, name):
    folder = recordings / "coresight" / name
    assert tools.output([tools.ptframe(), "dump", folder]).count("\n") > 5
    tools.output([tools.ptframe(), "decode", folder, "--format", "ranges"])


@pytest.mark.parametrize("name", SIMPLEPERF)
def test_simpleperf_recording_opens(recordings, name):
    path = recordings / f"simpleperf/{name}.data"
    assert "instructions" in tools.output([tools.ptframe(), "stats", "--json", "-i", path])


def scenario_commands(folder, fields):
    options = ["-i", folder / "perf.data", "--symfs", folder, "--vmlinux", "host-vmlinux", "--itrace=be", "-F", fields]
    if (folder / "guest-vmlinux").exists():
        options += ["--guestvmlinux", "guest-vmlinux"]
    in_folder = ["env", "-C", folder]
    return [*in_folder, tools.perf(), "script", *options], [*in_folder, tools.ptframe(), "decode", *options]


def test_el1_is_the_host_kernel_without_vhe(scenarios):
    assert_same_output(*scenario_commands(scenarios / "nvhe-etm", "comm,tid,flags,ip,sym,symoff,dso,addr"))


def test_a_guest_under_vhe_runs_at_the_addresses_that_perf_finds(scenarios):
    assert_same_output(*scenario_commands(scenarios / "vhe-etm", "ip,addr"))


def test_each_end_of_a_branch_is_named_from_its_own_kernel(scenarios):
    _, ptframe = scenario_commands(scenarios / "vhe-etm", "ip,sym,addr")
    ends = [line.split("=>") for line in tools.output(ptframe).splitlines()]
    names = [(source.split()[1].partition("+")[0], target.split()[1].partition("+")[0]) for source, target in ends]
    entry, exit_ = names.index(("handle", "guest_idle")), names.index(("guest_idle", "handle"))
    assert names[entry + 1] == ("guest_idle", "guest_work")
    assert {name for pair in names[entry + 1 : exit_] for name in pair} == {"guest_idle", "guest_work"}
