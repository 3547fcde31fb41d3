"""For `perf script -s`: counts the taken branches from each function, and prints their sum."""

from collections import Counter
from typing import Any

counts: Counter[str | None] = Counter()


def process_event(event: dict[str, Any]) -> None:
    sample = event["sample"]
    if sample["ip"] and sample["addr"]:
        counts[event.get("symbol")] += 1


def trace_end() -> None:
    print(counts.total())
