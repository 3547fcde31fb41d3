"""The library, as a program outside the workspace uses it."""

import json
import shutil

from support import tools


def test_the_example_builds_outside_the_workspace_and_agrees_with_the_command(programs, tmp_path):
    project = tmp_path / "hottest"
    shutil.copytree(tools.ROOT / "host/api/example", project, ignore=shutil.ignore_patterns("target"))
    shutil.copy(tools.ROOT / "Cargo.lock", project)
    manifest = project / "Cargo.toml"
    manifest.write_text(manifest.read_text().replace("../../..", str(tools.ROOT)))
    recording = programs("pt", "demo")
    cargo = ["env", "CARGO_PROFILE_DEV_DEBUG=false", f"CARGO_TARGET_DIR={tools.CACHE / 'library-example'}", "cargo"]
    options = ["--offline", "--quiet", "--manifest-path", manifest]
    tools.output([*cargo, "clippy", *options, "--", "-D", "warnings"], timeout=1800)
    printed = tools.output([*cargo, "run", *options, "--", recording.path, recording.symfs], timeout=1800)

    functions = json.loads(tools.output(recording.ptframe("report", "--json", "--limit=5")))["functions"]
    assert len(functions) == 5
    assert [line.split() for line in printed.splitlines()] == [
        [str(function["own_instructions"]), function["name"]] for function in functions
    ]
