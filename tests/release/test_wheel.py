"""The Python package: its wheel, its source archive, and `pip install`."""

import sys
import zipfile

import pytest

from builds import PACKAGING, as_user
from support import tools


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The wheel, and the source archive that it was built from."""
    folder = tmp_path_factory.mktemp("wheels")
    as_user(PACKAGING / "build-wheel", folder)
    (wheel,) = folder.glob("*.whl")
    (source,) = folder.glob("*.tar.gz")
    return wheel, source


def test_twine_takes_the_wheel_and_the_source_archive(built):
    assert tools.output(["twine", "check", "--strict", *built]).count("PASSED") == 2


def test_the_wheel_has_the_notices_of_what_it_links(built):
    with zipfile.ZipFile(built[0]) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/LICENSE-THIRD-PARTY"))
        notices = wheel.read(name).decode()
    for holder in ("pyo3", "Mozilla Public License", "COSEINC", "Meta Platforms"):
        assert holder in notices


def assert_pip_installs(what, folder):
    tools.output([sys.executable, "-m", "venv", folder / "venv"])
    python = folder / "venv/bin/python"
    as_user("MATURIN_PEP517_ARGS=--profile dev", python, "-m", "pip", "install", what)
    assert "-abi3-" in next(folder.rglob("ptframe-*.dist-info/WHEEL")).read_text()
    program = "import ptframe; trace = ptframe.demo(); print(trace.counts()['instructions'], *map(len, trace.table()))"
    assert tools.output(["env", "-C", folder, python, "-c", program]).split() == ["34648", "5903"]


def test_pip_installs_the_wheel(built, tmp_path):
    assert_pip_installs(built[0], tmp_path)


def test_pip_installs_from_a_git_url(tmp_path):
    assert_pip_installs(f"git+{tools.ROOT.as_uri()}", tmp_path)
