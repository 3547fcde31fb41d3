"""Writes a perf.data file with one thread, one buffer of trace and no timestamps."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

PID = 1440
PMU_TYPE = 8
EVENT_ID = 1

HEADER_BYTES = 104
ATTRIBUTE_BYTES = 128
SECTION_BYTES = 16
AUXTRACE_BYTES = 48
MAPPING_BYTES = 0x1000
SAMPLE_IP_TID_IDENTIFIER = 0x10003
READ_FORMAT_ID = 4
SAMPLE_ID_ALL = 1 << 18


class Record(IntEnum):
    MMAP = 1
    COMM = 3
    AUX = 11
    ITRACE_START = 12
    FINISHED_ROUND = 68
    ID_INDEX = 69
    AUXTRACE_INFO = 70
    AUXTRACE = 71


class Feature(IntEnum):
    ARCH = 6
    NRCPUS = 7
    AUXTRACE = 18


class CpuMode(IntEnum):
    KERNEL = 1
    USER = 2
    GUEST_KERNEL = 4


@dataclass
class Mapping:
    mode: CpuMode
    start: int
    offset: int
    name: str

    @staticmethod
    def of_kernel(start: int) -> "Mapping":
        return Mapping(CpuMode.KERNEL, start, start, "[kernel.kallsyms]_text")

    @staticmethod
    def of_guest_kernel(start: int) -> "Mapping":
        return Mapping(CpuMode.GUEST_KERNEL, start, start, "[guest.kernel.kallsyms]_text")


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def write(path: Path, arch: str, config: int, auxtrace_info: list[int], mappings: list[Mapping], trace: bytes) -> None:
    ids = words(EVENT_ID)
    attribute = struct.pack(
        "<II5Q", PMU_TYPE, ATTRIBUTE_BYTES, config, 1, SAMPLE_IP_TID_IDENTIFIER, READ_FORMAT_ID, SAMPLE_ID_ALL
    )
    event = attribute.ljust(ATTRIBUTE_BYTES, b"\0") + words(HEADER_BYTES, len(ids))
    event_offset = HEADER_BYTES + len(ids)
    data_offset = event_offset + len(event)

    trace += bytes(-len(trace) % 8)
    data = _sideband(auxtrace_info, mappings, len(trace))
    auxtrace_offset = data_offset + len(data)
    data += _record(Record.AUXTRACE, words(len(trace), 0, 1) + struct.pack("<IIiI", 0, PID, -1, 0)) + trace
    data += _record(Record.FINISHED_ROUND, b"")

    features = {
        Feature.ARCH: struct.pack("<I", 64) + _padded(arch, 64),
        Feature.NRCPUS: struct.pack("<II", 1, 1),
        Feature.AUXTRACE: words(1, auxtrace_offset, AUXTRACE_BYTES),
    }
    feature_table = b""
    offset = data_offset + len(data) + SECTION_BYTES * len(features)
    for body in features.values():
        feature_table += words(offset, len(body))
        offset += len(body)

    header = b"PERFILE2" + words(HEADER_BYTES, len(event), event_offset, len(event), data_offset, len(data), 0, 0)
    header += words(sum(1 << feature for feature in features), 0, 0, 0)
    path.write_bytes(header + ids + event + data + feature_table + b"".join(features.values()))


def _sideband(auxtrace_info: list[int], mappings: list[Mapping], trace_bytes: int) -> bytes:
    thread = struct.pack("<II", PID, PID)
    owners = {CpuMode.KERNEL: struct.pack("<ii", -1, 0), CpuMode.GUEST_KERNEL: bytes(8), CpuMode.USER: thread}
    sample_id = thread + words(EVENT_ID)
    any_cpu = 2**64 - 1

    data = _record(Record.ID_INDEX, words(1, EVENT_ID, 0, any_cpu, PID))
    data += _record(Record.AUXTRACE_INFO, words(*auxtrace_info))
    for mapping in mappings:
        place = words(mapping.start, MAPPING_BYTES, mapping.offset)
        data += _record(Record.MMAP, owners[mapping.mode] + place + _padded(mapping.name) + sample_id, mapping.mode)
    data += _record(Record.COMM, thread + _padded("vcpu0") + sample_id)
    data += _record(Record.ITRACE_START, thread + sample_id)
    return data + _record(Record.AUX, words(0, trace_bytes, 0) + sample_id)


def _record(kind: Record, body: bytes, misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, len(body) + 8) + body


def _padded(text: str, unit: int = 8) -> bytes:
    return text.encode().ljust((len(text) // unit + 1) * unit, b"\0")
