"""Fixtures for all tests. Helpers that need no set-up are in `support`."""

from functools import partial

import pytest

from support import tools
from support.recordings import Log, compile_program, isa_of, make_workloads, record_programs, record_with_files
from support.scenarios import write_scenarios


@pytest.fixture(scope="session", autouse=True)
def reference_is_perf_6_12():
    assert tools.output([tools.perf(), "version"]).startswith("perf version 6.12")


@pytest.fixture(scope="session")
def workloads():
    """The workloads at scale 1, by name."""
    return make_workloads(1)


@pytest.fixture(scope="session")
def scenarios(tmp_path_factory):
    """The folder that holds guest-pt, nvhe-etm and vhe-etm."""
    folder = tmp_path_factory.mktemp("scenarios")
    write_scenarios(folder)
    return folder


@pytest.fixture(scope="session")
def recordings():
    """The folder of other people's recordings. A test that takes it is in the group `recordings`."""
    assert tools.RECORDINGS.is_dir(), f"{tools.RECORDINGS} does not exist: see tests/peers/recordings.md"
    return tools.RECORDINGS


@pytest.fixture
def programs(tmp_path):
    """`programs("pt --long-tnt", "demo")` records small programs."""
    return partial(record_programs, tmp_path)


@pytest.fixture(scope="session")
def hosted_program(tmp_path_factory):
    """`hosted_program("signals.c", "pt")` builds a file of programs/ with the system's libraries, and records a run."""
    logs = {}

    def build(source, encoding, flags="-O1 -fno-inline"):
        isa = isa_of(encoding)
        if (source, isa, flags) not in logs:
            binary = tmp_path_factory.mktemp("hosted") / source.partition(".")[0]
            compile_program(source, isa, flags, binary)
            tools.output([tools.ROOT / "fixtures/log-run", isa, binary, binary])
            logs[source, isa, flags] = Log(binary, isa)
        return record_with_files(tmp_path_factory.mktemp("recording"), encoding, logs[source, isa, flags])

    return build


def pytest_itemcollected(item):
    if "recordings" in item.fixturenames:
        item.add_marker("recordings")


def pytest_terminal_summary(terminalreporter):
    if not tools.RECORDINGS.is_dir():
        terminalreporter.write_line(
            f"NOT TESTED: other people's recordings, because {tools.RECORDINGS} does not exist. "
            "See tests/peers/recordings.md.",
            yellow=True,
        )


def pytest_sessionfinish(session):
    """A skipped test proves nothing, so it fails the run."""
    if session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
