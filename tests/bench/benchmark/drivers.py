"""Builds the C drivers of libipt and OpenCSD, and writes their jobs (see drivers/job.h)."""

import configparser
import mmap
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from support import tools
from support.recordings import Recording

MMAP2, AUX, AUXTRACE_INFO, AUXTRACE = 10, 11, 70, 71
CORESIGHT = 3
LIBRARIES = {"libipt": ["-lipt"], "opencsd": ["-lopencsd_c_api", "-lopencsd"]}
SOURCE_REGISTERS = ["trcidr0", "trcidr1", "trcidr2", "trcidr8", "trcconfigr", "trctraceidr"]


@cache
def driver(name: str) -> Path:
    binary = tools.CACHE / f"{name}-driver"
    tools.output(["cc", "-O2", "-Wall", "-o", binary, tools.ROOT / f"tests/bench/drivers/{name}.c", *LIBRARIES[name]])
    return binary


def records(path: Path) -> Iterator[tuple[int, bytes, int]]:
    """The type, body and end offset of each record of a file that the fixture builder made."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        position, size = struct.unpack_from("<QQ", data, 40)
        end = position + size
        while position < end:
            kind, _, length = struct.unpack_from("<IHH", data, position)
            body, position = data[position + 8 : position + length], position + length
            yield kind, body, position
            if kind == AUXTRACE:
                position += struct.unpack_from("<Q", body)[0]


def time_span(path: Path) -> tuple[int, int]:
    """The times of the first and last AUX records of a per-CPU recording."""
    times = [struct.unpack_from("<Q", body, 32)[0] for kind, body, _ in records(path) if kind == AUX]
    return min(times), max(times)


def recording_job(recording: Recording) -> str:
    """Each buffer of a fixture holds one process's trace, and the AUX record before it names the process."""
    lines: list[str] = []
    pid = 0
    for kind, body, end in records(recording.path):
        if kind == AUXTRACE_INFO and body[0] == CORESIGHT:
            lines += _sources(struct.unpack_from(f"<{len(body) // 8 - 1}Q", body, 8))
        elif kind == MMAP2:
            pid, _, address, size, offset = struct.unpack_from("<IIQQQ", body)
            file = recording.symfs / body[64:].partition(b"\0")[0].decode().lstrip("/")
            if file.is_file():
                lines.append(_line("code", pid, address, offset, min(size, file.stat().st_size - offset), file))
        elif kind == AUX:
            pid = struct.unpack_from("<I", body, 24)[0]
        elif kind == AUXTRACE:
            lines.append(_line("trace", pid, 0, end, struct.unpack_from("<Q", body)[0], recording.path))
    return "".join(lines)


def _sources(info: tuple[int, ...]) -> Iterator[str]:
    blocks = info[3:]
    while blocks:
        configr, trace_id, *identity = blocks[3:9]
        yield _line("source", *identity, configr, trace_id)
        blocks = blocks[3 + blocks[2] :]


def snapshot_job(folder: Path) -> str:
    """For a snapshot with ETMv4 sources, one buffer, and cores that all see the same whole-file dumps."""
    sources, code = [], set()
    for name in _ini(folder / "snapshot.ini")["device_list"].values():
        device = _ini(folder / name)
        if device["device"]["class"] == "trace_source":
            registers = {key.partition("(")[0]: int(value, 0) for key, value in device["regs"].items()}
            sources.append(_line("source", *(registers[register] for register in SOURCE_REGISTERS)))
        for dump in (device[section] for section in device.sections() if section.startswith("dump")):
            file = folder / dump["file"]
            code.add(_line("code", 0, int(dump["address"], 0), 0, file.stat().st_size, file))
    trace = folder / _ini(folder / "trace.ini")["buffer0"]["file"]
    return "".join([*sources, *sorted(code), _line("trace", 0, 0, 0, trace.stat().st_size, trace)])


def _ini(path: Path) -> configparser.ConfigParser:
    parser = configparser.ConfigParser()
    parser.read_string(path.read_text())
    return parser


def _line(kind: str, *fields: int | Path) -> str:
    return " ".join([kind, *(f"{field:x}" if isinstance(field, int) else str(field) for field in fields)]) + "\n"
