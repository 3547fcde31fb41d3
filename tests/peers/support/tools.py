"""Where the programs are. A missing one is an error, never a skip."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

Command = Sequence[str | Path]

ROOT = Path(__file__).resolve().parents[3]
RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release"
CACHE = Path(os.environ.get("PTFRAME_PEERS_CACHE", ROOT / "target/peers"))
# Other people's recordings, which a clone lacks. Tests take the fixture `recordings`. See recordings.md.
RECORDINGS = Path(os.environ.get("PTFRAME_SHARED", ROOT.parent / "shared")).absolute() / "recordings"


def _locate(variable: str, default: Path) -> Path:
    path = Path(os.environ.get(variable) or default).absolute()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist: use tests/peers/run, or set {variable}")
    return path


def ptframe() -> Path:
    return _locate("PTFRAME_BIN", RELEASE / "ptframe")


def builder() -> Path:
    return _locate("PTFRAME_FIXTURES_BIN", RELEASE / "ptframe-fixtures")


def system_arm64() -> Path:
    """The encoder and referee of the whole arm64 systems."""
    return _locate("PTFRAME_SYSTEM_ARM64_BIN", RELEASE / "ptframe-system-arm64")


def perf() -> Path:
    """perf 6.12, the reference."""
    return _locate("PTFRAME_PERF", CACHE / "perf-6.12/perf")


def python() -> Path:
    """The interpreter that has the package `ptframe`."""
    return _locate("PTFRAME_PYTHON", CACHE / "venv/bin/python")


def output(command: Command, timeout: float = 120) -> str:
    """The standard output of a command that must succeed."""
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=timeout, check=False)
    if result.returncode != 0:
        words = " ".join(map(str, command))
        raise AssertionError(
            f"{words}\nexited with {result.returncode}:\n{result.stdout[-2000:]}{result.stderr[-2000:]}"
        )
    return result.stdout
