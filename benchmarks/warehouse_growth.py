"""What ten years of 20 monitors in the warehouse add to a nightly run.

python benchmarks/warehouse_growth.py
"""

import os
import shutil
import tempfile
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from statistics import median

import duckdb
import numpy as np
import polars as pl

from commands import timed
from reporting import markdown_table, save

MONITORS, DAYS, FEATURES, ROWS_A_DAY, REFERENCE_DAYS, REPEATS = 20, 3652, 8, 1000, 7, 3
MONITOR = """
[[monitor]]
name = "monitor-{number}"
source = "../rows-{number}.parquet"
time_column = "at"
reference = {{ from = {first}, through = {through} }}
first_run_windows = 1
lookback = 0
"""
CHECK_TABLES = ("estimates", "permutation_tests", "kernel_candidates", "feature_history", "feature_profiles")


def write_sources(folder: Path, yesterday: date) -> str:
    """The reference, a day to copy into the past, and the night's day. Returns the config."""
    first = yesterday - timedelta(days=REFERENCE_DAYS + 1)
    days = [first + timedelta(days=row // ROWS_A_DAY) for row in range((REFERENCE_DAYS + 2) * ROWS_A_DAY)]
    for number in range(MONITORS):
        values = np.random.default_rng(number).normal(size=(len(days), FEATURES))
        pl.DataFrame(values).with_columns(at=pl.Series(days)).write_parquet(folder / f"rows-{number}.parquet")
    through = yesterday - timedelta(days=2)
    return "".join(MONITOR.format(number=number, first=first, through=through) for number in range(MONITORS))


def run(folder: Path, *options: str) -> tuple[float, float]:
    """Seconds on the clock and of processor time."""
    cost = timed(folder, "run", "monitor.toml", "--direct", *options)
    return cost.seconds, cost.cpu_seconds


def copy_into_the_past(file: Path) -> None:
    """Repeat the real rows of one night for each earlier day, with noise so that they compress no better."""
    with duckdb.connect(file) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        for table in (*CHECK_TABLES, "check_history", "run_starts", "run_ends"):
            columns = connection.execute(f"DESCRIBE {table}").fetchall()
            values = ", ".join(_aged(name, kind) for name, kind, *_ in columns)
            connection.execute(
                f"INSERT INTO {table} SELECT {values} FROM {table}, range(1, {DAYS}) ages(age) ORDER BY age"
            )


def _aged(name: str, kind: str) -> str:
    if name in ("check_id", "estimate_id", "run_id", "current_fingerprint"):
        return f"left(md5({name} || age), length({name}))"
    if name == "window_label":
        return "CAST(window_date - CAST(age AS INTEGER) AS VARCHAR)"
    if kind == "DATE" or kind.startswith("TIMESTAMP"):
        return f"{name} - to_days(CAST(age AS INTEGER))"
    if kind in ("DOUBLE[]", "FLOAT[]") and "reference" not in name:
        return f"list_transform({name}, lambda x: x * (1 - random() / 10))"
    return f"{name} * (1 - random() / 10)" if kind == "DOUBLE" else name


def count_checks(folder: Path) -> int:
    with duckdb.connect(folder / "drift.duckdb", read_only=True) as connection:
        return connection.execute("SELECT count(*) FROM check_history").fetchall()[0][0]


def main() -> None:
    yesterday = datetime.now(UTC).date() - timedelta(days=1)
    timings: dict[str, list[tuple[float, float]]] = {"empty": [], "ten years": []}
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        config = write_sources(root, yesterday)
        for kind in timings:
            (root / kind).mkdir()
            (root / kind / "monitor.toml").write_text(config, encoding="utf-8")
        run(root / "ten years", "--date", str(yesterday - timedelta(days=1)))
        copy_into_the_past(root / "ten years" / "drift.duckdb")
        megabytes = (root / "ten years" / "drift.duckdb").stat().st_size / 1e6
        for _ in range(REPEATS):
            for kind, stored in zip(timings, (0, MONITORS * DAYS), strict=True):
                night = shutil.copytree(root / kind, root / "night")
                os.sync()
                timings[kind].append(run(night))
                if count_checks(night) != stored + MONITORS:
                    raise RuntimeError("The two runs must do the same work: one check per monitor.")
                shutil.rmtree(night)
    medians = {kind: [median(each) for each in zip(*runs, strict=True)] for kind, runs in timings.items()}
    save("warehouse_growth", {"megabytes": megabytes, "seconds_on_clock_and_processor": timings})
    rows = [[kind, f"{clock:.1f}", f"{processor:.1f}"] for kind, (clock, processor) in medians.items()]
    print(markdown_table(["Warehouse", "Seconds", "Processor seconds"], rows))
    print(f"{megabytes:.0f} MB; {medians['ten years'][0] / medians['empty'][0]:.2f} times as long")


if __name__ == "__main__":
    main()
