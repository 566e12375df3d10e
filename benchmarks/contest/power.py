"""Measuring power. Repetition i uses the same data for every contender, so results pair up."""

import sys
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from contest.contenders import BANDWIDTH, LEVEL, PERMUTATIONS, draw
from contest.dense import permuted_estimates
from contest.processes import Caps, Stopped, runs

BINNING_ROWS = 5_000
_THRESHOLD_RUNS = 15

# Repetitions by contender and rows a side: about 90 minutes of one core, 70 of them for the largest "ctt".
PLAN = {
    "exact": {250: 300, 1_000: 300, BINNING_ROWS: 800},
    "sketch": {250: 300, 1_000: 300, 5_000: 300, 16_384: 200, 65_536: 100},
    "dense": {250: 300, 1_000: 100},
    "ctt": {250: 100, 1_000: 100, 5_000: 100, 65_536: 100},
    "default": {250: 100, 1_000: 100, 5_000: 100},
    "alibi-detect": {250: 50},
    "frouros": {250: 50},
}


def measure_power(
    results: dict[str, Any], names: Collection[str], sizes: Collection[int], effort: float, caps: Caps
) -> Iterator[None]:
    """Add the planned repetitions that `results` lacks, and yield after each so that it can be saved."""
    for name in names:
        for rows, planned in PLAN[name].items():
            if rows in sizes:
                yield from _repeat(results, name, rows, max(2, round(effort * planned)), caps)
        if name == "dense" and BINNING_ROWS in sizes:
            yield from _row_thresholds(results, max(2, round(effort * _THRESHOLD_RUNS)))


def _repeat(results: dict[str, Any], name: str, rows: int, repetitions: int, caps: Caps) -> Iterator[None]:
    cell = results.setdefault(name, {}).setdefault(str(rows), {"p_values": []})
    seeds = range(len(cell["p_values"]), repetitions)
    if not seeds:
        return
    print(f"Power of {name} at {rows:,} rows a side: {len(seeds)} repetitions", file=sys.stderr)
    try:
        for run in runs(name, rows, seeds, caps):
            cell["p_values"].append(round(run["p_value"], 5))
            if (name, rows) == ("exact", BINNING_ROWS):
                cell.setdefault("estimates", []).append(float(f"{run['mmd2']:.6g}"))
            yield
    except Stopped as reason:
        print(f"Stopped: {reason}", file=sys.stderr)


def _row_thresholds(results: dict[str, Any], count: int) -> Iterator[None]:
    """The value that U must pass under row permutation, in each of the first `count` repetitions.

    It hardly depends on the sample at this size, so a few dense runs give it for all repetitions. That
    buys many more of them, and favours row permutation a little, which is spared its sampling noise.
    """
    cell = results.setdefault("dense", {}).setdefault(str(BINNING_ROWS), {"p_values": [], "thresholds": []})
    for seed in range(len(cell["thresholds"]), count):
        estimates = permuted_estimates(*draw(BINNING_ROWS, seed), BANDWIDTH, PERMUTATIONS, seed)
        cell["p_values"].append(float(np.mean(estimates >= estimates[0])))
        # Weibull's positions are the ones whose expected tail share is exactly the level.
        cell["thresholds"].append(float(np.quantile(estimates[1:], 1 - LEVEL, method="weibull")))
        yield
