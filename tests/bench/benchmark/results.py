"""The results of a run, as JSON and as Markdown."""

import json
from dataclasses import asdict, dataclass, field
from itertools import groupby
from pathlib import Path


@dataclass
class Result:
    row: str
    title: str
    workload: str
    target: float | None
    headline: bool
    seconds: float | None = None
    against: str = ""
    against_seconds: float | None = None
    reused: bool = False
    ratio: float | None = None
    heap_mib: float | None = None
    remark: str = ""
    error: str = ""

    def misses_target(self) -> bool:
        if self.target is None:
            return False
        return (self.heap_mib or 0) > self.target or (self.ratio is not None and self.ratio < self.target)


@dataclass
class Report:
    machine: str
    scale: int
    repeats: int
    peers: list[str]
    notes: list[str] = field(default_factory=list)
    peer_seconds: dict[str, float] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)

    @staticmethod
    def read(path: Path) -> "Report":
        fields = json.loads(path.read_text())
        return Report(**fields | {"results": [Result(**result) for result in fields["results"]]})

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    def rows(self) -> list[list[Result]]:
        return [list(results) for _, results in groupby(self.results, lambda result: result.row)]

    def to_markdown(self) -> str:
        lines = [
            f"Machine: {self.machine}. Peers: {', '.join(self.peers)}.",
            f"Scale {self.scale}; the best wall time of {self.repeats} or more runs if they are short, on one core unless said.",
            *self.notes,
        ]
        if any(result.reused for result in self.results):
            lines.append("**Times marked † were not measured in this run: they are from an earlier one.**")
        lines += ["", "| Job | Workload | ptframe | Against | Times as fast | Target |", "|---|---|--:|---|--:|---|"]
        for row in self.rows():
            lines += [_table_line(result, result.title if result is row[0] else "") for result in row]
        errors = [f"- {result.row} on {result.workload}: {result.error}" for result in self.results if result.error]
        return "\n".join(lines + (["", "Failed:", *errors] if errors else [])) + "\n"


def _table_line(result: Result, title: str) -> str:
    target = "" if result.target is None else f"{result.target:g}" + (" (missed)" if result.misses_target() else "")
    if result.error:
        cells = ["failed", "", "", target]
    elif result.heap_mib is not None:
        cells = [f"{result.heap_mib:.0f} MiB, {result.remark}", "", "", f"at most {target}"]
    elif result.ratio is None:
        cells = [result.remark, "", "", ""]
    else:
        against = f"{result.against_seconds:.3f} s{'†' if result.reused else ''}, {result.against}"
        cells = [f"{result.seconds:.3f} s", against, f"{result.ratio:.3g}", target]
    return "| " + " | ".join([title, result.workload, *cells]) + " |"
