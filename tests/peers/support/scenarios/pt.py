"""A KVM guest in Intel PT (SDM vol. 3C, "Tracing and VMX Operation")."""

from pathlib import Path

from . import perf_data
from .assembler import link
from .perf_data import PMU_TYPE, Mapping, words

KERNEL = 0xFFFFFFFF81000000
HOST_CODE = {
    "vcpu_run": "nop; .Lagain: call vmx_vmenter; .Lreturned: dec %ecx; jnz .Lagain; .Ldone: hlt",
    "vmx_vmenter": "jz 1f; vmresume; ret; 1: vmlaunch; ret",
    "vmx_vmexit": "nop; ret",
}
GUEST_CODE = {
    "guest_idle": "nop; .Lloop: call guest_work; .Lback: nop; .Lexit: cpuid; .Lresume: jmp .Lloop",
    "guest_work": "1: dec %eax; jnz 1b; ret",
}

# Tracing and branches are on, and returns are not compressed.
CONFIG = 0x2801
# The trace's type and PMU, and then which bits of the config mean TSC, no compression of returns, MTC and CYC.
AUXTRACE_INFO = [1, PMU_TYPE, 0, 0, 0, 0, 0x400, 0x800, 0, 0, 0, 0x200, 0x3C000, 0, 0, 2, 24, 0, 0]

PSB = b"\x02\x82" * 8
PSBEND = b"\x02\x23"
MODE_64_BIT = b"\x99\x01"
TIP_PGD = b"\x01"
TIP = 0x0D
TIP_PGE = 0x11
FUP = 0x1D


def write_guest(folder: Path) -> None:
    host = link(folder / "host-vmlinux", "", KERNEL, HOST_CODE)
    guest = link(folder / "guest-vmlinux", "", KERNEL, GUEST_CODE)
    in_host = _pip(0x1000, is_guest=False)
    in_guest = _pip(0x7000, is_guest=True)
    work_and_exit = _tnt("110") + _ip(TIP, guest["back"]) + _ip(FUP, guest["exit"])
    work_and_exit += in_host + _ip(TIP, host["vmx_vmexit"]) + _ip(TIP, host["returned"])

    trace = PSB + in_host + PSBEND + MODE_64_BIT + _ip(TIP_PGE, host["vcpu_run"])
    trace += _tnt("1") + in_guest + _ip(TIP, guest["guest_idle"]) + work_and_exit + _tnt("1")
    trace += _tnt("0") + in_guest + _ip(TIP, guest["resume"]) + work_and_exit + _tnt("0")
    trace += _ip(FUP, host["done"]) + TIP_PGD
    mappings = [Mapping.of_kernel(KERNEL), Mapping.of_guest_kernel(KERNEL)]
    perf_data.write(folder / "perf.data", "x86_64", CONFIG, AUXTRACE_INFO, mappings, trace)


def _ip(opcode: int, address: int) -> bytes:
    """A packet with 48 bits of an address."""
    return bytes([0x60 | opcode]) + words(address)[:6]


def _tnt(taken: str) -> bytes:
    return bytes([int(f"1{taken}0", 2)])


def _pip(cr3: int, is_guest: bool) -> bytes:
    return b"\x02\x43" + words(cr3 >> 4 | is_guest)[:6]
