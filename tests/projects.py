"""A user's folder: data, a config and the warehouse that runs leave there."""

import json
import tempfile
from datetime import UTC, date, datetime, timedelta
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from mmd_core.config.file import load_config
from mmd_flows.requests import Request
from mmd_flows.running import run_checks
from mmd_warehouse.schema import lay_views, literal, migrate, write_comments
from mmd_warehouse.storage.attaching import attach
from mmd_warehouse.storage.connections import connect

REFERENCE_DAYS = 7
NUMBERS_SQL = """
SELECT window_label, segment, feature, role, estimates.mmd2, estimates.n_reference, estimates.n_current,
    checks.p_value, p_adjusted, checks.status, checks.alert
FROM checks JOIN estimates USING (check_id)
LEFT JOIN (SELECT check_id AS id, segment AS part, feature AS name, p_adjusted FROM feature_history)
    ON id = check_id AND part IS NOT DISTINCT FROM segment AND name = feature
ORDER BY ALL
"""


def day(number):
    """Day 0 is a Monday. Days 0 to 6 are the usual reference."""
    return date(2024, 1, 1) + timedelta(days=number)


def noon(number):
    return datetime.combine(day(number), datetime.min.time(), UTC) + timedelta(hours=12)


def rows_on(number, rows=150, seed=0, **columns):
    """A day of unchanging data. A keyword replaces or adds a column, from values or an expression."""
    random = np.random.default_rng([seed, number])
    seconds = np.sort(random.integers(86400, size=rows))
    frame = pl.DataFrame(
        {
            "at": np.datetime64(day(number), "us") + seconds * np.timedelta64(1, "s"),
            "price": random.normal(10, 2, rows),
            "items": random.poisson(3, rows),
            "colour": pl.Series(random.choice(["red", "green"], rows), dtype=pl.String),
            "shop": pl.Series(random.choice(["north", "south"], rows), dtype=pl.String),
        }
    )
    return frame.with_columns(**columns)


def toml_value(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml_value(own)}" for key, own in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return str(value) if isinstance(value, date) else json.dumps(value, ensure_ascii=False)


@cache
def _empty_warehouse():
    with tempfile.TemporaryDirectory() as folder:
        with connect() as connection:
            attach(connection, Path(folder) / "empty.duckdb")
            connection.execute("USE warehouse; BEGIN")
            migrate(connection, 0)
            lay_views(connection)
            write_comments(connection)
            connection.execute("COMMIT")
        return (Path(folder) / "empty.duckdb").read_bytes()


def lay_out_warehouse(path):
    """From a copy, as that is a quarter of a small run. The tests that use the command still do it anew."""
    if not any(path.parent.glob(f"{path.name}*")):
        path.write_bytes(_empty_warehouse())


@cache
def _reader():
    """Starting DuckDB takes longer than most of the tests' queries."""
    return duckdb.connect()


class Project:
    def __init__(self, folder):
        self.folder, self.config, self.data = folder, folder / "monitor.toml", folder / "data"
        self.data.mkdir(parents=True, exist_ok=True)
        self.configure()

    def configure(self, top=None, **keys):
        monitor = {
            "name": "orders",
            "source": "data",
            "time_column": "at",
            "reference": {"from": day(0), "through": day(REFERENCE_DAYS - 1)},
            "permutations": 199,
        }
        lines = [f"{key} = {toml_value(value)}" for key, value in (top or {}).items()] + ["[[monitor]]"]
        lines += [f"{key} = {toml_value(value)}" for key, value in (monitor | keys).items()]
        self.config.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return self

    def write(self, name, frame):
        path = self.data / f"{name}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.write_parquet(path)
        return path

    def fill(self, days=range(REFERENCE_DAYS), rows=150, **columns):
        for number in days:
            self.write(day(number), rows_on(number, rows, **columns))
        return self

    def run(self, first=None, last=None, *, now=None, force=False):
        days = None if first is None else (day(first), day(first if last is None else last))
        config = load_config(self.config)
        if config.warehouse.parent == self.folder:
            lay_out_warehouse(config.warehouse)
        return run_checks(config, Request(days=days, force=force), now=now)

    def check(self, frame, number=REFERENCE_DAYS):
        """Write one day, check it and return its row of `checks`."""
        self.write(day(number), frame)
        summary = self.run(number)
        assert not summary.errors, summary.errors
        return self.one("SELECT * FROM checks WHERE window_date = ?", day(number))

    def sql(self, statement, *parameters):
        with _reader().cursor() as connection:
            connection.execute(
                f"ATTACH {literal(self.folder / 'drift.duckdb')} AS drift (READ_ONLY); USE drift"
            )
            try:
                return pl.DataFrame(connection.sql(statement, params=parameters).to_arrow_table())
            finally:
                connection.execute("USE memory; DETACH drift")

    def one(self, statement, *parameters):
        (row,) = self.sql(statement, *parameters).to_dicts()
        return row

    def features(self, number=REFERENCE_DAYS):
        """The day's features over all rows, most changed first."""
        statement = "SELECT * FROM feature_drift WHERE window_date = ? AND segment IS NULL ORDER BY rank"
        return {row["feature"]: row for row in self.sql(statement, day(number)).to_dicts()}

    def numbers(self):
        found = self.sql(NUMBERS_SQL).rows()
        assert found
        return found
