"""The SQL in the docs, run on a warehouse that real runs have filled."""

import json
import re
import runpy
from datetime import date
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

ROOT = Path(__file__).parents[2]
QUERIES = {file.stem: file.read_text() for file in sorted((ROOT / "warehouse" / "queries").glob("*.sql"))}
CONFIG = """
[[monitor]]
name = "shop"
source = "rows.parquet"
time_column = "day"
reference = { from = 2024-01-22, through = 2024-01-26 }
features = ["price", "weight"]
segments = ["region"]
permutations = 199
"""


@pytest.fixture(scope="module")
def config(cli, tmp_path_factory):
    """Eight days across a week's and a month's end. The last drifts, and then gets late rows."""
    folder = tmp_path_factory.mktemp("audit")
    random = np.random.default_rng(1)
    days = pl.date_range(date(2024, 1, 22), date(2024, 2, 3), eager=True).to_numpy().repeat(120)
    rows = pl.DataFrame(
        {
            "day": days,
            "price": random.normal(size=len(days)) + 3 * (days == days[-1]),
            "weight": random.normal(size=len(days)),
            "region": random.choice(["north", "south"], len(days)),
        }
    )
    path = folder / "monitor.toml"
    path.write_text(CONFIG)
    for part in (rows[:-10], rows):
        part.write_parquet(folder / "rows.parquet")
        result = cli("run", path, "--direct", "--from", "2024-01-27", "--through", "2024-02-03")
        assert result.exit_code == 0, result.stderr
    return path


@pytest.fixture(scope="module")
def ask(cli, config):
    def rows(sql):
        result = cli("query", "--format", "json", config, "--", sql)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return rows


def test_the_page_is_up_to_date():
    script = runpy.run_path(str(ROOT / "warehouse" / "schema_page.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["refreshed"](page), "run: python warehouse/schema_page.py"


def test_every_table_view_and_column_in_the_file_has_a_comment(config):
    with duckdb.connect(config.with_name("drift.duckdb"), read_only=True) as connection:
        for kind in ("tables", "views", "columns"):
            sql = f"SELECT count(*), count(comment) FROM duckdb_{kind}() WHERE NOT internal"
            [(total, commented)] = connection.execute(sql).fetchall()
            assert total == commented > 0


@pytest.mark.parametrize("name", QUERIES)
def test_each_query_finds_rows(ask, name):
    assert ask(QUERIES[name])


def test_every_aggregate_is_recomputed_exactly(ask):
    rows = ask(QUERIES["recompute_aggregates"])
    assert {row["scope"] for row in rows} == {"segments", "week", "month"}
    assert all(row["matches"] for row in rows)
    assert any(row["mmd2"] < 0 for row in rows)


def test_the_queries_tell_what_happened(ask):
    assert ask(QUERIES["largest_estimates"])[0]["window_label"] == "2024-02-03"
    assert ask(QUERIES["drifted_features"])[0]["feature"] == "price"
    assert all(row["adds_up"] for row in ask(QUERIES["row_accounting"]))
    assert sum(row["selected"] for row in ask(QUERIES["kernel_selection"])) == 1
    revisions = [(row["cause"], row["rows_current"]) for row in ask(QUERIES["revised_windows"])]
    assert revisions == [("first_check", 110), ("data_changed", 120)]


def test_the_warehouse_pages_sql_runs(ask):
    blocks = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "warehouse.md").read_text("utf-8"), re.DOTALL)
    assert blocks
    for sql in blocks:
        assert ask(sql)
