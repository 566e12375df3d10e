"""A connection that shows the published file and the pending entries as one warehouse."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from mmd_warehouse import schema
from mmd_warehouse.storage.attaching import attach, attach_copy, size_of
from mmd_warehouse.storage.connections import connect
from mmd_warehouse.storage.files import reader_folder
from mmd_warehouse.storage.folding import already_folded, fold
from mmd_warehouse.storage.journal import Entry

# Reading in place takes a shared lock, which turns away a client that opens the file read-write, as most
# do by default. Up to this size a copy costs milliseconds and takes no lock.
ALWAYS_COPY_BYTES = 32 * 2**20


def open_snapshot(
    path: Path, state_folder: Path, entries: Sequence[Entry], cleanup: ExitStack
) -> DuckDBPyConnection:
    # Entered first, so that the connection closes before its copy is deleted.
    folders = cleanup.enter_context(ExitStack())
    connection = cleanup.enter_context(connect())
    found = 0
    if size_of(path):
        copy = folders.enter_context(reader_folder(state_folder)) / "copy.duckdb"
        connection.execute(f"SET temp_directory = {schema.literal(copy.with_name('spill'))}")
        _attach_for_reading(connection, path, copy)
        found = schema.stored_format(connection, path)
        if found < schema.current_format():
            connection.execute("DETACH warehouse")
        if 0 < found < schema.current_format():
            attach_copy(connection, path, copy)
            connection.execute("USE warehouse")
            schema.migrate(connection, schema.stored_format(connection, path))
            schema.lay_views(connection)
    if not found:
        fill_memory(connection, entries)
        return connection
    folded = already_folded(connection, [entry.path for entry in entries])
    if pending := [entry for entry in entries if entry.path.name not in folded]:
        _overlay(connection, pending)
    else:
        connection.execute("USE warehouse")
    return connection


def fill_memory(connection: DuckDBPyConnection, entries: Sequence[Entry]) -> None:
    """Make a warehouse of these entries alone."""
    pending = _use_kept(connection, "pending", partial(schema.migrate, found=0))
    connection.execute("BEGIN")
    fold(connection, entries, known_in=pending)


def _attach_for_reading(connection: DuckDBPyConnection, path: Path, copy: Path) -> None:
    if size_of(path) > ALWAYS_COPY_BYTES:
        with suppress(duckdb.Error):
            attach(connection, path, read_only=True)
            return
    try:
        attach_copy(connection, path, copy, read_only=True)
    except OSError as no_copy:
        # A full disk should not stop anyone from reading.
        try:
            attach(connection, path, read_only=True)
        except duckdb.Error:
            raise no_copy from None


def _overlay(connection: DuckDBPyConnection, entries: Sequence[Entry]) -> None:
    """Shadow each table with a view of its published and pending rows, and lay the views over those."""
    pending = _use_kept(connection, "pending", partial(schema.migrate, found=0))

    def shadow_tables(connection: DuckDBPyConnection) -> None:
        for name, columns in schema.table_columns(schema.current_format()).items():
            select = "SELECT " + ", ".join(f'"{column.name}"' for column in columns)
            more = "" if name == "warehouse_versions" else f"UNION ALL {select} FROM {pending}.{name}"
            connection.execute(f"CREATE VIEW {name} AS {select} FROM warehouse.main.{name} {more}")

    both = _use_kept(connection, "both", shadow_tables)
    connection.execute(f"USE {pending}; BEGIN")
    fold(connection, entries, known_in=both)
    # Users' own tables and views are found in the file.
    connection.execute(f"SET search_path = '{both},warehouse.main'")


def _use_kept(
    connection: DuckDBPyConnection, role: str, make_tables: Callable[[DuckDBPyConnection], None]
) -> str:
    """A database in memory with the tables and views, which take far longer to make than to fill.

    It outlasts the connection, so rows go into it only in a transaction that is never committed.
    """
    name = f"{role}_{schema.current_format()}"
    try:
        connection.execute(f"USE {name}")
    except duckdb.CatalogException:
        connection.execute(f"ATTACH ':memory:' AS {name}; USE {name}")
        make_tables(connection)
        schema.lay_views(connection)
    return f"{name}.main"
