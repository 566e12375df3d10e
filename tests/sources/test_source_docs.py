import re
import tomllib
from pathlib import Path

import duckdb
from deltalake import write_deltalake

from batches.source_samples import hours, parts_of, read, write
from mmd_core.config.sources import parse_source
from postgres_server import load


def test_the_sources_in_the_docs_can_be_read(tmp_path, postgres, catalog):
    page = (Path(__file__).parents[2] / "docs" / "sources.md").read_text(encoding="utf-8")
    sources = [tomllib.loads(line)["source"] for line in re.findall(r"^source = .*", page, re.MULTILINE)]
    rows = hours("2024-01-01")
    for name in ("events.parquet", "lake/date=2024-01-01/a.parquet"):
        path = write(tmp_path / "data" / name, rows)
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute("CREATE SCHEMA sales")
        connection.execute(f"CREATE TABLE sales.orders AS SELECT ts, x + 1 AS amount FROM '{path}'")
    write_deltalake(tmp_path / "data/delta_orders", rows)
    catalog.create_table("shop.orders", rows.to_arrow().schema).append(rows.to_arrow())
    load(postgres, "orders", rows)
    assert [read(parts_of(parse_source(source, tmp_path))).height for source in sources] == [24] * 8
