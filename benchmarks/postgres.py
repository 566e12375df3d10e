"""A night's check of a Postgres table, beside fetching its window and checking that from Parquet.

python benchmarks/postgres.py [--rows 200000] [--days 7]    # starts and stops a server of its own
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from adbc_driver_postgresql import dbapi

import reporting
from commands import timed
from nights import CONFIG, day, write_days

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import postgres_server

SOURCES = {"parquet": '"data"', "postgres": '{ postgres = "NIGHTS_URL", table = "nights" }'}


def fetch_seconds(url: str, number: int) -> float:
    began = time.perf_counter()
    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        window = f"at >= '{day(number)}' AND at < '{day(number + 1)}'"
        cursor.execute(f"SELECT * FROM nights WHERE {window}").fetch_arrow_table()
    return time.perf_counter() - began


def night(folder: Path, url: str, days: range, rows: int, features: int) -> dict[str, float]:
    """Add the days to both sources, and time each one's check of the last."""
    write_days(folder, days, rows, features)
    for number in days:
        frame = pl.read_parquet(folder / "data" / f"{day(number)}.parquet")
        postgres_server.load(url, "nights", frame, "create_append")
    postgres_server.execute(url, "CREATE INDEX IF NOT EXISTS times ON nights (at)", "VACUUM ANALYZE nights")
    seconds = {
        name: timed(
            folder, "run", f"{name}.toml", "--direct", "--date", day(days[-1]), NIGHTS_URL=url
        ).seconds
        for name in SOURCES
    }
    seconds["fetch"] = fetch_seconds(url, days[-1])
    return seconds | {"ratio": seconds["postgres"] / (seconds["fetch"] + seconds["parquet"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="rows a day")
    parser.add_argument("--days", type=int, default=7, help="days in the reference")
    parser.add_argument("--features", type=int, default=32)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, postgres_server.running() as url:
        folder, config = Path(temporary), CONFIG.format(first=day(0), through=day(options.days - 1))
        for name, source in SOURCES.items():
            text = f'warehouse = "{name}.duckdb"\n' + config.replace('"data"', source)
            (folder / f"{name}.toml").write_text(text)
        first = night(folder, url, range(options.days + 1), options.rows, options.features)
        later = [
            night(folder, url, range(number, number + 1), options.rows, options.features)
            for number in range(options.days + 1, options.days + 4)
        ]
    results = {"first night": first, "later night": sorted(later, key=lambda own: own["ratio"])[1]}
    header = ["Run", "Parquet, s", "Postgres, s", "Fetching the window, s", "Postgres ÷ (fetch + Parquet)"]
    rows = ([name, *(f"{value:.2f}" for value in own.values())] for name, own in results.items())
    print(reporting.markdown_table(header, rows))
    reporting.save("postgres", {"options": vars(options), **results})


if __name__ == "__main__":
    main()
