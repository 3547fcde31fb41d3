"""Compares the branches that a decoder prints with the log of a whole x86 system (fixtures/systems/x86/README.md).

Where trace was lost, a decoder prints only stretches of the truth. Each stretch is looked for, in order, near its own
time. What lies between two stretches is a gap, and a branch that belongs to none is invented.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

PER_CPU_OPTIONS = ["--itrace=be", "--ns", "-F", "cpu,tid,time,ip,addr"]
PER_THREAD_OPTIONS = ["--itrace=be", "-F", "tid,ip,addr"]
ERROR = re.compile(r" instruction trace error .*?cpu (-?\d+) .* code \d+: (.*)")
# The kernel changes `current` within this many branches of entering __switch_to.
MAX_BRANCHES_IN_SWITCH = 200
# Fewer branches than this come in a row without a packet.
MAX_BRANCHES_BEFORE_TIME = 16
# The time of one branch in this many is compared.
TIME_CHECK_PERIOD = 7


class Branch(NamedTuple):
    cpu: int
    thread: int
    time: int
    edge: str

    def __repr__(self) -> str:
        return f"cpu {self.cpu} thread {self.thread} at {self.time / 1e9:.9f}: {self.edge.replace(' ', ' => ')}"


@dataclass
class Stream:
    """One CPU's taken branches, in columns. An edge is "FROM TO" in hex, with 0 for an end that is not traced."""

    cpu: int = 0
    threads: list[int] = field(default_factory=list)
    times: list[int] = field(default_factory=list)
    edges: list[str] = field(default_factory=list)
    # In the truth: the indexes of the branches whose packets were dropped.
    lost: list[int] = field(default_factory=list)
    # In a decoder's output: the indexes of the branches that come after an error.
    after_errors: list[int] = field(default_factory=list)

    def branch(self, index: int) -> Branch:
        return Branch(self.cpu, self.threads[index], self.times[index], self.edges[index])


class Gap(NamedTuple):
    """Branches in a row that ran, and that the decoder left out."""

    first: Branch
    size: int
    # How many of them the trace does not hold.
    lost: int
    # Whether the decoder printed an error here.
    is_reported: bool


@dataclass
class Comparison:
    true_branches: int = 0
    matched: int = 0
    invented: list[Branch] = field(default_factory=list)
    # "Trace begin" lines where the trace did not begin, but the decoder did.
    restarts: list[Branch] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    # The true branch, and the thread that the decoder gave it.
    wrong_threads: list[tuple[Branch, int]] = field(default_factory=list)
    # In nanoseconds, sorted.
    time_errors: list[int] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def _name_cpus(streams: dict[int, Stream]) -> dict[int, Stream]:
    for cpu, stream in streams.items():
        stream.cpu = cpu
    return streams


def read_truth(path: Path, *, per_thread: bool) -> dict[int, Stream]:
    """A recording of one thread has one stream, on CPU -1, and all its times are 0."""
    streams: dict[int, Stream] = defaultdict(Stream)
    with path.open() as lines:
        for line in lines:
            cpu, thread, time, _, _, fate, edge = line[:-1].split(" ", 6)
            stream = streams[-1 if per_thread else int(cpu)]
            if fate == "lost":
                stream.lost.append(len(stream.edges))
            stream.threads.append(int(thread))
            stream.times.append(0 if per_thread else int(time))
            stream.edges.append(edge)
    return _name_cpus(streams)


def read_decoded(lines: Iterable[str]) -> tuple[dict[int, Stream], list[str]]:
    """The streams and the errors in the output for PER_CPU_OPTIONS or PER_THREAD_OPTIONS."""
    streams: dict[int, Stream] = defaultdict(Stream)
    errors = []
    for line in lines:
        if error := ERROR.match(line):
            stream = streams[int(error[1])]
            stream.after_errors.append(len(stream.edges))
            errors.append(line.strip())
            continue
        thread, *cpu_and_time, source, _, target = line.split()
        cpu, time = cpu_and_time or ("[-1]", "0:")
        stream = streams[int(cpu[1:-1])]
        stream.threads.append(int(thread))
        stream.times.append(int(time[:-1].replace(".", "")))
        stream.edges.append(f"{source} {target}")
    return _name_cpus(streams), errors


def compare(truth: dict[int, Stream], lines: Iterable[str], switch_to: int, window: int) -> Comparison:
    """`switch_to` is the address of the kernel's __switch_to, and `window` how many nanoseconds a time may be off."""
    decoded, errors = read_decoded(lines)
    result = Comparison(errors=errors)
    for cpu in sorted(truth.keys() | decoded.keys()):
        _Alignment(truth.get(cpu, Stream(cpu)), decoded.get(cpu, Stream(cpu)), switch_to, window, result).run()
    result.time_errors.sort()
    return result


