"""The summary, `info` and `archive` on other people's recordings and on what real tools write; `record` on this machine."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import tools

SNAPSHOTS = ["TC2", "juno-ret-stck", "juno_r1_1", "ete_ip", "rme_test", "a55-test-tpiu"]
FIELDS = ["--itrace=be", "-F", "comm,tid,ip,addr,sym,symoff,dso,dsoff"]


def ptframe(*arguments, **options):
    return subprocess.run(
        [tools.ptframe(), *arguments], capture_output=True, text=True, timeout=120, check=False, **options
    )


def printed(*arguments, **options):
    result = ptframe(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_summary_names_absent_binaries_with_the_build_ids_that_perf_lists(recordings, tmp_path):
    path = recordings / "intel-pt/perf.data.intel_pt-4.14"
    result = ptframe("stats", "--strict", path, "--symfs", tmp_path)
    assert result.returncode == 1
    listed = [
        line.split(maxsplit=1) for line in tools.output([tools.perf(), "buildid-list", "-f", "-i", path]).splitlines()
    ]
    named = [name for build_id, name in listed if f"{name} (build id {build_id}) was not found" in result.stderr]
    assert "[kernel.kallsyms]" in named
    assert len(named) == result.stderr.count("(build id ") > 1


@pytest.mark.parametrize("name", ["intel-pt/perf.data.intel_pt-4.14", "lbr/perf.data.branch-4.14"])
def test_info_agrees_with_perfs_header(recordings, name):
    facts = json.loads(printed("info", "--json", recordings / name))
    header = tools.output([tools.perf(), "report", "-f", "--header-only", "-i", recordings / name])
    for ours, perfs in [
        ("hostname", "hostname"),
        ("os_release", "os release"),
        ("cpuid", "cpuid"),
        ("cpus", "nrcpus online"),
    ]:
        assert f"# {perfs} : {facts['machine'][ours]}\n" in header
    assert all(f"name = {event['name']}," in header for event in facts["events"])


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_archived_snapshot_decodes_the_same(recordings, tmp_path, name):
    shutil.copytree(recordings / "coresight" / name, tmp_path / "original")
    before = printed("decode", tmp_path / "original", *FIELDS)
    printed("archive", tmp_path / "original", "-o", tmp_path / "archive")
    (tmp_path / "original").rename(tmp_path / "gone")
    assert printed("decode", tmp_path / "archive", *FIELDS) == before != ""
    assert json.loads(printed("info", "--json", tmp_path / "archive"))["kind"] == "snapshot"


@pytest.mark.parametrize("name", ["guest-pt", "nvhe-etm", "vhe-etm"])
def test_archived_scenario_decodes_the_same(tmp_path, scenarios, name):
    folder = shutil.copytree(scenarios / name, tmp_path / "original")
    options = ["--symfs", ".", "--vmlinux", "host-vmlinux"]
    options += ["--guestvmlinux", "guest-vmlinux"] if (folder / "guest-vmlinux").exists() else []
    before = printed("decode", *options, *FIELDS, cwd=folder)
    printed("archive", *options, "-o", tmp_path / "archive", cwd=folder)
    shutil.rmtree(folder)
    assert printed("decode", tmp_path / "archive", *FIELDS) == before != ""


@pytest.fixture
def sampled(tmp_path):
    """A real recording by perf of a stripped program with a debug file, which spends its time in the vdso."""
    folder = tmp_path / "work"
    folder.mkdir()
    (folder / "clock.c").write_text(
        "#include <time.h>\nint main(void) {\n  struct timespec now;\n"
        "  for (int i = 0; i < 2000000; i++) {\n    clock_gettime(CLOCK_MONOTONIC, &now);\n"
        "    for (volatile int j = 0; j < 20; j++);\n  }\n}\n"
    )
    for command in [
        ["gcc", "-g", "-o", "clock", "clock.c"],
        ["objcopy", "--only-keep-debug", "clock", "clock.debug"],
        ["objcopy", "--strip-all", "--add-gnu-debuglink=clock.debug", "clock"],
        [tools.perf(), "--buildid-dir", folder / "cache", "record", "-e", "cpu-clock:u", "-o", "perf.data", "./clock"],
    ]:
        tools.output(["env", "-C", folder, *command])
    return folder


def test_archive_holds_the_vdso_and_the_debug_file(tmp_path, sampled):
    fields = ["-F", "ip,sym,dso,srcline"]
    before = printed("decode", *fields, cwd=sampled, env={})
    assert "clock.c:6" in before
    assert "([vdso])" in before
    printed("archive", "--strict", "-o", tmp_path / "archive", cwd=sampled, env={})
    shutil.rmtree(sampled)
    assert printed("decode", tmp_path / "archive", *fields, env={}) == before


def is_found(name, *arguments, **options):
    binaries = json.loads(printed("info", "--json", *arguments, **options))["binaries"]
    return next(binary for binary in binaries if Path(binary["name"]).name == name)["found"]


def test_files_are_found_in_the_cache_that_perf_wrote(sampled):
    (sampled / "clock").unlink()
    assert not is_found("clock", cwd=sampled, env={})
    assert is_found("clock", "--search", "cache", cwd=sampled, env={})


def test_downloading_is_opt_in(tmp_path, sampled):
    listed = tools.output([tools.perf(), "buildid-list", "-i", sampled / "perf.data"]).splitlines()
    served = tmp_path / "server/buildid" / next(line.split()[0] for line in listed if line.endswith("/clock"))
    served.mkdir(parents=True)
    (sampled / "clock").rename(served / "executable")
    environment = {"PATH": os.environ["PATH"], "HOME": tmp_path, "DEBUGINFOD_URLS": (tmp_path / "server").as_uri()}
    assert not is_found("clock", cwd=sampled, env=environment)
    assert is_found("clock", "--debuginfod", cwd=sampled, env=environment)
    assert is_found("clock", cwd=sampled, env=environment), "the download is in the cache"


def test_download_is_checked():
    test = ["cargo", "test", "--workspace", "--test", "images", "--", "--ignored", "download_"]
    assert "1 passed" in tools.output(["env", "-C", tools.ROOT, *test], timeout=1800)


def test_record_tells_whether_this_machine_has_trace_hardware():
    has_hardware = any(
        Path("/sys/bus/event_source/devices", pmu).exists() for pmu in ["intel_pt", "intel_bts", "cs_etm"]
    )
    result = ptframe("record", "--dry-run", "--", "true")
    assert ("this machine has no trace hardware" in result.stderr) != has_hardware
    assert has_hardware or (result.returncode, result.stdout) == (2, "")
