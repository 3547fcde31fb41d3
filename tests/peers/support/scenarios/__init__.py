"""Three small synthetic recordings of guests and exception levels. They share no code with the fixtures' encoders.

Where there are two kernels, they hold different code at the same addresses, so choosing the wrong one shows at once.

| Folder | What runs |
|---|---|
| `guest-pt` | `vmlaunch`, guest code, a VM exit, `vmresume`, guest code, a VM exit |
| `nvhe-etm` | EL0 calls a kernel at EL1. Thread ids are in CONTEXTIDR_EL1 |
| `vhe-etm` | EL0 calls a kernel at EL2, which enters a guest at EL1. Thread ids are in CONTEXTIDR_EL2 |
"""

from pathlib import Path

from . import etm, pt


def write_scenarios(folder: Path) -> None:
    pt.write_guest(folder / "guest-pt")
    etm.write_system_call(folder / "nvhe-etm", has_vhe=False)
    etm.write_system_call(folder / "vhe-etm", has_vhe=True)
