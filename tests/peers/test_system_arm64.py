"""Whole arm64 systems with a KVM guest, against the log of what ran. See fixtures/systems/arm64/README.md."""

import json
from functools import cache

import pytest

from support import tools
from support.kernel_profile import kernel_text, profiled_branches, true_branches
from support.system_arm64 import Guest, SystemRecording, make_recordings

# A recording, what ptframe is given of the guest, and the letters of --itrace.
CASES = [
    ("vhe-system", Guest.KERNEL, "be"),
    ("vhe-system", Guest.SIDEBAND, "be"),
    ("vhe-system", Guest.SIDEBAND_AND_CLOCK, "be"),
    ("vhe-system-user", Guest.SIDEBAND, "be"),
    ("vhe-system-user", Guest.NOTHING, "be"),
    ("vhe-system-guest-ids", Guest.SIDEBAND, "be"),
    ("vhe-system-kernel", Guest.KERNEL, "be"),
    ("vhe-system-ete", Guest.NOTHING, "be"),
    ("vhe-system-return-stack", Guest.NOTHING, "be"),
    ("vhe-process-dense", Guest.NOTHING, "be"),
    ("vhe-process-user-undeclared-clock", Guest.NOTHING, "beT"),
    ("vhe-process-user-ete", Guest.NOTHING, "be"),
    ("vhe-thread", Guest.NOTHING, "be"),
    ("nvhe-system", Guest.NOTHING, "be"),
    ("nvhe-system", Guest.SIDEBAND, "be"),
    ("nvhe-system-user", Guest.SIDEBAND, "be"),
    ("nvhe-process", Guest.NOTHING, "be"),
    ("nvhe-process-user", Guest.NOTHING, "be"),
    ("nvhe-thread-user", Guest.NOTHING, "be"),
]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]}-given-{case[1].name.lower()}")


@pytest.fixture(scope="module")
def recording():
    """`recording("vhe-system")`."""
    folder = make_recordings()
    return lambda name: SystemRecording(folder / name)


@pytest.fixture(scope="module")
def verdict(recording):
    """Decodes each case once, for all the tests of it."""

    @cache
    def judge(name, guest, itrace):
        return recording(name).judge(recording(name).ptframe_branches(guest, itrace), guest)

    return judge


@each_case
def test_no_branch_is_invented(verdict, case):
    verdict(*case).assert_free_of("invented")


@each_case
def test_every_knowable_branch_is_found(verdict, case):
    verdict(*case).assert_free_of("missing", "missing-target")


@each_case
def test_every_loss_has_an_error_and_nothing_else_has(verdict, case):
    verdict(*case).assert_free_of("silent-gap", "needless-error")


@each_case
def test_branches_have_their_kind_machine_level_and_time(verdict, case):
    verdict(*case).assert_free_of("wrong-kind", "wrong-machine", "wrong-level", "wrong-time")


@each_case
def test_branches_have_their_thread(verdict, case):
    result = verdict(*case)
    _, guest, _ = case
    if not guest.has_sideband:
        result.assert_free_of("wrong-thread")
        return
    result.assert_free_of("wrong-thread", except_in=["guest-kernel"])
    # The trace may lack a guest's thread ids. A switch is then known only to within the few branches of __switch_to.
    assert result.counts("wrong-thread")["guest-kernel"] <= result.found.get("guest-kernel", 0) / 200, result.command


@pytest.mark.parametrize("name", ["vhe-process-user-ete", "nvhe-process-user", "nvhe-thread-user"])
def test_stats_counts_the_instructions_of_each_thread(recording, name):
    stats = json.loads(tools.output(recording(name).ptframe("stats", "--json")))
    counted = {}
    for thread in stats["threads"]:
        counted[thread["tid"]] = counted.get(thread["tid"], 0) + thread["instructions"]
    assert counted == recording(name).instructions("host-user")


def test_stats_trusts_the_timestamps_when_told_to(recording):
    undeclared = recording("vhe-process-user-undeclared-clock")
    stats = json.loads(tools.output(undeclared.ptframe("stats", "--json", "--itrace=T")))
    assert stats["instructions"] == sum(undeclared.instructions("host-user").values())


