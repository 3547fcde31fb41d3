"""The two kinds of builder that the suite plays. Optimisation is not what is tested, so both leave it out."""

import os
import subprocess
from functools import cache
from pathlib import Path

from support import tools
from support.tools import Command

PACKAGING = tools.ROOT / "host/packaging"
EMULATE = Path(__file__).with_name("emulate")
UNOPTIMISED = ["PROFILE=dev", "CARGO_PROFILE_DEV_DEBUG=false", "CARGO_INCREMENTAL=0"]
USER_TARGET = tools.RELEASE.parent
BUILD_SECONDS = 2400


def as_user(*command: str | Path) -> str:
    """Runs a command with the usual Rust and crates.io. It reuses the dependencies that `cargo test` has built."""
    return tools.output(["env", *UNOPTIMISED, f"CARGO_TARGET_DIR={USER_TARGET}", *command], BUILD_SECONDS)


def as_distro(*command: str | Path) -> str:
    """Runs a command in the checkout with the oldest Rust, no crates but vendored ones, and no network."""
    settings = [
        f"PATH={os.environ['PTFRAME_OLDEST_RUST']}/bin:{os.environ['PATH']}",
        f"CARGO_HOME={_vendored_cargo_home()}",
        f"CARGO_TARGET_DIR={tools.CACHE / 'distro-builds'}",
    ]
    offline: Command = ["unshare", "--user", "--map-root-user", "--net"]
    return tools.output([*offline, "env", "-C", tools.ROOT, *UNOPTIMISED, *settings, *command], BUILD_SECONDS)


@cache
def _vendored_cargo_home() -> Path:
    home = tools.CACHE / "vendored"
    vendor: Command = ["cargo", "vendor", "--locked", "--manifest-path", tools.ROOT / "Cargo.toml", home / "crates"]
    settings = tools.output(vendor, BUILD_SECONDS)
    (home / "config.toml").write_text(settings)
    return home


def run(program: Path, *arguments: str | Path, cwd: Path) -> subprocess.CompletedProcess[str]:
    """Runs an installed ptframe, of either architecture, that cannot see this user's plugins."""
    command: Command = ["env", "-i", program, *arguments]
    if "AArch64" in tools.output(["readelf", "--file-header", program]):
        command = [EMULATE, *command]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600, check=False)


def printed(program: Path, *arguments: str | Path, cwd: Path) -> str:
    """The output of such a ptframe, which must succeed."""
    result = run(program, *arguments, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result.stdout
