"""Time and memory from Parquet to warehouse: large windows, wide tables and a long backfill.

python benchmarks/scale.py --flights flights_2013_h1.parquet   # everything; needs 4 GB of disk
python benchmarks/scale.py rows wide                           # some sections
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import duckdb
import numpy as np

import reporting
from commands import Cost, timed
from contest.contenders import BANDWIDTH, FEATURES, PERMUTATIONS, draw
from contest.dense import dense_test

SECTIONS = ("rows", "wide", "backfill")
FIRST_DAY, REFERENCE_DAYS, ROWS_A_FILE = date(2024, 1, 1), 10, 500_000
WINDOW = FIRST_DAY + timedelta(days=REFERENCE_DAYS)
FAULTY_SHARE, FAULT_SD = 0.005, 2.0
CONFIG = f"""
[[monitor]]
name = "scale"
source = "data"
time_column = "at"
reference = {{ from = {FIRST_DAY}, through = {WINDOW - timedelta(days=1)} }}
"""
FLIGHTS = """
[[monitor]]
name = "flights"
source = {source}
time_column = "time_hour"
timezone = "America/New_York"
reference = {{ from = 2013-01-01, through = 2013-01-31 }}
features = ["dep_delay", "arr_delay", "air_time", "distance", "sched_dep_time", "carrier", "origin", "dest"]
method = "{method}"
"""
Row = dict[str, object]


def apart(function: Callable, *arguments: object) -> object:
    """In another process, so that this one stays small: a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def write_rows(
    folder: Path, reference_rows: int, rows: int, width: int, embedding: bool, faulty: float
) -> None:
    import polars as pl

    (folder / "data").mkdir()
    (folder / "monitor.toml").write_text(CONFIG, encoding="utf-8")
    random = np.random.default_rng([rows, width])
    for number, count in enumerate([reference_rows // REFERENCE_DAYS] * REFERENCE_DAYS + [rows]):
        day = FIRST_DAY + timedelta(days=number)
        for top in range(0, count, ROWS_A_FILE):
            values = random.standard_normal((min(ROWS_A_FILE, count - top), width), np.float32)
            if day == WINDOW:
                values[random.random(len(values)) < faulty, 7] += FAULT_SD
            frame = pl.DataFrame({"embedding": values} if embedding else values)
            frame.with_columns(at=day).write_parquet(folder / "data" / f"{day}-{top}.parquet")


def one_window(folder: Path, label: str, *flags: str, **environment: str) -> Row:
    cost = timed(folder, "run", "monitor.toml", "--date", WINDOW, "--force", *flags, **environment)
    with duckdb.connect(folder / "drift.duckdb", read_only=True) as connection:
        found = connection.sql(
            "SELECT method, checks.p_value, feature, p_adjusted FROM checks "
            "JOIN feature_drift USING (check_id) WHERE rank = 1"
        ).fetchall()[0]
    result = dict(zip(("Method", "p", "First feature", "Its adjusted p"), found, strict=True))
    return {"Run": label, **costs(cost), **result}


def costs(cost: Cost) -> Row:
    return {
        "Seconds": round(cost.seconds, 1),
        "CPU seconds": round(cost.cpu_seconds, 1),
        "Peak MB": round(cost.peak_mb),
    }


def rows(root: Path) -> Iterator[Row]:
    for count in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory(dir=root) as name:
            apart(write_rows, Path(name), count, count, FEATURES, False, FAULTY_SHARE)
            yield one_window(Path(name), f"{count:,} rows a side, direct", "--direct")
            yield one_window(Path(name), f"{count:,} rows a side, Prefect", PREFECT_HOME=str(root / "home"))


def wide(root: Path) -> Iterator[Row]:
    for label, width, embedding in (("500 features", 500, False), ("a 768-wide embedding", 768, True)):
        for count in (5_000, 100_000):
            with tempfile.TemporaryDirectory(dir=root) as name:
                apart(write_rows, Path(name), count, count, width, embedding, 0.2)
                yield one_window(Path(name), f"{label}, {count:,} rows a side, direct", "--direct")


def dense_seconds() -> float:
    samples, times = draw(1000, 0), []
    for _ in range(15):
        began = time.perf_counter()
        dense_test(*samples, BANDWIDTH, PERMUTATIONS, 0)
        times.append(time.perf_counter() - began)
    return median(times)


def backfill(root: Path, flights: Path) -> Iterator[Row]:
    run = partial(timed, root, "run", "monitor.toml", PREFECT_HOME=str(root / "home"))

    def configure(method: str) -> None:
        (root / "drift.duckdb").unlink(missing_ok=True)
        text = FLIGHTS.format(source=json.dumps(str(flights.resolve())), method=method)
        (root / "monitor.toml").write_text(text, encoding="utf-8")

    # Prefect makes its database on first use, which no later run pays for.
    configure("sketch")
    run("--date", "2013-02-01")
    for method, flags in (("auto", []), ("auto", ["--direct"]), ("sketch", [])):
        configure(method)
        before = apart(dense_seconds)
        cost = run("--from", "2013-02-01", "--through", "2013-06-30", *flags)
        dense = (before + apart(dense_seconds)) / 2
        yield {
            "Run": f"method = {method}, {'direct' if flags else 'Prefect'}",
            **costs(cost),
            "Seconds a window": round(cost.seconds / 150, 3),
            "Dense baseline": round(dense, 3),
            "Ratio": round(cost.seconds / 150 / dense, 2),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--flights", type=Path, help="nycflights13, January to June, as Parquet")
    options = parser.parse_args()
    sections = options.sections or SECTIONS
    if not set(sections) <= set(SECTIONS):
        parser.error(f"the sections are {', '.join(SECTIONS)}")
    if "backfill" in sections and not options.flights:
        parser.error("--flights must name the data's file")
    measures = {"rows": rows, "wide": wide, "backfill": partial(backfill, flights=options.flights)}
    for name in sections:
        with tempfile.TemporaryDirectory() as root:
            found = list(measures[name](Path(root)))
        reporting.save(f"scale_{name}", found)
        table = reporting.markdown_table(list(found[0]), (row.values() for row in found))
        print(f"\n## {name}\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
