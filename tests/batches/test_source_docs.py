import re
import tomllib
from pathlib import Path

import duckdb

from batches.source_samples import hours, parts_of, read, write
from mmd_core.config.options import DuckDBSource


def test_the_sources_in_the_docs_can_be_read(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "sources.md").read_text(encoding="utf-8")
    sources = [tomllib.loads(line)["source"] for line in re.findall(r"^source = .*", page, re.MULTILINE)]
    monkeypatch.chdir(tmp_path)
    for name in ("events.parquet", "lake/date=2024-01-01/a.parquet"):
        write(tmp_path / "data" / name, hours("2024-01-01"))
    with duckdb.connect("shop.duckdb") as connection:
        connection.execute("CREATE SCHEMA sales")
        connection.execute(
            "CREATE TABLE sales.orders AS SELECT ts, x + 1 AS amount FROM 'data/events.parquet'"
        )
    located = [source if isinstance(source, str) else DuckDBSource(**source) for source in sources]
    assert [read(parts_of(source)).height for source in located] == [24] * 5
