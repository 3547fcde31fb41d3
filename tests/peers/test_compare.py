"""The comparisons notice differences. If they did not, every other test would pass."""

import pytest

from support import branch_truth
from support.branch_truth import Stream
from support.compare import assert_same_output, assert_same_per_cpu

FIRST, SECOND = "app 1 [000] 5.000000100: a", "app 2 [001] 5.000000200: b"


def printing(*lines):
    return ["printf", r"%s\n", *lines]


@pytest.mark.parametrize(
    ("actual", "message"),
    [
        (["seq", "99999"], "line 100000"),
        (["seq", "100001"], "line 100001"),
        (["sh", "-c", "seq 100000 | sed s/^77777$/x/"], "line 77777"),
        (["sh", "-c", "seq 100000; exit 3"], "exited with 3"),
    ],
)
def test_a_difference_is_placed(actual, message):
    with pytest.raises(AssertionError, match=message):
        assert_same_output(["seq", "100000"], actual)


def test_no_output_is_no_agreement():
    with pytest.raises(AssertionError, match="no output"):
        assert_same_output(["true"], ["true"])


def test_a_limit_ends_the_comparison():
    assert_same_output(["seq", "1000000000"], ["seq", "10"], lines=10)


def test_cpus_may_swap_and_times_may_be_close():
    assert_same_per_cpu(printing(FIRST, SECOND), printing(SECOND, FIRST.replace("100", "110")), tolerance_ns=10)


@pytest.mark.parametrize("lines", [[FIRST], [FIRST.replace("100", "111"), SECOND], [FIRST, SECOND + "x"]])
def test_cpus_must_otherwise_agree(lines):
    with pytest.raises(AssertionError, match="first difference"):
        assert_same_per_cpu(printing(FIRST, SECOND), printing(*lines), tolerance_ns=10)


def aligned(decoded):
    """Against a loop in which trace is lost, resumes, and is then interrupted where it resumed."""
    edges = ["b a", "c a", "b a", "d a", "b a", "a 0", "0 a", "b a", "e a"]
    truth = Stream(0, [1] * len(edges), [1] * len(edges), edges, lost=[1])
    error = " instruction trace error type 1 time 0.000000001 cpu 0 pid 1 tid 1 ip 0xa code 7: Overflow packet"
    lines = [f"1 [000] 0.000000001: {edge.replace(' ', ' => ')}" if edge else error for edge in decoded]
    return branch_truth.compare({0: truth}, lines, switch_to=0xFF, window=10)


def test_a_restart_is_not_taken_for_a_true_start_at_the_same_address():
    result = aligned(["b a", None, "0 a", "b a", "d a", "b a", "a 0", "0 a", "b a", "e a"])
    assert (result.matched, len(result.restarts), result.invented) == (8, 1, [])
    assert [(gap.size, gap.lost, gap.is_reported) for gap in result.gaps] == [(1, 1, True)]


def test_an_invented_branch_after_a_restart_is_noticed():
    result = aligned(["b a", None, "0 a", "b a", "d a", "f a", "b a", "a 0", "0 a", "b a", "e a"])
    assert [branch.edge for branch in result.invented] == ["f a"]
