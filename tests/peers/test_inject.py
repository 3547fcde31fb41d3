"""perf reads what `ptframe inject` writes as it reads what `perf inject` writes."""

import dataclasses

import pytest

from support import tools
from support.compare import assert_same_output
from support.recordings import ONE_SLICE

FIELDS = "comm,tid,event,period,ip,sym,symoff,dso"


def inject_both(recording, folder, *options):
    """Ours and perf's."""
    ours, theirs = (dataclasses.replace(recording, path=folder / name) for name in ("ours.data", "theirs.data"))
    tools.output(recording.ptframe("inject", *options, "-o", ours.path))
    # perf inject has no --symfs, so it finds the programs in a build-id cache.
    cache = ["--buildid-dir", folder / "cache"]
    for binary in (recording.symfs / "ptframe").iterdir():
        tools.output([tools.perf(), *cache, "buildid-cache", "--add", binary])
    tools.output([tools.perf(), *cache, "inject", "-i", recording.path, *options, "-o", theirs.path])
    return ours, theirs


def report(recording):
    command = [tools.perf(), "report", "--stdio", "-n", "-i", recording.path, "--symfs", recording.symfs]
    rows = [line for line in tools.output(command).splitlines() if line.strip() and not line.startswith("#")]
    assert rows
    return sorted(rows)


@pytest.mark.parametrize(
    ("encoding", "options", "fields"),
    [
        ("pt", "--itrace=b", ""),
        ("pt", "--itrace=i100ile --strip", ",brstack"),
        ("pt", "--itrace=i100ig", ""),
        ("pt-cpu", "--itrace=i100i --strip", ",cpu"),
        ("pt", "--itrace=cr --strip", ""),
        ("etm", "--itrace=i1000i --strip", ""),
    ],
)
def test_perf_reads_ours_as_its_own(programs, tmp_path, encoding, options, fields):
    recording = programs(f"{encoding} {ONE_SLICE}", "demo")
    ours, theirs = inject_both(recording, tmp_path, *options.split())
    fields = ["-F", FIELDS + fields]
    assert_same_output(theirs.perf(*fields), ours.perf(*fields))
    assert_same_output(theirs.perf(*fields), ours.ptframe("decode", *fields))
    assert report(ours) == report(theirs)


@pytest.mark.parametrize("encoding", ["pt --big-endian", "pt --pipe", "bts"])
def test_perf_reads_the_branches_that_it_would_decode(programs, tmp_path, encoding):
    recording = programs(encoding, "demo")
    injected = dataclasses.replace(recording, path=tmp_path / "injected.data")
    tools.output(recording.ptframe("inject", "--itrace=b", "-o", injected.path))
    fields = ["-F", FIELDS + ",addr"]
    assert_same_output(recording.ptframe("decode", "--itrace=b", *fields), injected.perf(*fields))


@pytest.mark.parametrize(("name", "itrace"), [("mixed-pt", "i100usle"), ("python-etm", "i100000il64")])
def test_perf_prints_the_samples_that_decode_makes(workloads, tmp_path, name, itrace):
    recording = workloads[name]
    injected = dataclasses.replace(recording, path=tmp_path / "injected.data")
    tools.output(recording.ptframe("inject", f"--itrace={itrace}", "--strip", "-o", injected.path))
    fields = ["-F", FIELDS + ",brstack"]
    ours = tools.output(recording.ptframe("decode", f"--itrace={itrace}", *fields)).splitlines()
    assert ours and sorted(tools.output(injected.perf(*fields)).splitlines()) == sorted(ours)
    assert report(injected)


def test_perf_6_1_reads_what_is_injected(programs, tmp_path):
    recording = programs("pt", "demo")
    injected = dataclasses.replace(recording, path=tmp_path / "injected.data")
    tools.output(recording.ptframe("inject", "--itrace=i100i", "--strip", "-o", injected.path))
    old_perf = ["/usr/bin/perf", "script", "-i", injected.path, "--symfs", injected.symfs]
    ours = tools.output(recording.ptframe("decode", "--itrace=i100i", "-F", FIELDS))
    # Its columns are narrower.
    assert ours and tools.output([*old_perf, "-F", FIELDS]).split() == ours.split()


def test_samples_lose_their_trace_and_keep_the_rest(recordings, tmp_path):
    path = recordings / "aux-sample/ubench-500k_O3.data"
    texts = []
    for program in (tools.ptframe(), tools.perf()):
        out = tmp_path / f"{program.name}.data"
        tools.output([program, "inject", "--itrace=w", "-i", path, "-o", out])
        texts.append(tools.output([tools.perf(), "script", "--symfs", tmp_path, "-F", "tid,event,ip,synth", "-i", out]))
    assert "payload" in texts[0] and sorted(texts[0].splitlines()) == sorted(texts[1].splitlines())
