"""Compares a kernel's profile for llvm-profgen with the branches that ran."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

Edges = Counter[tuple[int, int]]


def kernel_text(kallsyms: Path) -> range:
    """The addresses of the kernel's code, from the place from which llvm-profgen counts."""
    symbols = dict(re.findall(r"(\w+) \w (_text|_etext)\n", kallsyms.read_text()))
    addresses = {name: int(address, 16) for address, name in symbols.items()}
    return range(addresses["_text"], addresses["_etext"])


def profiled_branches(folder: Path, text: range) -> Edges:
    """The branches within `text`, as offsets. The source 1 stands for another binary."""
    branches: Edges = Counter()
    for source, target, count in re.findall(r"(\w+)->(\w+):(\d+)", (folder / "[kernel.kallsyms]").read_text()):
        edge = (int(source, 16), int(target, 16))
        if edge[0] != 1 and max(edge) < len(text):
            branches[edge] = int(count)
    return branches


def true_branches(edges: Iterable[tuple[str, str]], text: range) -> Edges:
    """The same for pairs of addresses in hex."""
    branches: Edges = Counter()
    for (source, target), count in Counter(edges).items():
        if int(source, 16) in text and int(target, 16) in text:
            branches[int(source, 16) - text.start, int(target, 16) - text.start] = count
    return branches
