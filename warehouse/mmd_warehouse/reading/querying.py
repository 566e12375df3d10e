"""Running a user's SQL so that it can read the warehouse and do nothing else."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, StatementType

from mmd_core.errors import ConfigError
from mmd_warehouse.store import Warehouse

_EXPLAIN = re.compile(r"\s*explain\s+(analy[sz]e\s+)?", re.IGNORECASE)
# DuckDB expands a PIVOT into several steps, and so does not call it a SELECT.
_PIVOT = re.compile(r"\s*pivot\b", re.IGNORECASE)
_FETCH_ROWS = 2048


@dataclass(frozen=True)
class Answer:
    columns: list[str]
    rows: Iterator[tuple[Any, ...]]


@contextmanager
def answer(warehouse: Warehouse, sql: str) -> Iterator[Answer]:
    """The rows stream, so take them inside the `with` block."""
    if not warehouse.exists():
        raise ConfigError(f"There is no warehouse at {warehouse.path} yet. Run `mmd-monitor run` first.")
    with warehouse.snapshot() as connection:
        # A SELECT can hold a COPY, and external access alone would leave the file's log open to it.
        connection.execute(
            "SET python_enable_replacements = false; SET enable_external_access = false; "
            "SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true"
        )
        try:
            _require_one_read(connection, sql)
            result = connection.execute(sql)
            batches = iter(lambda: result.fetchmany(_FETCH_ROWS), [])
            # Taken now, so that most errors come before any output.
            first = next(batches, [])
            yield Answer(
                [column[0] for column in result.description], chain(first, chain.from_iterable(batches))
            )
        except duckdb.Error as error:
            raise ConfigError(str(error)) from None


def _require_one_read(connection: DuckDBPyConnection, sql: str) -> None:
    # EXPLAIN ANALYZE runs its statement, so that statement is what counts.
    explain = _EXPLAIN.match(sql)
    statements = connection.extract_statements(sql[explain.end() :] if explain else sql)
    kinds = [statement.type for statement in statements]
    if kinds != [StatementType.SELECT] and not (len(kinds) == 1 and _PIVOT.match(statements[0].query)):
        raise ConfigError(
            "`query` runs one statement that only reads, such as SELECT, DESCRIBE, SUMMARIZE or PIVOT. "
            "To save a result, add --format csv and redirect it to a file."
        )