@pytest.mark.parametrize("name", ["vhe-system", "vhe-system-user", "nvhe-system"])
def test_a_split_inside_a_guest_changes_nothing(recording, name):
    system = recording(name)
    options = ["--itrace=cre", "--ns", "-F", "machine_pid,tid,cpu,time,ip", *system.guest_options(Guest.SIDEBAND)]
    whole = tools.output(system.ptframe("decode", *options, "--segment-bytes=1000000000"))
    is_same = whole == tools.output(system.ptframe("decode", *options, "--segment-bytes=1"))
    assert is_same and "VM:" in whole


def test_a_shared_sink_is_counted_once(recording):
    system = recording("nvhe-process-user")
    stats = json.loads(tools.output(system.ptframe("stats", "--json")))
    assert 0 < stats["trace_bytes"] <= (system.path / "data").stat().st_size


def test_the_stack_of_a_virtual_cpu_does_not_grow_with_each_exit(recording):
    system = recording("vhe-system")
    [vcpu] = system.instructions("guest-kernel")
    options = ["--itrace=i20000ig1000", "--max-stack=1000", f"--tid={vcpu}", "-F", "tid,ip"]
    text = tools.output(system.ptframe("decode", *options, *system.guest_options(Guest.SIDEBAND_AND_CLOCK)))
    assert 5 < max(chain.count("\n") for chain in text.split("\n\n")) < 64


def test_branches_that_authenticate_their_target_are_followed(recording):
    """The workload calls the function 40 times, and it has four jumps and a return."""
    text = tools.output(recording("vhe-thread").ptframe("decode", "--itrace=b", "-F", "flags,ip,sym"))
    kinds = [line.split()[0] for line in text.splitlines() if line.endswith(" authenticated_jumps")]
    assert kinds.count("jmp") + kinds.count("return") == 200


def test_the_kernels_profile_has_its_branches_at_their_places_in_vmlinux(recording, tmp_path):
    """A few are lost after the module that is loaded late."""
    process = recording("nvhe-process")
    tools.output(process.ptframe("export", "--format", "llvm", "-o", tmp_path))
    text = kernel_text(process.path / "kcore_dir/kallsyms")
    rows = (line.split() for line in tools.output([tools.system_arm64(), "truth", process.path]).splitlines())
    ran = true_branches(((row[6], row[7]) for row in rows if not row[8].startswith("Exception")), text)
    profiled = profiled_branches(tmp_path, text)
    assert not profiled - ran
    assert profiled.total() > 0.999 * ran.total() > 0


# The tests below check the evidence, not ptframe.


@pytest.mark.parametrize(
    ("name", "regions"),
    [
        ("vhe-system", "host-user host-kernel module late-module guest-user guest-kernel"),
        ("nvhe-system", "host-user host-kernel module late-module trampoline guest-user guest-kernel"),
        ("vhe-system-user", "host-user guest-user"),
    ],
)
def test_the_runs_reach_each_kind_of_code(recording, name, regions):
    assert [region for region in regions.split() if not recording(name).instructions(region)] == []


@pytest.mark.parametrize("name", ["vhe-process-user-ete", "vhe-thread", "nvhe-thread-user"])
def test_perf_finds_the_truth_in_the_trace(recording, name):
    """perf drops a branch whose target takes an exception at once, and gives its address as the exception's."""
    result = recording(name).judge(recording(name).perf_branches())
    differences = result.counts("missing") + result.counts("invented")
    assert differences.total() < sum(result.found.values()) / 200, result.faults


@pytest.mark.parametrize(
    ("replacement", "faults"),
    [
        ("", {"missing", "silent-gap"}),
        ("{line}{tid} {rest} => 1234 (/a)\n", {"invented"}),
        ("{tid} {rest} => 0 ([unknown])\n", {"missing-target"}),
        ("1 {rest} => {target}", {"wrong-thread"}),
        ("VM: 1 {line}", {"wrong-machine"}),
        (" instruction trace error type 1 cpu 0 pid 1\n{line}", {"needless-error"}),
    ],
)
def test_the_referee_notices_one_wrong_line(recording, tmp_path, replacement, faults):
    thread = recording("nvhe-thread-user")
    lines = tools.output(thread.ptframe_branches()).splitlines(keepends=True)
    # Unlike a branch in a loop, the first call differs from the branch after it.
    index = next(index for index, line in enumerate(lines) if " call " in line)
    source, target = lines[index].split(" => ")
    tid, rest = source.split(maxsplit=1)
    lines[index] = replacement.format(line=lines[index], tid=tid, rest=rest, target=target)
    (tmp_path / "text").write_text("".join(lines))
    assert set(thread.judge(["cat", tmp_path / "text"]).faults) == faults
