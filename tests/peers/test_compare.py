"""The comparisons notice differences. If they did not, every other test would pass."""

import pytest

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
