"""A table or a query in a DuckDB file, which is opened read-only and only while rows are copied out."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from time import monotonic, sleep
from typing import Any, ClassVar

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from mmd_core.config.options import DuckDBSource, TimeOptions
from mmd_core.errors import ConfigError, DataError, TransientError
from mmd_core.sources.databases.relation_parts import list_relation
from mmd_core.sources.databases.sql import (
    SELECT_ONLY,
    Column,
    Relation,
    find_table,
    in_chunks,
    quote,
    without_semicolon,
)
from mmd_core.sources.files.storage import reading
from mmd_core.sources.files.walking import file_stamp
from mmd_core.sources.frames import require_distinct
from mmd_core.sources.parts import Listing, ListingOptions

_HELD_ELSEWHERE = ("Could not set lock", "different configuration", "already open", "file handle conflict")
_NOT_IN_POLARS = re.compile(r"\b(INTERVAL|TUPLE|UNION|VARIANT|BIGNUM|BIT|GEOMETRY)\b")
# A writer that gets in between two reads of one check is waited for this long.
WRITER_SECONDS = 10
# DuckDB keeps the blocks that it has read up to its limit. A scan needs a few for each column and thread.
_MOST_THREADS, _TABLE_MEGABYTES, _MEGABYTES_PER_COLUMN, _QUERY_MEGABYTES = 4, 192, 2, 1024
_COPY_IN_MEMORY_BYTES = 2**26

# Connections to one file from one process share their settings, so they take turns.
_turn = threading.Lock()


@dataclass(frozen=True)
class DuckDBFile:
    path: str
    timezone: str = "UTC"
    is_table: bool = False
    megabytes: int = _QUERY_MEGABYTES
    seconds: ClassVar[str] = "epoch_us({}) / 1e6"

    def fetch(self, sql: str) -> pa.Table:
        with self.connect() as connection:
            return connection.sql(sql).to_arrow_table()

    def stream(self, sql: str, rows: int) -> Iterator[pa.Table]:
        # The first chunk is copied alone, since a sample wants no more.
        for first in self._copied(f"{sql} LIMIT {rows}", rows):
            yield first
            if first.num_rows == rows:
                yield from self._copied(f"{sql} OFFSET {rows}", rows)

    def _copied(self, sql: str, rows: int) -> Iterator[pa.Table]:
        with SpooledTemporaryFile(_COPY_IN_MEMORY_BYTES) as copy:
            # Joins and groups come out in a fixed order only on one thread.
            with self.connect(WRITER_SECONDS, _MOST_THREADS if self.is_table else 1) as connection:
                batches = connection.sql(sql).to_arrow_reader(rows)
                with pa.ipc.new_stream(copy, batches.schema) as writer:
                    for batch in batches:
                        writer.write_batch(batch)
            copy.seek(0)
            yield from in_chunks(pa.ipc.open_stream(copy), rows)

    @contextmanager
    def connect(
        self, patience: float = 0, threads: int = _MOST_THREADS
    ) -> Iterator[duckdb.DuckDBPyConnection]:
        if not Path(self.path).is_file():
            raise DataError(f"The source database {self.path} does not exist. Check its path.")
        deadline = monotonic() + patience
        with _turn, TemporaryDirectory() as spill, reading(self.path, "Check the table or query."):
            settings = {"threads": min(threads, os.cpu_count() or 1), "memory_limit": f"{self.megabytes}MB"}
            try:
                with self._open(settings | {"temp_directory": spill}, deadline) as connection:
                    # A query's own casts, such as ts::DATE, then follow the monitor and not the machine.
                    connection.execute("SET TimeZone = ?", [self.timezone])
                    connection.execute("SET Calendar = 'gregorian'; SET enable_progress_bar = false")
                    yield connection
            except duckdb.Error as error:
                raise DataError(f"Cannot read {self.path}: {_cause(error)}") from error

    def _open(self, settings: dict[str, Any], deadline: float) -> duckdb.DuckDBPyConnection:
        while True:
            try:
                return duckdb.connect(self.path, True, settings | {"autoinstall_known_extensions": False})
            except duckdb.Error as error:
                if not any(sign in str(error) for sign in _HELD_ELSEWHERE):
                    raise
                if monotonic() >= deadline:
                    advice = "Close the connection that holds it, or run again later."
                    raise TransientError(f"The source database {self.path} is locked. {advice}") from error
            sleep(0.1)


def list_duckdb(source: DuckDBSource, options: ListingOptions) -> Listing:
    return list_relation(_relation(source, options.time), options)


def duckdb_tables(path: str) -> list[str]:
    with DuckDBFile(str(Path(path).expanduser().absolute())).connect() as connection:
        return [name if schema == "main" else f"{schema}.{name}" for _, schema, name in _tables(connection)]


def duckdb_state(path: str) -> str:
    """Changes with every write, and takes no lock."""
    state = file_stamp(Path(path).stat())
    with suppress(FileNotFoundError):
        state += file_stamp(Path(f"{path}.wal").stat())
    return state


def _relation(source: DuckDBSource, time: TimeOptions | None) -> Relation:
    path = str(Path(source.duckdb).expanduser().absolute())
    name = f"{path} ({f'table {source.table}' if source.table else 'query'})"
    database = DuckDBFile(path, time.timezone if time else "UTC")
    with database.connect() as connection:
        state, is_table = duckdb_state(path), False
        if source.table:
            tables = _tables(connection)
            names = find_table(path, source.table, list(tables))
            sql, is_table = quote(*names), tables[names]
        else:
            sql = f"({_select_only(connection, source.query or '')})"
        try:
            result = connection.sql(f"SELECT * FROM {sql}")
        except duckdb.ProgrammingError as error:
            raise ConfigError(f"{name} cannot be run: {_cause(error)}") from error
        columns = [
            column
            for label, kind in zip(result.columns, result.types, strict=True)
            for column in _flat_columns(label, quote(label), kind)
        ]
        names_in_any_case = [column.name.lower() for column in columns]
        require_distinct(names_in_any_case)
    digest = f"hash(hash({', '.join(column.sql for column in columns)}))"
    relation = Relation(database, name, sql, {column.name: column for column in columns}, digest)
    # A view or a query may also read other files, or the clock.
    if not is_table:
        return relation
    megabytes = _TABLE_MEGABYTES + _MEGABYTES_PER_COLUMN * len(columns)
    database = replace(database, is_table=True, megabytes=megabytes)
    row_number = None if "rowid" in names_in_any_case else "rowid"
    return replace(relation, database=database, row_number=row_number, state=state)


def _cause(error: duckdb.Error) -> str:
    return " ".join(str(error).partition("\n\nLINE")[0].split())


def _tables(connection: duckdb.DuckDBPyConnection) -> dict[tuple[str, ...], bool]:
    """By catalog, schema and name, whether it is a table and not a view."""
    tables = connection.execute(
        "SELECT table_catalog, table_schema, table_name, table_type FROM information_schema.tables "
        "WHERE table_catalog = current_database() ORDER BY table_schema <> 'main', table_schema, table_name"
    ).fetchall()
    return {row[:3]: row[3] == "BASE TABLE" for row in tables}


def _select_only(connection: duckdb.DuckDBPyConnection, query: str) -> str:
    try:
        statements = connection.extract_statements(query)
    except duckdb.Error as error:
        raise ConfigError(f"The source's `query` is not valid SQL: {_cause(error)}") from error
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise ConfigError(SELECT_ONLY)
    return without_semicolon(statements[0].query)


def _flat_columns(name: str, sql: str, kind: DuckDBPyType) -> Iterator[Column]:
    """The column or a struct's fields, each in a type that Polars has."""
    if kind.id == "struct":
        for member, inner in kind.children:
            assert isinstance(inner, DuckDBPyType)
            yield from _flat_columns(f"{name}.{member}", f"({sql}).{quote(member)}", inner)
    elif kind.id == "interval":
        yield Column(name, f"epoch_us({sql})", kind.id)
    elif kind.id == "bignum":
        yield Column(name, f"{sql}::DOUBLE", "double")
    elif kind.id != "enum" and _NOT_IN_POLARS.search(str(kind)):
        yield Column(name, f"{sql}::VARCHAR", "varchar")
    else:
        yield Column(name, sql, kind.id)