class _Alignment:
    """Walks one CPU's decoded branches along its true ones."""

    def __init__(self, truth: Stream, decoded: Stream, switch_to: int, window: int, result: Comparison) -> None:
        self.truth = truth
        self.decoded = decoded
        self.switch_suffix = f" {switch_to:x}"
        self.window = window
        self.result = result
        # With a character for each edge, `str.find` does the searching.
        alphabet = {edge: chr(number) for number, edge in enumerate({*truth.edges, *decoded.edges})}
        self.true_text = "".join(map(alphabet.__getitem__, truth.edges))
        self.decoded_text = "".join(map(alphabet.__getitem__, decoded.edges))
        # The first true branch that is not yet accounted for.
        self.position = 0
        self.has_error_since_match = False

    def run(self) -> None:
        self.result.true_branches += len(self.true_text)
        start = 0
        for end in self.decoded.after_errors:
            self.align(start, end)
            self.has_error_since_match = True
            start = end
        self.align(start, len(self.decoded_text))
        self.skip_to(len(self.true_text))

    def align(self, start: int, end: int) -> None:
        """Accounts for decoded branches that have no error among them."""
        while start < end:
            position, length = self.find(start, end)
            if self.is_restart(start, end, length):
                length = 0
            elif length == 0:
                position, length = self.find_by_later_time(start, end)
            if length > 0:
                self.skip_to(position)
                self.accept(start, length)
            elif self.decoded.edges[start].startswith("0 "):
                self.result.restarts.append(self.decoded.branch(start))
            else:
                self.result.invented.append(self.decoded.branch(start))
            start += max(length, 1)

    def is_restart(self, start: int, end: int, length: int) -> bool:
        """Whether a "trace begin" that matches for `length` branches is the decoder's own all the same.

        In a loop, a true one nearby can have the same address. What follows then matches further without it.
        """
        if not self.decoded.edges[start].startswith("0 ") or start + length >= end:
            return False
        return self.find(start + 1, end)[1] >= length

    def find_by_later_time(self, start: int, end: int) -> tuple[int, int]:
        """Like `find`, for branches without packets that ran after the CPU stood still.

        The trace gives the new time only with the next packet, so they must lead up to the stretch that has it.
        """
        if self.decoded.edges[start].startswith("0 "):
            return self.position, 0
        times = self.decoded.times
        nearby = range(start + 1, min(start + MAX_BRANCHES_BEFORE_TIME, end))
        later = next((index for index in nearby if times[index] > times[start]), None)
        if later is None:
            return self.position, 0
        position = self.find(later, end)[0] - (later - start)
        if position < self.position or not self.true_text.startswith(self.decoded_text[start : later + 1], position):
            return self.position, 0
        return position, self.common_length(position, start, end)

    def find(self, start: int, end: int) -> tuple[int, int]:
        """Where in the truth the longest stretch from `start` on is, and its length."""
        time = self.decoded.times[start]
        first = bisect_left(self.truth.times, time - self.window, self.position)
        last = bisect_right(self.truth.times, time + self.window, first)
        position = self.position
        length = 0 if self.has_error_since_match else self.common_length(position, start, end)
        while start + length < end:
            longer = self.decoded_text[start : start + length + 1]
            found = self.true_text.find(longer, first, last + length)
            if found < 0:
                break
            position = found
            length = self.common_length(position, start, end)
        return position, length

    def common_length(self, position: int, start: int, end: int) -> int:
        """How many decoded branches from `start` on equal the true ones from `position` on."""
        length = 0
        step = 1
        while step > 0:
            piece = self.decoded_text[start + length : min(start + length + step, end)]
            if piece and self.true_text.startswith(piece, position + length):
                length += len(piece)
                step *= 2
            else:
                step //= 2
        return length

    def skip_to(self, position: int) -> None:
        if position > self.position:
            lost = bisect_left(self.truth.lost, position) - bisect_left(self.truth.lost, self.position)
            first = self.truth.branch(self.position)
            self.result.gaps.append(Gap(first, position - self.position, lost, self.has_error_since_match))
        self.position = position

    def accept(self, start: int, length: int) -> None:
        self.result.wrong_threads.extend(self.wrong_threads(start, length))
        for offset in range(0, length, TIME_CHECK_PERIOD):
            error = self.decoded.times[start + offset] - self.truth.times[self.position + offset]
            self.result.time_errors.append(abs(error))
        self.result.matched += length
        self.position += length
        self.has_error_since_match = False

    def wrong_threads(self, start: int, length: int) -> Iterator[tuple[Branch, int]]:
        true_threads = self.truth.threads[self.position : self.position + length]
        threads = self.decoded.threads[start : start + length]
        if threads == true_threads:
            return
        for index, (true_thread, thread) in enumerate(zip(true_threads, threads, strict=True), self.position):
            if thread != true_thread and not self.is_switching_to(index, thread):
                yield self.truth.branch(index), thread

    def is_switching_to(self, index: int, thread: int) -> bool:
        """From the entry of __switch_to until it sets `current`, either thread is right."""
        threads = self.truth.threads
        later = range(index, min(index + MAX_BRANCHES_IN_SWITCH, len(threads)))
        change = next((other for other in later if threads[other] != threads[index]), None)
        if change is None or threads[change] != thread:
            return False
        earlier = self.truth.edges[max(change - MAX_BRANCHES_IN_SWITCH, 0) : index + 1]
        return any(edge.endswith(self.switch_suffix) for edge in earlier)
