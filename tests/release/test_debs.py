"""The Debian packages of both architectures, each installed under a fresh prefix."""

import re
import shutil
import sqlite3
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest

from builds import PACKAGING, as_distro, printed, run
from support import tools

PLUGINS = ["arm-spe", "cs-etm", "intel-bts", "intel-pt", "riscv-etrace", "riscv-ntrace"]
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
VERSION = tomllib.loads((tools.ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]


@dataclass
class Debs:
    machine: str
    by_name: dict[str, Path]

    def install(self, folder, *names):
        """Returns the prefix, which has been moved since dpkg filled it."""
        root = folder / "root"
        (root / "var/lib/dpkg").mkdir(parents=True)
        dpkg = ["dpkg", f"--root={root}", "--log=/dev/null", "--force-depends,architecture,not-root"]
        # Some machines tell dpkg to leave out docs and man pages.
        tools.output([*dpkg, "--path-include=*", "--install", *(self.by_name[name] for name in names)])
        return (root / "usr").rename(folder / "prefix")

    def field(self, name, field):
        return tools.output(["dpkg-deb", "--field", self.by_name[name], field]).strip()


@pytest.fixture(scope="module", params=MACHINES)
def debs(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("debs")
    as_distro(PACKAGING / "build-debs", folder, request.param)
    return Debs(MACHINES[request.param], {path.name.partition("_")[0]: path for path in folder.iterdir()})


def test_cleaning_a_source_package_leaves_its_vendored_crates_whole(tmp_path):
    shutil.copytree(PACKAGING / "debian", tmp_path / "debian")
    kept = tmp_path / "vendor/crate/Cargo.toml.orig"
    kept.parent.mkdir(parents=True)
    kept.touch()
    tools.output(["env", "-C", tmp_path, "debian/rules", "clean"])
    assert kept.exists()


def test_lintian_finds_no_error(debs):
    assert len(debs.by_name) == 8
    tools.output(["lintian", "--allow-root", "--fail-on=error", *debs.by_name.values()], timeout=900)


def test_versions_and_dependencies(debs):
    assert debs.field("ptframe", "Version").startswith(f"{VERSION}-")
    assert f"\n## {VERSION}\n" in (tools.ROOT / "CHANGELOG.md").read_text()
    # An earlier ptframe-dev had this version.
    tools.output(["dpkg", "--compare-versions", debs.field("ptframe-dev", "Version"), "gt", "1.0.0-1"])
    assert debs.field("ptframe", "Provides") == "ptframe-plugin-abi-1"
    assert "ptframe-plugin-abi-1" in debs.field("ptframe-plugin-cs-etm", "Depends")
    assert {"libsqlite3-0", "libzstd1"} <= set(debs.field("ptframe", "Depends").split())


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_loaded_plugin_gives_the_bytes_of_the_built_in_one(debs, tmp_path, plugin):
    prefix = debs.install(tmp_path, "ptframe", f"ptframe-plugin-{plugin}")
    packaged = prefix / "bin/ptframe"
    assert f"{prefix}/lib/{debs.machine}-linux-gnu/ptframe/plugins/{plugin}.toml" in printed(
        packaged, "plugins", cwd=prefix
    )
    for command in (["decode"], ["decode", "--itrace=i1ibe", "-F", "+disasm,+flags"], ["stats"], ["dump"]):
        expected = printed(tools.ptframe(), *command, "--demo", "--plugin", plugin, cwd=tmp_path)
        assert printed(packaged, *command, "--demo", "--plugin", plugin, cwd=tmp_path) == expected != ""
    assert "every type matches" in printed(packaged, "plugins", "check", plugin, cwd=tmp_path)


def test_the_host_with_only_cs_etm_names_the_package_for_pt(debs, tmp_path):
    ptframe = debs.install(tmp_path, "ptframe", "ptframe-plugin-cs-etm") / "bin/ptframe"
    pt = run(ptframe, "decode", tools.ROOT / "fixtures/demo/intel-pt.data", cwd=tmp_path)
    assert (pt.returncode, pt.stdout, len(pt.stderr.splitlines())) == (2, "", 1)
    assert "Intel PT" in pt.stderr
    assert "install the package ptframe-plugin-intel-pt" in pt.stderr
    assert "built in" not in printed(ptframe, "plugins", cwd=tmp_path)


def test_the_systems_sqlite_gets_the_rows_of_the_bundled_one(debs, tmp_path):
    packaged = debs.install(tmp_path, "ptframe", "ptframe-plugin-intel-pt") / "bin/ptframe"
    rows = []
    for program in (packaged, tools.ptframe()):
        printed(program, "export", "--demo", "--format=sqlite", "-o", "demo.db", cwd=tmp_path)
        rows.append(list(sqlite3.connect(tmp_path / "demo.db").iterdump()))
    assert rows[0] == rows[1]
    assert len(rows[0]) > 5000


def test_the_packages_hold_the_manuals_and_a_header_that_compiles(debs, tmp_path):
    prefix = debs.install(tmp_path, "ptframe", "ptframe-dev")
    docs = {path.name for path in (prefix / "share/doc/ptframe").iterdir()}
    assert {"guide.md", "flame-graph.png", "speed.svg", "changelog.gz"} <= docs
    assert "itrace" in tools.output(["zcat", prefix / "share/man/man1/ptframe-decode.1.gz"])
    for path in ("bash-completion/completions/ptframe", "zsh/vendor-completions/_ptframe"):
        assert "symfs" in (prefix / "share" / path).read_text()
    assert "symfs" in (prefix / "share/fish/vendor_completions.d/ptframe.fish").read_text()
    example = prefix / "share/doc/ptframe-dev/examples/branch_log.c"
    compiler = f"{debs.machine}-linux-gnu-gcc"
    tools.output([compiler, "-shared", "-fPIC", "-I", prefix / "include", example, "-o", tmp_path / "plugin.so"])
    printed(prefix / "bin/ptframe", "plugins", "check", "./plugin.so", cwd=tmp_path)


def test_each_package_has_the_notices_of_what_it_links(debs, tmp_path):
    docs = debs.install(tmp_path, *debs.by_name) / "share/doc"
    host, etm, pt = (
        (docs / name / "THIRD-PARTY-NOTICES").read_text()
        for name in ("ptframe", "ptframe-plugin-cs-etm", "ptframe-plugin-intel-pt")
    )
    assert re.search(r"(?m)^generational-arena \S+: MPL-2.0$", host)
    assert re.search(r"(?m)^parquet \S+: NOTICE.txt$", host)
    assert "Mozilla Public License Version 2.0" in pt
    assert "iced project and contributors" in pt
    assert "GNU GENERAL PUBLIC" not in host
    assert "COSEINC" in etm
    assert "capstone" not in host + pt

    policy = tomllib.loads((PACKAGING / "deny.toml").read_text())["licenses"]
    named = re.split(r"[\s,]+", (docs / "ptframe/copyright").read_text().replace(". ", " "))
    assert {*policy["allow"], "MPL-2.0"} <= set(named)
