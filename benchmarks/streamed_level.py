"""False alarms of a monitor's checks when every window is too large for its sample, and is read in pieces.

python benchmarks/streamed_level.py
"""

import argparse
import tempfile
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

import reporting
from mmd_core import Limits
from mmd_core.batches import scans
from mmd_core.batches.plan import open_plan
from mmd_core.checks.pipeline import check_windows
from mmd_core.config.monitors import Monitor
from mmd_core.stats.threads import use_threads
from mmd_core.steps import run_directly

ROWS, SAMPLED, FIRST_DAY = 1200, 400, date(2024, 1, 1)


def rows(random: Generator, day: int) -> dict:
    x = random.normal(size=ROWS)
    return {"x": x, "y": np.exp(x + random.normal(size=ROWS)), "kind": random.choice(list("abcd"), ROWS)}


def equal_rows(random: Generator, day: int) -> dict:
    return {"flag": random.random(ROWS) < 0.2, "kind": random.choice(list("abcd"), ROWS)}


def people(random: Generator, day: int, levels: np.ndarray, each: int, same: bool) -> dict:
    ids = np.arange(ROWS) // each + (0 if same else day * ROWS)
    return {"user": ids, "x": levels[ids] + random.normal(size=ROWS), "kind": random.choice(list("ab"), ROWS)}


def serial(random: Generator, day: int) -> dict:
    return {"x": np.convolve(random.normal(size=ROWS + 4), np.ones(5), "valid")}


def settings(random: Generator) -> dict[str, tuple[Callable[[Generator, int], dict], int, dict]]:
    """How to draw a day, the days of the reference, and the monitor's keys."""
    of_people = partial(people, levels=random.normal(size=5 * ROWS))
    return {
        "Independent rows, against three times as many": (rows, 3, {}),
        "Rows of eight distinct values": (equal_rows, 1, {}),
        "Clusters of 10, with segments that share them": (
            partial(of_people, each=10, same=False),
            1,
            {"cluster_column": "user", "segments": ["kind"]},
        ),
        "The same entities, 10 rows a day": (
            partial(of_people, each=10, same=True),
            1,
            {"pair_column": "user"},
        ),
        "The same entities, 1 row a day, against 3 days": (
            partial(of_people, each=1, same=True),
            3,
            {"pair_column": "user"},
        ),
        "A moving sum of 5, in blocks of 50 rows": (serial, 1, {"time_block": 50}),
    }


def rejects(folder: Path, name: str, random: Generator) -> bool:
    draw, days, keys = settings(random)[name]
    start, minute = np.datetime64(FIRST_DAY, "us"), np.timedelta64(1, "m")
    frames = [
        pl.DataFrame(draw(random, day) | {"at": start + (1440 * day + np.arange(ROWS)) * minute})
        for day in range(days + 1)
    ]
    pl.concat(frames).write_parquet(folder / "rows.parquet", row_group_size=500)
    monitor = Monitor(
        name="level",
        source=str(folder / "rows.parquet"),
        time_column="at",
        reference={"from": FIRST_DAY, "through": FIRST_DAY + timedelta(days - 1)},
        method="sketch",
        permutations=199,
        seed=int(random.integers(2**31)),
        **keys,
    )
    plan = open_plan(monitor, Limits())
    window = plan.calendar.at(plan.calendar.midnight(FIRST_DAY + timedelta(days)))
    (check,) = check_windows(plan, [window], run_directly, datetime.now(UTC), {})
    plan.cache.release()
    return check.verdict.p_value <= monitor.alpha


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repetitions", type=int, default=400)
    count = parser.parse_args().repetitions
    use_threads(1)
    scans.SAMPLE_ROWS, found = (SAMPLED, SAMPLED), []
    with tempfile.TemporaryDirectory() as folder:
        for index, name in enumerate(settings(np.random.default_rng(0))):
            alarms = sum(
                rejects(Path(folder), name, np.random.default_rng([index, own])) for own in range(count)
            )
            found.append({"setting": name, "count": alarms, "repetitions": count})
            print(f"| {name} | {reporting.rate(alarms, count)} |", flush=True)
    reporting.save("validity_streamed", found)


if __name__ == "__main__":
    main()
