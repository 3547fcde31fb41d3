"""Writes the notices of the third-party code that one of ptframe's binaries holds.

The texts are the licence files of each crate that it links. Those of a C library that a crate bundles, such as capstone,
are among them, although the crate's own `license` field leaves them out.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
# The licences of code that crates bundle but do not compile, and the GPL, which zstd offers beside its BSD licence.
NOT_APPLICABLE = ("capstone/bindings/", "capstone/suite/", "sqlcipher/", "zstd/COPYING")
RULE = "=" * 100
INTRODUCTION = """\
This software holds the third-party code that is listed here. The source of each crate, unchanged, is what cargo
fetches under that name and version, and is also at the address that is given.

It also holds parts of Rust's standard library, by the Rust Project Developers, under MIT OR Apache-2.0.
"""


@dataclass
class Crate:
    name: str
    version: str
    licence: str
    authors: list[str]
    repository: str | None
    folder: Path
    source: Path

    def licence_files(self) -> list[Path]:
        """Their paths, relative to the crate's folder."""
        named = (path for path in self.folder.rglob("*") if LICENCE_FILE.match(path.name) and path.is_file())
        relative = (path.relative_to(self.folder) for path in named)
        return sorted(path for path in relative if not str(path).startswith(NOT_APPLICABLE))

    def copyright(self) -> str:
        """For a crate without a licence file: the notice in its source, or else its authors."""
        source = self.source.read_text(encoding="utf-8")
        notice = re.search(r"Copyright .*", source)
        return notice[0] if notice else f"Copyright {', '.join(self.authors)}"


def cargo(*arguments: str) -> str:
    result = subprocess.run(["cargo", *arguments, "--locked"], stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if result.returncode != 0:
        sys.exit(result.returncode)
    return result.stdout


def linked_crates(package: str, target: str, features: list[str]) -> list[Crate]:
    """Build scripts and macros run only in the compiler, so they are left out."""
    metadata = cargo("metadata", "--format-version=1", "--all-features", f"--filter-platform={target}")
    packages: list[dict[str, Any]] = json.loads(metadata)["packages"]
    offered = next(it["features"] for it in packages if it["name"] == package)
    chosen = ",".join(feature for feature in features if feature in offered)
    tree = cargo(
        "tree",
        f"--package={package}",
        f"--target={target}",
        "--no-default-features",
        f"--features={chosen}",
        "--edges=normal,no-proc-macro",
        "--prefix=none",
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    return [
        Crate(
            it["name"],
            it["version"],
            it["license"],
            it["authors"],
            it["repository"],
            Path(it["manifest_path"]).parent,
            Path(it["targets"][0]["src_path"]),
        )
        for it in packages
        if it["source"] and (it["name"], f"v{it['version']}") in linked
    ]


def notices(crates: list[Crate]) -> str:
    """A list of the crates, and then each different text once."""
    lines = [INTRODUCTION]
    files_by_text: dict[str, list[str]] = defaultdict(list)
    for crate in crates:
        lines.append(f"{crate.name} {crate.version}: {crate.licence}")
        if crate.repository:
            lines.append(f"    {crate.repository}")
        files = crate.licence_files()
        if not files:
            lines.append(f"    {crate.copyright()}")
            lines.append("    It has no licence file. The text of its licence is below, as other crates give it.")
        for path in files:
            text = (crate.folder / path).read_text(encoding="utf-8", errors="replace").strip("\n")
            files_by_text[text].append(f"{crate.name} {crate.version}: {path}")
    for text, names in files_by_text.items():
        lines += ["", RULE, *names, RULE, text]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", required=True, help="Rust's name for the machine")
    parser.add_argument("--features", default="", help="cargo features; those that the package lacks are ignored")
    parser.add_argument("package", help="the crate of the binary")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    crates = linked_crates(options.package, options.target, options.features.replace(",", " ").split())
    options.output.write_text(notices(crates), encoding="utf-8")


if __name__ == "__main__":
    main()
