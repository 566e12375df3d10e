"""Rewrite the generated parts of docs/schema.md from the queries and the warehouse's own comments.

python warehouse/schema_page.py
"""

import re
from pathlib import Path

from mmd_warehouse import schema
from mmd_warehouse.storage.connections import connect

QUERIES = Path(__file__).resolve().parent / "queries"
PAGE = QUERIES.parents[1] / "docs" / "schema.md"


def queries() -> str:
    parts = []
    for file in sorted(QUERIES.glob("*.sql")):
        purpose, _, sql = file.read_text(encoding="utf-8").partition("\n")
        parts.append(f"**{file.name}.** {purpose.removeprefix('-- ')}\n\n```sql\n{sql}```\n")
    return "\n".join(parts)


def columns() -> str:
    with connect() as connection:
        connection.execute("ATTACH ':memory:' AS warehouse; USE warehouse")
        schema.migrate(connection, 0)
        schema.lay_views(connection)
        schema.write_comments(connection)
        holders = connection.execute(
            "SELECT 'View', view_name, comment FROM duckdb_views() WHERE database_name = 'warehouse' "
            "AND NOT internal UNION ALL "
            "SELECT 'Table', table_name, comment FROM duckdb_tables() WHERE database_name = 'warehouse' "
            "ORDER BY 1 DESC, 2"
        ).fetchall()
        parts = []
        for kind, name, grain in holders:
            rows = connection.execute(
                "SELECT column_name, replace(data_type, 'TIMESTAMP WITH TIME ZONE', 'TIMESTAMPTZ'), comment "
                "FROM duckdb_columns() WHERE database_name = 'warehouse' AND table_name = ? "
                "ORDER BY column_index",
                [name],
            ).fetchall()
            body = "| Column | Type | Meaning |\n|---|---|---|\n"
            body += "".join(f"| `{column}` | {stored} | {meaning} |\n" for column, stored, meaning in rows)
            if name == "checks":
                body = "Its columns are those of [`check_history`](#check_history).\n"
            parts.append(f"### `{name}`\n\n{kind}. {grain}\n\n{body}")
    return "\n".join(parts)


def refreshed(page: str) -> str:
    sections = {"queries": queries, "columns": columns}
    return re.sub(
        r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n{sections[found[2]]()}\n{found[3]}",
        page,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
