"""Query results as dictionaries."""

from collections import defaultdict
from typing import Any

from duckdb import DuckDBPyConnection

Record = dict[str, Any]


def fetch(connection: DuckDBPyConnection, sql: str, **parameters: Any) -> list[Record]:
    cursor = connection.execute(sql, parameters)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def grouped(records: list[Record], key: str) -> dict[str, list[Record]]:
    """The records under each value of `key`, in their order and without that field. Other values give []."""
    groups: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        groups[record.pop(key)].append(record)
    return groups
