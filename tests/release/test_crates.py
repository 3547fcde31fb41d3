"""The crates: their licences, `cargo package`, `cargo install`, and the library in another program."""

import json
import shutil
import tarfile

import pytest

from builds import PACKAGING, USER_TARGET, as_user, printed
from support import tools
from support.recordings import record_programs

MANIFEST = ["--manifest-path", tools.ROOT / "Cargo.toml"]


def test_every_dependency_has_an_allowed_licence():
    assert "licenses ok" in as_user(
        "cargo", "deny", *MANIFEST, "--locked", "check", "--config", PACKAGING / "deny.toml", "licenses"
    )


@pytest.fixture(scope="module")
def packaged(tmp_path_factory):
    """The folder of each crate that `cargo package` has made, by name."""
    target = tmp_path_factory.mktemp("package")
    # Cargo's own check builds each crate apart, which takes five minutes. The test of `cargo install` builds them once.
    options = ["--workspace", "--locked", "--allow-dirty", "--no-verify"]
    as_user("cargo", "package", *options, "--target-dir", target, *MANIFEST)
    unpacked = tmp_path_factory.mktemp("crates")
    for path in (target / "package").glob("*.crate"):
        assert path.stat().st_size < 10_000_000, "the limit of crates.io"
        with tarfile.open(path) as archive:
            archive.extractall(unpacked)
    return {path.name.rpartition("-")[0]: path for path in unpacked.iterdir()}


def test_each_published_crate_has_its_licences(packaged):
    crates = json.loads(as_user("cargo", "metadata", "--format-version=1", "--no-deps", *MANIFEST))["packages"]
    published = [crate["name"] for crate in crates if crate["publish"] != []]
    assert "ptframe" in published
    for name in published:
        assert (packaged[name] / "LICENSE-MIT").read_text() == (tools.ROOT / "LICENSE-MIT").read_text(), name
        assert (packaged[name] / "LICENSE-APACHE").is_file(), name
    assert (packaged["ptframe-abi"] / "include/ptframe.h").is_file()


def assert_works(ptframe, folder):
    for command in (["decode", "--demo"], ["annotate", "--demo", "--plugin=cs-etm"]):
        assert printed(ptframe, *command, cwd=folder) == printed(tools.ptframe(), *command, cwd=folder)
    for program, name in [(ptframe, "installed"), (tools.ptframe(), "built")]:
        (folder / name).mkdir()
        printed(program, "plugins", "new", "acme", cwd=folder / name)
    assert (folder / "installed/acme/sdk/rust/src/lib.rs").is_file()
    tools.output(["diff", "-r", folder / "installed", folder / "built"])


def patches(packaged):
    """Options that make the packaged crates stand for crates.io, which does not have them."""
    return [f'--config=patch.crates-io.{name}.path="{path}"' for name, path in packaged.items()]


def test_cargo_install_from_the_packaged_crates(packaged, tmp_path):
    crate = packaged["ptframe"]
    as_user("cargo", "update", "--workspace", "--manifest-path", crate / "Cargo.toml", *patches(packaged))
    as_user("cargo", "install", "--debug", "--locked", "--root", tmp_path, "--path", crate, *patches(packaged))
    assert_works(tmp_path / "bin/ptframe", tmp_path)


def test_cargo_install_from_a_git_url(tmp_path):
    as_user("cargo", "install", "--debug", "--locked", "--root", tmp_path, "--git", tools.ROOT.as_uri(), "ptframe")
    assert_works(tmp_path / "bin/ptframe", tmp_path)


def test_the_librarys_example_builds_with_the_packaged_crates_and_agrees_with_the_command(packaged, tmp_path):
    project = tmp_path / "hottest"
    shutil.copytree(tools.ROOT / "host/api/example", project, ignore=shutil.ignore_patterns("target"))
    shutil.copy(tools.ROOT / "Cargo.lock", project)
    manifest = project / "Cargo.toml"
    manifest.write_text(manifest.read_text().replace("../../..", str(packaged["ptframe"])))
    recording = record_programs(tmp_path, "pt", "demo")
    # Clippy builds the example, because `cargo clippy` would go through all its dependencies once more.
    build = ["RUSTC_WORKSPACE_WRAPPER=clippy-driver", "cargo", "rustc", "--offline", "--manifest-path", manifest]
    as_user(*build, *patches(packaged), "--", "-D", "warnings")
    lines = tools.output([USER_TARGET / "debug/hottest", recording.path, recording.symfs]).splitlines()

    functions = json.loads(tools.output(recording.ptframe("report", "--json", "--limit=5")))["functions"]
    assert len(functions) == 5
    assert [line.split() for line in lines] == [
        [str(function["own_instructions"]), function["name"]] for function in functions
    ]
