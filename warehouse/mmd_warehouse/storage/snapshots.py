"""A connection that shows the published file and the pending entries as one warehouse."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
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
    schema.migrate(connection, 0)
    schema.lay_views(connection)
    fold(connection, entries, known_in="memory.main")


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
    connection.execute("CREATE SCHEMA memory.pending; USE memory.pending")
    connection.execute("\n".join(schema.MIGRATIONS))
    tables = connection.execute(
        "SELECT table_name FROM duckdb_tables() WHERE database_name = 'memory'"
    ).fetchall()
    connection.execute("USE memory.main")
    for (name,) in tables:
        connection.execute(
            f"CREATE VIEW {name} AS FROM warehouse.main.{name} UNION ALL BY NAME FROM memory.pending.{name}"
        )
    schema.lay_views(connection)
    connection.execute("USE memory.pending")
    fold(connection, entries, known_in="memory.main")
    # Users' own tables and views are found in the file.
    connection.execute("SET search_path = 'memory.main,warehouse.main'")
