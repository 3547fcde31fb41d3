"""The recordings of fixtures/systems/arm64, and the verdicts on what a decoder makes of them."""

import json
import shlex
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from support import tools
from support.tools import Command


def make_recordings(rounds: int = 0) -> Path:
    """The folder of all recordings. Unless it is in the cache, this boots two systems.

    `rounds` is how many more times each runs its workload.
    """
    script = tools.ROOT / "fixtures/systems/arm64/make-system"
    command: Command = ["env", f"PTFRAME_SYSTEM_ARM64_BIN={tools.system_arm64()}", f"SYSTEM_ROUNDS={rounds}", script]
    return Path(tools.output(command, timeout=3000).strip())


class Guest(Enum):
    """How much of the guest a decoder is given."""

    NOTHING = auto()
    KERNEL = auto()
    SIDEBAND = auto()
    SIDEBAND_AND_CLOCK = auto()

    @property
    def unknown_regions(self) -> list[str]:
        return {Guest.NOTHING: ["guest-kernel", "guest-user"], Guest.KERNEL: ["guest-user"]}.get(self, [])

    @property
    def has_sideband(self) -> bool:
        return self in (Guest.SIDEBAND, Guest.SIDEBAND_AND_CLOCK)


@dataclass(frozen=True)
class Verdict:
    """See fixtures/systems/arm64/src/verdict.rs."""

    found: dict[str, int]
    faults: dict[str, dict[str, dict[str, Any]]]
    command: str

    def counts(self, fault: str) -> Counter[str]:
        """How often a fault occurs in each region."""
        return Counter({region: found["count"] for region, found in self.faults.get(fault, {}).items()})

    def assert_free_of(self, *faults: str, except_in: Sequence[str] = ()) -> None:
        lines = [
            f"{occurrences['count']} {fault} in {region}, first {occurrences['first']}"
            for fault in faults
            for region, occurrences in self.faults.get(fault, {}).items()
            if region not in except_in
        ]
        if lines:
            raise AssertionError("\n".join([*lines, self.command]))


@dataclass(frozen=True)
class SystemRecording:
    path: Path

    @property
    def run(self) -> Path:
        """The folder of the boot that was recorded."""
        return self.path.with_name(self.path.name.partition("-")[0])

    @property
    def fields(self) -> str:
        """Those that the referee reads, apart from `el`, which perf lacks."""
        time = "" if "-thread" in self.path.name else "time,"
        return f"machine_pid,tid,cpu,{time}flags,ip,addr,dso"

    def _truth(self) -> Any:
        return json.loads((self.path / "truth.json").read_text())

    def instructions(self, region: str) -> dict[int, int]:
        """How many instructions each of the host's threads ran in a region."""
        return {int(tid): count for tid, count in self._truth()["instructions"].get(region, {}).items()}

    def guest_options(self, guest: Guest) -> Command:
        sideband = self.run / "guest.data"
        truth = self._truth()
        options: dict[Guest, Command] = {
            Guest.NOTHING: [],
            Guest.KERNEL: ["--guestkallsyms", sideband / "kcore_dir/kallsyms"],
            Guest.SIDEBAND: ["--guest-data", sideband],
            Guest.SIDEBAND_AND_CLOCK: [
                "--guest-data",
                f"{sideband},{truth['guest_pid']},{truth['guest_clock_offset']:#x}",
            ],
        }
        return options[guest]

    def ptframe(self, command: str, *options: str | Path) -> Command:
        return [tools.ptframe(), command, self.path, "--symfs", self.run / "root", *options]

    def ptframe_branches(self, guest: Guest = Guest.NOTHING, itrace: str = "be") -> Command:
        return self.ptframe(
            "decode", f"--itrace={itrace}", "--ns", "-F", f"{self.fields},el", *self.guest_options(guest)
        )

    def perf_branches(self) -> Command:
        source: Command = ["-f", "-i", self.path, "--symfs", self.run / "root"]
        return [tools.perf(), "script", *source, "--itrace=be", "--ns", "-F", self.fields]

    def judge(self, decode: Command, guest: Guest = Guest.NOTHING) -> Verdict:
        """Compares a command's branches with the truth. No recording has the code of the module that is loaded late."""
        unknown = ",".join(["late-module", *guest.unknown_regions])
        compare: list[str | Path] = [tools.system_arm64(), "compare", self.path, "--unknown", unknown]
        if guest.has_sideband:
            compare.append("--guest-threads")
        command = " | ".join(shlex.join(map(str, words)) for words in (decode, compare))
        with TemporaryFile("w+") as warnings:
            with subprocess.Popen(decode, stdout=subprocess.PIPE, stderr=warnings) as decoder:
                referee = subprocess.run(
                    compare, stdin=decoder.stdout, capture_output=True, text=True, timeout=300, check=False
                )
            warnings.seek(0)
            assert decoder.returncode == referee.returncode == 0, f"{command}\n{warnings.read()}{referee.stderr}"
        return Verdict(**json.loads(referee.stdout), command=command)
