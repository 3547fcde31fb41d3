"""The lines of `decode --format ranges`. Decoders may cut a range anywhere, so they are joined before a comparison."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass
class Range:
    trace_id: int
    start: int
    end: int
    instructions: int
    level: str

    def __str__(self) -> str:
        return f"{self.trace_id:x} {self.start:x} {self.end:x} {self.instructions} {self.level}"


def join_ranges(lines: Iterable[str]) -> list[Range]:
    """The ranges of each trace id in turn. Those that touch, at one exception level, become one."""
    streams: dict[int, list[Range]] = defaultdict(list)
    for line in lines:
        trace_id, start, end, instructions, level = line.split()
        new = Range(int(trace_id, 16), int(start, 16), int(end, 16), int(instructions), level)
        ranges = streams[new.trace_id]
        if ranges and ranges[-1].end == new.start and ranges[-1].level == new.level:
            ranges[-1].end = new.end
            ranges[-1].instructions += new.instructions
        else:
            ranges.append(new)
    return [joined for trace_id in sorted(streams) for joined in streams[trace_id]]
