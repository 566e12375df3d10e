"""Measuring time and peak memory, from small sizes up until a contender meets a cap."""

import statistics
import sys
from collections.abc import Collection, Iterator
from contextlib import closing
from typing import Any

from contest.processes import Caps, Run, Stopped, runs

SIZES = (250, 1_000, 5_000, 16_384, 50_000, 65_536)
# This size is here for the exact path's memory alone.
EXACT_ONLY = 50_000
_MOST_RUNS = 9
_REPEAT_SECONDS = 8


def measure_times(
    results: dict[str, Any], names: Collection[str], sizes: Collection[int], caps: Caps
) -> Iterator[None]:
    """Replace the chosen entries of `results`, and yield after each so that it can be saved."""
    for name in names:
        own = results.setdefault(name, {})
        last: tuple[int, Run] | None = None
        for rows in sorted(rows for rows in sizes if rows != EXACT_ONLY or name == "exact"):
            entry = (last and _hopeless(*last, rows, caps)) or _measure(name, rows, caps)
            own[str(rows)] = entry
            last = rows, entry
            outcome = entry.get("stopped") or f"{entry['seconds']:.3g} s, {entry['peak_mb']:,.0f} MB"
            print(f"{name} at {rows:,} rows a side: {outcome}", file=sys.stderr)
            yield


def _hopeless(smaller: int, entry: Run, rows: int, caps: Caps) -> Run | None:
    """Skip a size that would pass the cap even if time grew only in proportion to the rows."""
    if "stopped" in entry or entry["seconds"] * rows / smaller > caps.seconds:
        return {"stopped": "not run"}
    return None


def _measure(name: str, rows: int, caps: Caps) -> Run:
    done: list[Run] = []
    try:
        with closing(runs(name, rows, [0] * _MOST_RUNS, caps)) as repeated:
            for run in repeated:
                done.append(run)
                if sum(run["seconds"] for run in done) > _REPEAT_SECONDS:
                    break
    except Stopped as reason:
        if not done:
            return {"stopped": str(reason)}
    medians = {key: statistics.median(run[key] for run in done) for key in ("seconds", "cpu_seconds")}
    # Memory is the first run's: an allocator that keeps freed pages would charge one test for several.
    return done[0] | medians | {"runs": len(done)}
