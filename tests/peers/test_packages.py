"""The ways to install ptframe: Debian packages and cargo install. And the SDK's crates as packages."""

import shutil
import subprocess

import pytest

from support import tools

DEMO = tools.ROOT / "fixtures/demo"
# Optimisation is not what is tested. All builds share this folder with those of tests/cli/plugins.
TARGET = tools.RELEASE.parent / "tmp/cargo"
CHEAP_BUILD = [
    "env",
    f"CARGO_TARGET_DIR={TARGET}",
    "CARGO_PROFILE_DEV_OPT_LEVEL=0",
    "CARGO_PROFILE_DEV_DEBUG=false",
    "CARGO_INCREMENTAL=0",
]


def build(*command):
    return tools.output([*CHEAP_BUILD, *command], timeout=1200)


def run(binary, *arguments, cwd):
    """Runs a ptframe that cannot see this user's plugins."""
    return subprocess.run([binary, *arguments], cwd=cwd, env={}, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def debs(tmp_path_factory):
    """The packages by name."""
    folder = tmp_path_factory.mktemp("debs")
    build("PROFILE=dev", tools.ROOT / "host/packaging/build-debs", folder)
    return {path.name.partition("_")[0]: path for path in folder.iterdir()}


def unpack(debs, names, folder):
    """Returns the prefix, which has been moved since it was unpacked."""
    for name in names:
        tools.output(["dpkg-deb", "--extract", debs[name], folder / "unpacked"])
    return (folder / "unpacked/usr").rename(folder / "prefix")


def demo_recording(plugin, program, folder):
    """The arguments that name a demo recording and its program as files."""
    (folder / "ptframe").mkdir(exist_ok=True)
    shutil.copy(DEMO / program, folder / "ptframe/demo")
    return [DEMO / f"{plugin}.data", "--symfs", folder]


def test_the_docs_come_with_their_images(debs, tmp_path):
    docs = unpack(debs, ["ptframe"], tmp_path) / "share/doc/ptframe"
    assert {"flame-graph.png", "speed.svg"} <= {path.name for path in docs.iterdir()}


def test_the_host_with_only_cs_etm_decodes_etm_and_names_the_package_for_pt(debs, tmp_path):
    ptframe = unpack(debs, ["ptframe", "ptframe-plugin-cs-etm"], tmp_path) / "bin/ptframe"
    decode = ["decode", "--plugin", "cs-etm", *demo_recording("cs-etm", "demo-arm64", tmp_path)]
    etm = run(ptframe, *decode, cwd=tmp_path)
    assert etm.returncode == 0, etm.stderr
    assert " main" in etm.stdout
    assert etm.stdout == run(tools.ptframe(), *decode, cwd=tmp_path).stdout

    pt = run(ptframe, "decode", DEMO / "intel-pt.data", cwd=tmp_path)
    assert (pt.returncode, pt.stdout, len(pt.stderr.splitlines())) == (2, "", 1)
    assert "Intel PT" in pt.stderr
    assert "install the package ptframe-plugin-intel-pt" in pt.stderr
    assert "built in" not in run(ptframe, "plugins", cwd=tmp_path).stdout


@pytest.mark.parametrize("plugin", ["arm-spe", "cs-etm", "intel-bts", "intel-pt", "riscv-etrace", "riscv-ntrace"])
def test_a_loaded_plugin_gives_the_bytes_of_the_built_in_one(debs, tmp_path, plugin):
    packaged = unpack(debs, ["ptframe", f"ptframe-plugin-{plugin}"], tmp_path) / "bin/ptframe"
    library = tools.ptframe().parent / f"libptframe_plugin_{plugin.replace('-', '_')}.so"
    for command in (["decode"], ["decode", "--itrace=i1ibe", "-F", "+disasm,+flags"], ["stats"], ["dump"]):
        expected = run(tools.ptframe(), *command, "--demo", "--plugin", plugin, cwd=tmp_path)
        assert expected.returncode == 0, expected.stderr
        assert expected.stdout
        assert run(packaged, *command, "--demo", "--plugin", plugin, cwd=tmp_path).stdout == expected.stdout
        assert run(tools.ptframe(), *command, "--demo", "--plugin", library, cwd=tmp_path).stdout == expected.stdout
    assert "every type matches" in tools.output([packaged, "plugins", "check", plugin])


def test_the_packages_hold_the_manuals_and_a_header_that_compiles(debs, tmp_path):
    assert len(debs) == 8
    prefix = unpack(debs, ["ptframe", "ptframe-dev"], tmp_path)
    assert "itrace" in tools.output(["zcat", prefix / "share/man/man1/ptframe-decode.1.gz"])
    for path in ("bash-completion/completions/ptframe", "zsh/vendor-completions/_ptframe"):
        assert "symfs" in (prefix / "share" / path).read_text()
    assert "symfs" in (prefix / "share/fish/vendor_completions.d/ptframe.fish").read_text()
    example, library = prefix / "share/doc/ptframe-dev/examples/branch_log.c", tmp_path / "plugin.so"
    tools.output(["cc", "-shared", "-fPIC", "-I", prefix / "include", example, "-o", library])
    tools.output([prefix / "bin/ptframe", "plugins", "check", library])
    assert "ptframe-plugin-abi-1" in tools.output(["dpkg-deb", "--field", debs["ptframe"], "Provides"])
    assert "ptframe-plugin-abi-1" in tools.output(["dpkg-deb", "--field", debs["ptframe-plugin-cs-etm"], "Depends"])


@pytest.mark.parametrize("source", ["path", "git"])
def test_cargo_install_gives_a_ptframe_that_works_outside_the_checkout(tmp_path, source):
    where = ["--path", tools.ROOT] if source == "path" else ["--git", tools.ROOT.as_uri(), "ptframe"]
    build("cargo", "install", "--debug", "--locked", "--root", tmp_path, *where)
    ptframe = tmp_path / "bin/ptframe"
    demo = run(ptframe, "decode", "--demo", cwd=tmp_path)
    assert demo.returncode == 0, demo.stderr
    assert " main" in demo.stdout
    assert run(ptframe, "plugins", "new", "acme", cwd=tmp_path).returncode == 0
    assert (tmp_path / "acme/sdk/rust/src/lib.rs").is_file()


def test_the_sdk_crates_pass_cargo_package(tmp_path):
    crates = [f"--package=ptframe-{name}" for name in ("abi", "sdk", "testkit")]
    # Cargo takes a packaged crate for a published one, which never changes, so a used folder would have old code.
    package = ["cargo", "package", "--allow-dirty", "--target-dir", tmp_path]
    build(*package, "--manifest-path", tools.ROOT / "Cargo.toml", *crates)
    assert "/include/ptframe.h" in tools.output(["tar", "-tf", tmp_path / "package/ptframe-abi-1.0.0.crate"])
