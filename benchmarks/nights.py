"""Whole runs beside release 0.1.0: a second night, one large check and a backfill; and how a night grows.

python benchmarks/nights.py                # everything; needs 2 GB of disk
python benchmarks/nights.py parquet csv    # some sections
"""

import shutil
from collections.abc import Callable, Iterable, Iterator
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

import released
import reporting
from commands import Cost, apart, forget, timed
from reporting import Row

FIRST_DAY = date(2024, 1, 1)
CONFIG = """
[[monitor]]
name = "nights"
source = "data"
time_column = "at"
reference = {{ from = {first}, through = {through} }}
"""


def day(number: int) -> date:
    return FIRST_DAY + timedelta(days=number)


def write_days(folder: Path, days: Iterable[int], rows: int, features: int, suffix: str = "parquet") -> None:
    """Normal features, of which every eighth is a category and every eighth a count."""
    import polars as pl

    (folder / "data").mkdir(exist_ok=True)
    for number in days:
        random = np.random.default_rng([number, rows])
        seconds = np.sort(random.integers(86400, size=rows)).astype("timedelta64[s]")
        columns = {"at": np.datetime64(day(number), "us") + seconds}
        for index in range(features):
            if index % 8 == 7:
                columns[f"x{index}"] = pl.Series(list("abcdefghijkl")).gather(random.integers(12, size=rows))
            else:
                columns[f"x{index}"] = (
                    random.poisson(9, rows) if index % 8 == 3 else random.standard_normal(rows)
                )
        getattr(pl.DataFrame(columns), f"write_{suffix}")(folder / "data" / f"{day(number)}.{suffix}")


def start_anew(folder: Path, reference_days: int) -> None:
    forget(folder)
    (folder / "monitor.toml").write_text(CONFIG.format(first=day(0), through=day(reference_days - 1)))


def run(folder: Path, commit: str | None, first: int, last: int | None = None) -> Cost:
    days = ("--from", day(first), "--through", day(last or first))
    path = released.environment(commit)["PYTHONPATH"]
    return timed(folder, "run", "monitor.toml", "--direct", *days, PYTHONPATH=path)


def side_by_side(work: str, folder: Path, reference_days: int, measure: Callable[[str | None], Cost]) -> Row:
    costs = []
    for commit in (released.RELEASE, None):
        start_anew(folder, reference_days)
        costs.append(measure(commit))
    before, now = costs
    return {
        "Work": work,
        "0.1.0, seconds": round(before.seconds, 1),
        "Now": round(now.seconds, 1),
        "Times as fast": round(before.seconds / now.seconds, 1),
        "By processor time": round(before.cpu_seconds / now.cpu_seconds, 1),
        "0.1.0, MB": round(before.peak_mb),
        "MB now": round(now.peak_mb),
    }


def second_night(folder: Path, number: int, commit: str | None) -> Cost:
    """Its file arrives after the first night."""
    (file,) = (folder / "data").glob(f"{day(number)}.*")
    waiting = file.rename(folder / file.name)
    run(folder, commit, number - 1)
    waiting.rename(file)
    return run(folder, commit, number)


def parquet(folder: Path) -> Iterator[Row]:
    apart(write_days, folder, range(30), 200_000, 32)
    work = "A second night: 200,000 rows of 32 features, against 28 such days in Parquet"
    yield side_by_side(work, folder, 28, partial(second_night, folder, 29))


def csv(folder: Path) -> Iterator[Row]:
    apart(write_days, folder, range(200), 5_000, 16, "csv")
    work = "A second night over 200 daily CSVs of 5,000 rows and 16 features"
    yield side_by_side(work, folder, 28, partial(second_night, folder, 199))


def large(folder: Path) -> Iterator[Row]:
    apart(write_days, folder, range(10), 300_000, 32)
    apart(write_days, folder, [10], 3_000_000, 32)
    work = "One check of 3 million rows a side and 32 features"
    yield side_by_side(work, folder, 10, lambda commit: run(folder, commit, 10))


def backfill(folder: Path) -> Iterator[Row]:
    apart(write_days, folder, range(148), 1_000, 8)
    work = "A backfill of 120 days of 1,000 rows and 8 features, against 28"
    yield side_by_side(work, folder, 28, lambda commit: run(folder, commit, 28, 147))


def growth(folder: Path) -> Iterator[Row]:
    """The median of three nights, each after the one before."""
    base = None
    for case, reference_days, last in (
        ("28 days of reference and 30 since", 28, 57),
        ("Ten times the days since", 28, 327),
        ("Ten times the reference", 280, 309),
    ):
        shutil.rmtree(folder / "data", ignore_errors=True)
        apart(write_days, folder, range(last + 1), 5_000, 8)
        start_anew(folder, reference_days)
        run(folder, None, reference_days, last)
        nights = []
        for number in range(last + 1, last + 4):
            apart(write_days, folder, [number], 5_000, 8)
            nights.append(run(folder, None, number).seconds)
        base = base or median(nights)
        yield {"Case": case, "Seconds": round(median(nights), 2), "Ratio": round(median(nights) / base, 2)}


if __name__ == "__main__":
    reporting.run_sections("nights", [parquet, csv, large, backfill, growth], __doc__)
