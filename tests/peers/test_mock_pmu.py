"""A real perf accepts the command lines of `ptframe record`, on the made-up PMUs of fixtures/systems/mock-pmu."""

import json
import re

import pytest

from support import tools


@pytest.fixture(scope="module", params=["6.12", "6.1"])
def mock(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mock-pmu")
    perf = tools.perf() if request.param == "6.12" else "/usr/bin/perf"
    tools.output([tools.ROOT / "fixtures/systems/mock-pmu/make-mock", folder, perf])
    return folder


@pytest.mark.parametrize(
    ("options", "plugin", "present", "absent"),
    [
        ("", "intel-pt", "tsc mtc_period=3 psb_period=3 ptw user inherit", "kernel"),
        ("--kernel", "intel-pt", "user kernel inherit", ""),
        ("--per-thread", "intel-pt", "user", "inherit"),
        ("--cycles", "intel-pt", "tsc cyc user", ""),
        ("--snapshot", "intel-pt", "user", "psb_period=3"),
        ("--plugin intel-bts", "intel-bts", "user", "kernel inherit"),
    ],
)
def test_perf_records_the_event_that_was_asked_for(mock, tmp_path, options, plugin, present, absent):
    data = tmp_path / "perf.data"
    environment = ["env", f"PTFRAME_PERF={mock / 'perf'}", f"HOME={tmp_path}"]
    tools.output([*environment, tools.ptframe(), "record", "--system-root", mock, *options.split(), "-o", data, "true"])
    info = json.loads(tools.output([tools.ptframe(), "info", "--json", data]))
    assert info["trace"]["plugin"] == plugin
    settings = set(info["events"][0]["settings"])
    assert settings >= set(present.split())
    assert settings.isdisjoint(absent.split())


def test_perf_finds_the_function_to_filter(mock, tmp_path):
    program = tmp_path / "app"
    source = tmp_path / "app.c"
    source.write_text("int work(void) { return 0; } int main(void) { return work(); }")
    tools.output(["gcc", "-o", program, source])
    environment = ["env", f"PTFRAME_PERF={mock / 'perf'}", f"HOME={tmp_path}"]
    data = tmp_path / "perf.data"
    record = [tools.ptframe(), "record", "--system-root", mock, "--function", "work", "-o", data, program]
    tools.output([*environment, *record])
    filters = re.findall(rb"filter 0x[0-9a-f]+/0x[0-9a-f]+@([^\0]+)", data.read_bytes())
    assert filters == [bytes(program)]


@pytest.mark.parametrize("options", ["", "--per-thread"])
def test_perf_opens_the_spe_event_that_was_asked_for(mock, tmp_path, options):
    data = tmp_path / "perf.data"
    environment = ["env", f"PTFRAME_PERF={mock / 'perf'}", f"HOME={tmp_path}"]
    record = [tools.ptframe(), "record", "--plugin", "arm-spe", "--system-root", mock, *options.split()]
    tools.output([*environment, *record, "-o", data, "true"])
    event = tools.output([tools.perf(), "evlist", "-v", "-i", data]).splitlines()[0]
    assert event.startswith("arm_spe_0/")
    for setting in ("config: 0x10003", "sample_freq }: 4096", "exclude_kernel: 1", "TIME"):
        assert setting in event
    assert " freq: 1" not in event
