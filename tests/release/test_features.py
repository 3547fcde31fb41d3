"""A build without the optional parts, installed as Fedora would."""

import pytest

from builds import PACKAGING, as_distro, printed, run
from support import tools


@pytest.fixture(scope="module")
def ptframe(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    as_distro("FEATURES=", PACKAGING / "build")
    as_distro(f"DESTDIR={root}", "PREFIX=/usr", "LIBDIR=/usr/lib64", PACKAGING / "install")
    assert sorted(path.name for path in (root / "usr").iterdir()) == ["bin", "include", "lib64", "share"]
    return root / "usr/bin/ptframe"


@pytest.mark.parametrize("feature", ["parquet", "sqlite"])
def test_a_format_that_is_left_out_names_its_feature(ptframe, tmp_path, feature):
    result = run(ptframe, "export", "--demo", "--format", feature, "-o", "out", cwd=tmp_path)
    assert result.returncode == 2
    assert f"built without the cargo feature {feature}" in result.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("plugin", ["arm-spe", "cs-etm", "riscv-etrace", "riscv-ntrace"])
def test_without_capstone_only_disassembly_differs_and_says_why(ptframe, tmp_path, plugin):
    decode = ["decode", "--demo", "--plugin", plugin]
    assert printed(ptframe, *decode, cwd=tmp_path) == printed(tools.ptframe(), *decode, cwd=tmp_path)
    lines = printed(ptframe, *decode, "--itrace=i100i", "-F", "ip,disasm", cwd=tmp_path).splitlines()
    assert lines
    assert all(".ins" in line and "built without the cargo feature capstone" in line for line in lines)


def test_the_rest_is_there(ptframe, tmp_path):
    for command in (
        ["export", "--format=postgres", "-o", "-"],
        ["decode", "--insn-trace=disasm"],
        ["export", "--help"],
    ):
        assert printed(ptframe, *command, "--demo", cwd=tmp_path) == printed(
            tools.ptframe(), *command, "--demo", cwd=tmp_path
        )
    notices = (ptframe.parents[1] / "share/doc/ptframe/THIRD-PARTY-NOTICES").read_text()
    assert "rusqlite" not in notices
    assert "arrow-array" not in notices


def test_a_folder_in_which_plugins_would_not_be_found_is_refused(ptframe, tmp_path):
    with pytest.raises(AssertionError, match="does not look for plugins in libexec"):
        as_distro(f"DESTDIR={tmp_path}", "LIBDIR=libexec", PACKAGING / "install")
    assert not any(tmp_path.iterdir())
