"""Time and memory from Parquet to warehouse: large windows and wide tables.

python benchmarks/scale.py         # everything; needs 4 GB of disk
python benchmarks/scale.py wide    # one section
"""

import tempfile
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np

import reporting
from commands import Cost, apart, timed
from contest.contenders import FEATURES
from reporting import Row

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


if __name__ == "__main__":
    reporting.run_sections("scale", [rows, wide], __doc__)
