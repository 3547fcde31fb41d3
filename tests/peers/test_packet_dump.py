"""`ptframe dump` shows the packets that `perf report -D` shows."""

import pytest

from support import tools
from support.compare import assert_same_output, piped

PACKET_LINES = ["grep", "-aE", r"^\.  [0-9a-f]{8}:  "]


def assert_same_packets(path):
    perf, ptframe = [tools.perf(), "report", "-D", "-i", path], [tools.ptframe(), "dump", "-i", path]
    assert_same_output(piped(perf, PACKET_LINES), piped(ptframe, PACKET_LINES))


@pytest.mark.parametrize("name", ["perf.data.intel_pt-4.14", "perf.data.piped.intel_pt-4.14"])
def test_pt_from_hardware(recordings, name):
    assert_same_packets(recordings / "intel-pt" / name)


@pytest.mark.parametrize("encoding", ["pt --long-tnt --sync-period=200", "pt-cyc", "bts", "spe-cpu --seed=1 --contexts"])
def test_fixture(programs, encoding):
    assert_same_packets(programs(encoding, "demo").path)
