"""The text of Arm SPE is perf's, on seeded records with every kind of packet."""

import pytest

from support import tools
from support.compare import assert_same_output, piped

FIELDS = ["-F", "+addr,+data_src,+weight,+phys_addr"]
# perf starts each untimed buffer with an `instructions` sample of a record that it has not read yet.
WITHOUT_EMPTY_RECORD = ["grep", "-avE", r"instructions: .* 0 \[unknown\] \(\[unknown\]\)"]


@pytest.mark.parametrize(
    "encoding",
    [
        "spe-cpu",
        "spe-cpu --seed=1",
        "spe-cpu --seed=2 --contexts --kernel",
        f"spe-cpu --seed=3 --midr={0x510F0010}",
        "spe --seed=4",
    ],
)
def test_the_default_and_every_letter(programs, encoding):
    recording = programs(encoding, "demo")
    assert_same_output(recording.perf(), recording.ptframe("decode"))
    letters = ["f", "m", "t", "M", "b", "i1i", "i7ifb"] + (["a"] if "seed" in encoding else [])
    for itrace in letters:
        # perf refuses these fields for branches.
        options = [f"--itrace={itrace}", *([] if "b" in itrace else FIELDS)]
        expected, actual = recording.perf(*options), recording.ptframe("decode", *options)
        assert_same_output(piped(expected, WITHOUT_EMPTY_RECORD), piped(actual, WITHOUT_EMPTY_RECORD))


def test_perf_reads_the_same_samples_from_an_injected_file(programs, tmp_path):
    recording = programs("spe-cpu --seed=5", "demo", "recursion")
    injected = tmp_path / "injected.data"
    tools.output(recording.ptframe("inject", "--itrace=fmtM", "--strip", "-o", injected))
    read_back = [tools.perf(), "script", "-i", injected, "--symfs", recording.symfs, *FIELDS]
    assert_same_output(read_back, recording.ptframe("decode", "--itrace=fmtM", *FIELDS))
