"""Compares the output of two commands, and shows the first difference."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import IO

from .tools import Command

BLOCK_BYTES = 1 << 16
TIMEOUT_SECONDS = 300
TRACE_END = re.compile(rb" tr end | => +0 ")
CPU = re.compile(rb" \[(\d{3,})\] ")
TIME = re.compile(rb"\b(\d+)\.(\d{9}|\d{6}):")

# Any line that is not a branch, such as an error, passes through and so shows as a difference.
_BOTH_ENDS_TRACED = '$2 != "=>" { print; next } $1 != "0" && $3 != "0" { print $1, $3 }'
BRANCH_OPTIONS = ("--itrace=be", "-F", "ip,addr")


def shell(command: Command) -> str:
    return shlex.join(map(str, command))


def piped(*commands: Command) -> Command:
    """One command that runs a pipeline, and fails if any part does."""
    return ["bash", "-o", "pipefail", "-c", " | ".join(map(shell, commands))]


def taken_branches(decode: Command) -> Command:
    """Turns a `perf script` or `ptframe decode` into `from to` lines, as `Log.branches` prints them."""
    return piped([*decode, *BRANCH_OPTIONS], ["mawk", _BOTH_ENDS_TRACED])


@contextmanager
def running(command: Command) -> Iterator[IO[bytes]]:
    """The command's output. If it is read to the end, the command must succeed; otherwise the command is stopped."""
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, process_group=0) as process,
    ):

        def stop() -> None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        assert process.stdout is not None
        watchdog = threading.Timer(TIMEOUT_SECONDS, stop)
        watchdog.start()
        try:
            yield process.stdout
        finally:
            if process.stdout.read(1):
                stop()
                status = 0
            else:
                status = process.wait()
            watchdog.cancel()
            if status != 0:
                errors.seek(0)
                raise AssertionError(
                    f"{shell(command)}\nexited with {status}: {errors.read(2000).decode(errors='replace')}"
                )


def assert_same_output(expected: Command, actual: Command, lines: int | None = None) -> None:
    """Byte for byte, over the first `lines` lines or all of them. Empty output is a failure."""
    with running(expected) as wanted, running(actual) as got:
        seen, previous = 0, b""
        while lines is None or seen < lines:
            left, right = wanted.read(BLOCK_BYTES) + wanted.readline(), got.read(BLOCK_BYTES) + got.readline()
            if left != right:
                before = previous.splitlines(keepends=True)[-3:]
                for one, other in zip_longest(left.splitlines(keepends=True), right.splitlines(keepends=True)):
                    seen += 1
                    if lines is not None and seen > lines:
                        return
                    if one != other:
                        raise _difference(expected, actual, f"line {seen}", before[-3:], one, other)
                    before.append(one)
            if not left:
                break
            seen, previous = seen + left.count(b"\n"), left
    assert previous, f"no output from {shell(expected)}"


@dataclass(frozen=True)
class _Line:
    text: bytes
    without_time: bytes
    nanoseconds: int
    resolution: int


def assert_same_per_cpu(
    expected: Command, actual: Command, tolerance_ns: int, lines: int | None = None, *, is_etm: bool = False
) -> None:
    """For timed recordings: each CPU's lines are equal, apart from times that differ by at most `tolerance_ns`.

    With `lines`, that many are read from each command, and nine in ten of them must be in both.
    With `is_etm`, the end of a trace must have about the time of the line before it: perf gives it the next trace's.
    """
    wanted, got = _lines_by_cpu(expected, lines), _lines_by_cpu(actual, lines)
    total, compared = sum(map(len, wanted.values())), 0
    assert total, f"no output from {shell(expected)}"
    for cpu in sorted(wanted.keys() | got.keys()):
        ones, others = wanted.get(cpu, []), got.get(cpu, [])
        for index, (one, other) in enumerate(zip_longest(ones, others)):
            if total == lines and (one is None or other is None):
                break
            if is_etm and index > 0 and one is not None and TRACE_END.search(one.text):
                one = replace(one, nanoseconds=ones[index - 1].nanoseconds)
            if one is None or other is None or not _agree(one, other, tolerance_ns):
                before = [line.text for line in ones[max(index - 3, 0) : index]]
                place = f"line {index + 1} of CPU {cpu}"
                texts = (line.text if line else None for line in (one, other))
                raise _difference(expected, actual, place, before, *texts)
            compared += 1
    assert compared >= 0.9 * total, f"only {compared} of {total} lines are in both: {shell(actual)}"


def _agree(one: _Line, other: _Line, tolerance_ns: int) -> bool:
    close = abs(one.nanoseconds - other.nanoseconds) < tolerance_ns + one.resolution
    return close and (one.without_time, one.resolution) == (other.without_time, other.resolution)


def _lines_by_cpu(command: Command, lines: int | None) -> dict[int, list[_Line]]:
    """A line that names no CPU, such as a frame of a call chain, goes with the line before it."""
    by_cpu: dict[int, list[_Line]] = {}
    cpu = -1
    with running(command) as stream:
        for text in islice(stream, lines):
            if found := CPU.search(text):
                cpu = int(found[1])
            line = _Line(text, text, 0, 1)
            if time := TIME.search(text):
                resolution = 10 ** (9 - len(time[2]))
                nanoseconds = int(time[1] + time[2]) * resolution
                line = _Line(text, text[: time.start()] + text[time.end() :], nanoseconds, resolution)
            by_cpu.setdefault(cpu, []).append(line)
    return by_cpu


def _difference(
    expected: Command, actual: Command, place: str, before: list[bytes], one: bytes | None, other: bytes | None
) -> AssertionError:
    def show(line: bytes | None) -> str:
        return "(the end)" if line is None else repr(line.decode(errors="replace"))

    context = [f"            {show(line)}" for line in before]
    lines = [f"first difference at {place}", *context, f"  expected: {show(one)}", f"  actual:   {show(other)}"]
    return AssertionError("\n".join([*lines, f"expected is {shell(expected)}", f"actual is {shell(actual)}"]))
