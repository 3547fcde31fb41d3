"""Debian's kernel and a real perf under QEMU, against the log of what ran. fixtures/systems/x86 lists the recordings."""

import json
import subprocess

import pytest

from support import tools
from support.kernel_profile import kernel_text, profiled_branches, true_branches
from support.system_x86 import cached_system, compare, twin_call_chains

# The trace and the code are whole in these.
COMPLETE = ["system", "user", "process", "per-thread", "no-mtc", "user-filter", "kernel-filter", "patching", "probes"]
COMPLETE += ["ptframe-user", "ptframe-kernel", "ptframe-per-thread", "ptframe-snapshot"]
# What a decoder calls each loss that the CPU or the kernel causes.
LOSSES = {"overflow": "Overflow packet", "user-overflow": "Overflow packet", "small-buffer": "Lost trace data"}
UNKNOWN_CODE = ["unknown-code", "container", "container-build-ids"]

# In nanoseconds. An MTC packet comes every microsecond.
MAX_USUAL_TIME_ERROR = 1_100
# Before a loss, this many branches may have waited for a packet that was never written.
MAX_BRANCHES_WITHOUT_PACKET = 32


@pytest.fixture(scope="module")
def system():
    return cached_system()


def assert_none(faults, what):
    if faults:
        pytest.fail(f"{len(faults)} {what}, first:\n" + "\n".join(map(str, faults[:5])))


def assert_every_branch(result):
    assert_none(result.errors, "errors")
    assert_none(result.invented + result.restarts, "invented branches")
    assert_none(result.gaps, "gaps")
    assert result.matched == result.true_branches > 1000


def assert_right_threads(result):
    assert result.matched > 1000
    assert_none(result.wrong_threads, "branches with the wrong thread")


def json_output(command):
    return json.loads(tools.output([*command, "--json"]))


def strict_status(system, name):
    return subprocess.run(system.ptframe("stats", name, "--strict"), capture_output=True, check=False).returncode


@pytest.mark.parametrize("name", ["user", "process", "user-filter", "kernel-filter", "ptframe-kernel"])
def test_perf_agrees_with_the_truth(system, name):
    """This checks the generator, and not ptframe."""
    result = compare(system, name, with_perf=True)
    assert_every_branch(result)
    assert_right_threads(result)


def test_perf_agrees_with_the_truth_on_what_overflows_drop(system):
    result = compare(system, "user-overflow", with_perf=True)
    assert_none(result.invented, "invented branches")
    assert len(result.gaps) == len(result.errors) > 5
    assert_none([gap for gap in result.gaps if gap.size - gap.lost > MAX_BRANCHES_WITHOUT_PACKET], "gaps too long")


@pytest.mark.parametrize("name", COMPLETE)
def test_complete_trace_gives_every_branch(system, name):
    assert_every_branch(compare(system, name))


@pytest.mark.parametrize("name", [*COMPLETE, *LOSSES, *UNKNOWN_CODE, "snapshot"])
def test_each_branch_has_its_thread(system, name):
    assert_right_threads(compare(system, name))


