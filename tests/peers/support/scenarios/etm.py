"""System calls in ETMv4 (Arm IHI 0064), to a kernel at EL1, or at EL2 with a guest."""

import struct
from pathlib import Path

from . import perf_data
from .assembler import link
from .perf_data import PID, PMU_TYPE, CpuMode, Mapping, words

TOOL_PREFIX = "aarch64-linux-gnu-"
PROGRAM = 0x400000
KERNEL = 0xFFFF800008000000
PROGRAM_CODE = {"main": "nop; .Lagain: svc #0; .Lback: cbnz x0, .Lagain; .Ldone: nop; .Lend:"}
HOST_CODE = {
    "el0_sync": "nop; bl handle; .Lhandled: eret",
    "handle": "nop; cbz x1, .Lout; eret; .Lexit: nop; .Lout: ret",
}
GUEST_CODE = {
    "guest_idle": "nop; nop; nop; nop; bl guest_work; .Lback: hvc #0; .Lafter: nop",
    "guest_work": "1: subs x0, x0, #1; b.ne 1b; ret",
}

TRACE_ID = 0x10
ASYNC = bytes(11) + b"\x80"
TRACE_INFO = b"\x01\x01\x00"
TRACE_ON = b"\x04"
IGNORE = b"\x70"
CALL = 2
IRQ = 14


def write_system_call(folder: Path, has_vhe: bool) -> None:
    program = link(folder / "app", TOOL_PREFIX, PROGRAM, PROGRAM_CODE)
    host = link(folder / "host-vmlinux", TOOL_PREFIX, KERNEL, HOST_CODE)
    mappings = [Mapping.of_kernel(KERNEL), Mapping(CpuMode.USER, PROGRAM, 0x10000, "/app")]

    def enter(address: int, level: int) -> bytes:
        """An address with a context: 64-bit, non-secure, and the thread in the VMID or the context id."""
        return b"\x85" + _address_bits(address) + bytes([(0x70 if has_vhe else 0xB0) | level]) + struct.pack("<I", PID)

    call = _exception(CALL, program["back"])
    if has_vhe:
        guest = link(folder / "guest-vmlinux", TOOL_PREFIX, KERNEL, GUEST_CODE)
        mappings.append(Mapping.of_guest_kernel(KERNEL))
        call += enter(host["el0_sync"], 2) + _atoms("ENE")
        call += enter(guest["guest_idle"], 1) + _atoms("EEENE") + _address(guest["back"])
        call += _exception(CALL, guest["after"]) + enter(host["exit"], 2) + _atoms("E")
    else:
        call += enter(host["el0_sync"], 1) + _atoms("EEE")
    call += _address(host["handled"]) + _atoms("E") + enter(program["back"], 0)

    trace = ASYNC + TRACE_INFO + TRACE_ON + enter(program["main"], 0)
    trace += call + _atoms("E") + call + _atoms("N") + _exception(IRQ, program["end"])
    config = 1 << (15 if has_vhe else 14)
    perf_data.write(folder / "perf.data", "aarch64", config, _auxtrace_info(has_vhe), mappings, _frames(trace))


def _auxtrace_info(has_vhe: bool) -> list[int]:
    # The trace's type, the version, the PMU with the number of CPUs, and no snapshot mode.
    header = [3, 1, PMU_TYPE << 32 | 1, 0]
    # ETMv4's magic number, the CPU, and the number of registers.
    cpu = [0x4040404040404040, 0, 7]
    trcconfigr = 0x8081 if has_vhe else 0x41
    # TRCIDR0, 1, 2 and 8, and TRCAUTHSTATUS.
    identity = [0x28000EA1, 0x4100F443, 0x40001088, 0, 0xCC]
    return [*header, *cpu, trcconfigr, TRACE_ID, *identity]


def _address_bits(address: int) -> bytes:
    return bytes([address >> 2 & 0x7F, address >> 9 & 0x7F]) + words(address)[2:]


def _address(address: int) -> bytes:
    return b"\x9d" + _address_bits(address)


def _atoms(letters: str) -> bytes:
    return bytes(0xF7 if letter == "E" else 0xF6 for letter in letters)


def _exception(kind: int, return_address: int) -> bytes:
    return bytes([0x06, kind << 1 | 1]) + _address(return_address)


def _frames(trace: bytes) -> bytes:
    """CoreSight's frames of 16 bytes: the id, 14 bytes of trace, and the low bits of those at even places."""
    frames = b""
    for start in range(0, len(trace), 14):
        frame = bytearray([TRACE_ID << 1 | 1]) + trace[start : start + 14].ljust(14, IGNORE) + b"\0"
        for even in range(2, 15, 2):
            frame[15] |= (frame[even] & 1) << even // 2
            frame[even] &= 0xFE
        frames += frame
    return frames
