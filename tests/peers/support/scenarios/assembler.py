"""Makes small programs and kernels with binutils."""

import subprocess
from pathlib import Path

from .. import tools


def link(path: Path, tool_prefix: str, base: int, functions: dict[str, str]) -> dict[str, int]:
    """Assembles the code of each function into a file at `base`, and returns each label's address, without `.L`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    source = ".text\n.globl _text,_stext,_etext\n_text:\n_stext: nop\n"
    for name, code in functions.items():
        source += f".globl {name}\n.type {name},%function\n{name}: {code}\n.size {name},.-{name}\n"
    source += "_etext:\n"

    assembled = path.with_suffix(".o")
    subprocess.run([f"{tool_prefix}as", "-L", "-o", assembled], input=source, text=True, check=True)
    symbols = tools.output([f"{tool_prefix}nm", "--special-syms", assembled])
    tools.output([f"{tool_prefix}ld", "-X", f"-Ttext={base:#x}", "-e_text", "-o", path, assembled])
    assembled.unlink()
    return {name.removeprefix(".L"): base + int(offset, 16) for offset, _, name in map(str.split, symbols.splitlines())}