@pytest.mark.parametrize("name", ["system", "user", "process", "user-filter", "overflow", "small-buffer", "snapshot"])
def test_times_are_within_an_mtc_period(system, name):
    """Not all are: a CPU may stand still between two packets, while the others have their turns."""
    errors = compare(system, name).time_errors
    assert errors[len(errors) * 99 // 100] <= MAX_USUAL_TIME_ERROR


@pytest.mark.parametrize("name", ["system", "user", "process", "user-filter", "kernel-filter", "probes"])
def test_instructions_are_counted_exactly(system, name):
    assert json_output(system.ptframe("stats", name, "--strict"))["instructions"] == system.true_instructions(name)


@pytest.mark.parametrize("name", [*LOSSES, "unknown-code", "container-build-ids", "snapshot"])
def test_no_branch_is_invented(system, name):
    result = compare(system, name)
    assert result.matched > 1000
    assert_none(result.invented, "invented branches")


def test_a_path_that_stands_for_two_files_gets_a_warning(system):
    """Nothing in the recording says which process mapped the file at hand, so branches in it may be wrong."""
    command = system.ptframe("decode", "container", "--itrace=b", "-F", "ip,dso", "--dsos", "/lib/library0.so")
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "/lib/library0.so stands for several files" in run.stderr
    in_library = {line.split()[0] for line in run.stdout.splitlines()}
    invented = compare(system, "container").invented
    assert_none([branch for branch in invented if branch.edge.split()[0] not in in_library], "invented branches")


@pytest.mark.parametrize("name", [*LOSSES, "unknown-code", "container"])
def test_every_gap_is_reported(system, name):
    gaps = compare(system, name).gaps
    assert gaps
    assert_none([gap for gap in gaps if not gap.is_reported], "silent gaps")
    assert strict_status(system, name) == 1


def test_every_gap_of_a_missing_file_is_counted(system):
    """As in perf's text, only the first two have an error line."""
    gaps = compare(system, "container-build-ids").gaps
    assert len(gaps) > 2
    assert json_output(system.ptframe("report", "container-build-ids"))["gaps"] >= len(gaps)
    assert strict_status(system, "container-build-ids") == 1


@pytest.mark.parametrize("name", LOSSES)
def test_lost_trace_costs_only_its_own_branches(system, name):
    gaps = compare(system, name).gaps
    assert len(gaps) > 1
    assert_none([gap for gap in gaps if not gap.lost], "gaps where no trace was lost")
    assert_none([gap for gap in gaps if gap.size - gap.lost > MAX_BRANCHES_WITHOUT_PACKET], "gaps too long")


@pytest.mark.parametrize(("name", "message"), LOSSES.items())
def test_lost_trace_is_called_by_its_name(system, name, message):
    errors = compare(system, name).errors
    assert errors
    assert_none([error for error in errors if not error.endswith(message)], "other errors")


def test_trace_that_a_snapshot_overwrote_is_a_gap_in_reports(system):
    assert len(compare(system, "snapshot").gaps) > 1
    assert json_output(system.ptframe("report", "snapshot"))["gaps"] > 0


def test_decoding_resumes_soon_after_unknown_kernel_code(system):
    """The module and the seccomp filter themselves take few of the branches."""
    result = compare(system, "unknown-code")
    assert result.matched > 0.98 * result.true_branches


def test_containers_file_is_found_by_its_build_id(system):
    result = compare(system, "container-build-ids", "--search", str(system.folder / "root/container"))
    assert_every_branch(result)
    assert_right_threads(result)


def test_the_kernels_profile_has_every_branch_at_its_place_in_vmlinux(system, tmp_path):
    tools.output(system.ptframe("export", "system", "--format", "llvm", "-o", tmp_path))
    text = kernel_text(system.folder / "system.data/kcore_dir/kallsyms")
    rows = (line.split() for line in (system.folder / "system.truth").read_text().splitlines())
    ran = ((row[6], row[7]) for row in rows if row[4] in ("jcc", "jmp", "call", "return"))
    assert profiled_branches(tmp_path, text) == true_branches(ran, text) != {}
    assert (tmp_path / "[standin_pt]").exists()


def test_call_chains_agree_with_the_kernels_unwinder(system):
    """A chain from the trace may be shorter, since it lacks the calls that were made before the trace began.

    The frame in user space may differ too: the kernel takes it from saved registers, which exec and signals rewrite.
    """
    twins = [twin for twin in twin_call_chains(system) if not twin.is_switching_in]
    assert len(twins) > 50
    wrong = [twin for twin in twins if twin.traced_in_kernel != twin.unwound[: len(twin.traced_in_kernel)]]
    assert_none(wrong, "wrong call chains")
    whole = [twin for twin in twins if twin.traced == twin.unwound]
    assert len(whole) > 0.9 * len(twins)


def test_a_thread_that_is_switched_in_has_no_dead_frames(system):
    """Its chain lacks the scheduler's calls that were made before tracing started again, and has no other."""
    twins = [twin for twin in twin_call_chains(system) if twin.is_switching_in]
    assert twins
    wrong = [twin for twin in twins if not is_subsequence(twin.traced_in_kernel, twin.unwound)]
    assert_none(wrong, "wrong call chains")


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(item in rest for item in part)
