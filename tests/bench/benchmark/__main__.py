"""The benchmark's command line."""

import argparse
import json
import os
import re
import sys
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from support import tools
from support.recordings import Recording

from . import chart
from .measure import LONG_SECONDS, Run, RunFailed, best_seconds, best_seconds_beside, best_seconds_in_turns, race
from .results import Report, Result
from .rows import DEFAULT_ROWS, ROWS, Alone, Row, perf_binaries
from .workloads import workload as make_workload


class Benchmark:
    """Times each peer, and each job that is set against one, once for all the rows that use it."""

    def __init__(self, report: Report, earlier: dict[str, float]) -> None:
        self.report = report
        self.earlier = earlier
        self.seconds = dict(earlier)
        self.checked: set[str] = set()

    def measure(self, row: Row, workload: str, recording: Recording) -> Result:
        result = Result(row.name, row.title, workload, row.target, row.headline)
        try:
            self._check(workload, recording)
            [job] = row.job(recording)
            if isinstance(row.against, Alone):
                row.against.gauge(result, job, recording)
                return result
            rivals = row.against(recording)
            if winner := self._winner_of_race(workload, rivals):
                # The winner had a neighbour, so ptframe gets one too.
                result.seconds = best_seconds_beside(job, winner, self.report.repeats)
                result.against_seconds, fastest = self._time(workload, winner), winner
            elif rivals[0].peer:
                result.seconds = self._time(workload, job)
                result.against_seconds, fastest = self._fastest(workload, rivals)
            else:
                [fastest] = rivals
                result.seconds, result.against_seconds = best_seconds_in_turns([job, fastest], self.report.repeats)
            result.against, result.reused = fastest.label, _key(workload, fastest) in self.earlier
            result.ratio = result.against_seconds / result.seconds
        except RunFailed as failure:
            result.error = str(failure)
        return result

    def _check(self, workload: str, recording: Recording) -> None:
        """The time of a wrong answer means nothing. This also brings the files into the page cache."""
        if workload in self.checked:
            return
        if recording.logs:
            key, logged = "taken_branches", recording.count("taken_branches")
        elif recording.instructions is not None:
            key, logged = "instructions", recording.instructions
        else:
            return
        try:
            found = json.loads(tools.output(recording.ptframe("stats", "--json"), timeout=3600))[key]
        except (AssertionError, ValueError, KeyError) as error:
            raise RunFailed(f"`stats --json` gives no count: {' '.join(str(error).split())}") from error
        if found != logged:
            raise RunFailed(f"ptframe finds {found} {key.replace('_', ' ')}, but the log has {logged}")
        self.checked.add(workload)

    def _fastest(self, workload: str, runs: list[Run]) -> tuple[float, Run]:
        """A peer that fails, as perf 6.1 does on newer CoreSight metadata, is left out with a note."""
        timed, failures = [], {}
        for run in runs:
            try:
                timed.append((self._time(workload, run), run))
            except RunFailed as failure:
                failures[run.label] = str(failure)
        if not timed:
            raise RunFailed("; ".join(failures.values()))
        self.report.notes += [f"`{label}` fails on {workload}, and is left out." for label in failures]
        return min(timed, key=lambda pair: pair[0])

    def _winner_of_race(self, workload: str, runs: list[Run]) -> Run | None:
        """None if they are to be timed one after the other: also if one fails, cores are too few, or it was short."""
        if len(runs) < 2 or not runs[0].races:
            return None
        if not any(_key(workload, run) in self.seconds for run in runs):
            with suppress(RunFailed):
                seconds, winner = race(runs)
                if seconds >= LONG_SECONDS:
                    self._keep(_key(workload, winner), seconds)
        known = [run for run in runs if _key(workload, run) in self.seconds]
        return known[0] if len(known) == 1 else None

    def _keep(self, key: str, seconds: float) -> None:
        self.seconds[key] = seconds
        print(f"{seconds:9.3f} s  {key}", file=sys.stderr)

    def _time(self, workload: str, run: Run) -> float:
        key = _key(workload, run)
        if key not in self.seconds:
            self._keep(key, best_seconds(run, self.report.repeats))
        if run.peer:
            self.report.peer_seconds[key] = self.seconds[key]
        return self.seconds[key]


def _key(workload: str, run: Run) -> str:
    return f"{workload}: {run.label} > {run.sink}"


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatch(name, pattern.strip()) for pattern in patterns.split(","))


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else os.uname().machine}, {len(os.sched_getaffinity(0))} cores"


def _peers() -> list[str]:
    packages = {"libipt": "libipt-dev", "OpenCSD": "libopencsd-dev"}
    query = ["dpkg-query", "-W", "-f", "${source:Upstream-Version}"]
    return [*perf_binaries(), *(f"{name} {tools.output([*query, package])}" for name, package in packages.items())]


def _measure(options: argparse.Namespace) -> Report:
    chosen = [(row, name) for row in ROWS if _matches(row.name, options.rows) for name in row.workloads]
    chosen = [(row, name) for row, name in chosen if _matches(name, options.workloads)]
    if not chosen:
        raise SystemExit("no row matches --rows and --workloads")
    report, earlier = Report(_machine(), options.scale, options.repeats, _peers()), {}
    if options.reuse_peers:
        before = Report.read(options.reuse_peers)
        if (before.scale, before.machine) != (report.scale, report.machine):
            raise SystemExit(f"{options.reuse_peers} is for scale {before.scale} on {before.machine}")
        earlier = before.peer_seconds
        report.peer_seconds |= earlier

    print(f"preparing the workloads at scale {options.scale}", file=sys.stderr)
    recordings = {name: make_workload(name, options.scale) for name in {name for _, name in chosen}}
    benchmark = Benchmark(report, earlier)
    for row, name in chosen:
        if recordings[name].path.exists():
            report.results.append(benchmark.measure(row, name, recordings[name]))
            # A full run is long, so an interrupted one keeps what it has.
            options.json.write_text(report.to_json())
        else:
            report.notes.append(f"{name} was not measured: other people's recordings are missing.")
    return report


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("must be a positive whole number")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser("tests/bench/run", epilog="rows: " + ", ".join(row.name for row in ROWS))
    add = parser.add_argument
    add("--scale", type=_positive, default=10, help="the length of the single programs (default 10)")
    add("--rows", default=DEFAULT_ROWS, help=f"names or patterns; '*' takes hours (default {DEFAULT_ROWS})")
    add("--workloads", default="*", help="names or patterns, such as 'python-*'")
    add("--repeats", type=_positive, default=3, help="the least number of runs of a short command (default 3)")
    add("--json", type=Path, default=tools.CACHE / "benchmark.json", metavar="FILE", help="where the JSON is saved")
    add("--format", choices=["markdown", "json"], default="markdown", help="what is printed")
    add("--reuse-peers", type=Path, metavar="JSON", help="take the peers' times from an earlier run where it has them")
    add("--show", type=Path, metavar="JSON", help="measure nothing: print, or draw, an earlier run")
    add("--chart", type=Path, metavar="SVG", help="draw the headline rows")
    options = parser.parse_args()
    try:
        report = Report.read(options.show) if options.show else _measure(options)
        print(report.to_json() if options.format == "json" else report.to_markdown(), end="")
        if options.chart:
            options.chart.write_text(chart.draw(report))
    except OSError as error:
        raise SystemExit(str(error)) from error
    return int(any(result.error for result in report.results))


if __name__ == "__main__":
    sys.exit(main())
