"""Kernels, guests, changing code and Intel PT's rarer events: the fixtures' scenarios and real recordings, against perf."""

import shutil

import pytest

from support import tools
from support.compare import assert_same_output, piped

BRANCHES = "--itrace=be --ns -F +flags,+addr,+machine_pid,+vcpu"
VM_EXIT_AS_WE_PRINT_IT = ["sed", "s/bcyh  /vmexit/"]

SAME_BRANCHES = """
    kaslr kallsyms kcore kcore-untimed kcore-cached module module-compressed trampoline trampoline-unrecorded
    missing-files missing-files-sampled switch-records switch-tracepoint switch-across-psb
    guest-vmlinux guest-kallsyms guest-modules guest-mount guest-code guest-filter guest-injected
    text-poke ksymbol bpf library-replaced
    transactions ptwrite power event-trace pebs cycles filter trace-stop losses snapshots aux-samples apx
"""
EVENTS = [
    ("transactions", "--itrace=xbe -F +flags"),
    ("ptwrite", "--itrace=wbe -F +flags"),
    # After a PSB with tracing off, perf gives an event the address of an earlier branch.
    ("power", "--itrace=p --ns -F time,event,synth"),
    ("snapshots", "--itrace=p --ns"),
    ("event-trace", "--itrace=Ibe --ns -F +flags"),
    ("pebs", "--itrace=o --ns"),
    ("pebs", "--itrace=o -F ip,addr,weight,data_src,iregs,brstack,period"),
    ("cycles", "--itrace=be --ns -F +ipc"),
    ("cycles", "--itrace=Abe --ns -F +ipc"),
    ("kallsyms", "--itrace=qi"),
    ("kcore", "--itrace=qbi --ns"),
    ("snapshots", "--itrace=qqi --ns"),
    ("losses", "--itrace=e-o"),
    ("losses", "--itrace=e-l"),
    ("apx", "--itrace=i1i -F ip,insn,insnlen"),
    ("guest-vmlinux", "--itrace=i1i"),
    # perf looks for a perf map only in the real /tmp, so it has no names here.
    ("perf-map", "--itrace=be -F ip,addr,dso"),
]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("systems")
    tools.output([tools.builder(), "scenarios", folder])
    return folder


def inside(folder, *command):
    return ["env", "-C", folder, f"HOME={folder}", *command]


def perf(folder, options):
    arguments = (folder / "arguments").read_text().split()
    return piped(inside(folder, tools.perf(), "script", *arguments, *options.split()), VM_EXIT_AS_WE_PRINT_IT)


def ptframe(folder, options):
    return inside(folder, tools.ptframe(), "decode", *(folder / "arguments").read_text().split(), *options.split())


@pytest.mark.parametrize("name", SAME_BRANCHES.split())
def test_branches(folders, name):
    assert_same_output(perf(folders / name, BRANCHES), ptframe(folders / name, BRANCHES))


@pytest.mark.parametrize(("name", "options"), EVENTS)
def test_events(folders, name, options):
    assert_same_output(perf(folders / name, options), ptframe(folders / name, options))


def test_a_jitdump_gives_what_perf_gives_after_injecting_it(folders):
    folder = folders / "jitdump"
    tools.output(inside(folder, tools.perf(), "inject", "--jit", "-i", "perf.data", "-o", "injected"))
    for recording in ("perf.data", "injected"):
        assert_same_output(perf(folder, f"{BRANCHES} -i injected"), ptframe(folder, f"{BRANCHES} -i {recording}"))


def test_guest_data_gives_what_perf_gives_for_injected_sideband(folders):
    ours = ptframe(folders / "guest-data", f"{BRANCHES} --guest-data guest.data")
    assert_same_output(perf(folders / "guest-injected", BRANCHES), ours)


def test_a_tsc_offset_is_removed(folders):
    """perf needs the trace without the offset."""
    assert_same_output(perf(folders / "guest-timed", BRANCHES), ptframe(folders / "guest-tsc-offset", BRANCHES))


def test_a_guest_from_a_second_encoder(scenarios, tmp_path):
    folder = shutil.copytree(scenarios / "guest-pt", tmp_path / "guest-pt")
    (folder / "arguments").write_text("--symfs . --vmlinux host-vmlinux --guestvmlinux guest-vmlinux")
    options = "--itrace=be -F comm,tid,flags,ip,sym,symoff,dso,addr"
    assert_same_output(perf(folder, options), ptframe(folder, options))


def real(path, options, symfs):
    arguments = ["-f", "-i", path, "--symfs", symfs, *options.split()]
    return [tools.perf(), "script", *arguments], [tools.ptframe(), "decode", *arguments]


@pytest.mark.parametrize("options", ["--itrace=p --ns", "--itrace=be --ns"])
@pytest.mark.parametrize("name", ["perf.data.intel_pt-4.14", "perf.data.piped.intel_pt-4.14"])
def test_real_recording(recordings, tmp_path, name, options):
    expected, actual = real(recordings / f"intel-pt/{name}", options, tmp_path)
    assert_same_output(expected, actual)
    if "=p" in options:
        text = tools.output(actual)
        assert " cbr: " in text
        assert " psb: " in text


def test_real_payloads_inside_samples(recordings, tmp_path):
    expected, actual = real(recordings / "aux-sample/ubench-500k_O3.data", "--itrace=w", tmp_path)
    assert_same_output(expected, actual)
    assert tools.output(actual).count(" payload: ") == 85_859
