"""Query results as plain values that are small enough to put in a page."""

import math
from collections import defaultdict
from datetime import UTC, date, datetime
from typing import Any

from duckdb import DuckDBPyConnection

Record = dict[str, Any]

_LONGEST_TEXT = 2000
_DIGITS = 5


def fetch(connection: DuckDBPyConnection, sql: str, **parameters: Any) -> list[Record]:
    cursor = connection.execute(sql, parameters)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def grouped(records: list[Record], key: str) -> dict[str, list[Record]]:
    """The records under each value of `key`, in their order and without that field."""
    groups: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        groups[record.pop(key)].append(record)
    return groups


def compact(value: Any) -> Any:
    """`value` as JSON can hold it: floats rounded, long text cut, instants in UTC."""
    match value:
        case float():
            return float(f"{value:.{_DIGITS}g}") if math.isfinite(value) else None
        case str():
            return value if len(value) <= _LONGEST_TEXT else value[:_LONGEST_TEXT] + "…"
        case datetime():
            return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
        case date():
            return value.isoformat()
        case dict():
            return {key: compact(item) for key, item in value.items()}
        case list():
            return [compact(item) for item in value]
    return value
