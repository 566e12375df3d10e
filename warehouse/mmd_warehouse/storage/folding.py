"""Inserting journal entries into tables, in bulk and each at most once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from mmd_warehouse.schema import current_format, literal, repeat_row_migrations
from mmd_warehouse.storage.journal import Entry

CONTENT_IDS = {"settings": "settings_id", "encodings": "encoding_id", "kernels": "kernel_id"}
# Bounds the memory of a backfill's fold.
BATCH_BYTES = 64 * 2**20


def already_folded(connection: DuckDBPyConnection, paths: Sequence[Path]) -> set[str]:
    """Names of entries that a publish folded in, but was stopped before deleting."""
    if not paths:
        return set()
    found = connection.execute(
        f"SELECT entry_id FROM warehouse.main.journal_entries WHERE entry_id >= {literal(paths[0].name)}"
    )
    return {name for (name,) in found.fetchall()}


def fold(connection: DuckDBPyConnection, entries: Iterable[Entry], known_in: str) -> None:
    """Insert into the schema in use, leaving out content-addressed rows that schema `known_in` has."""
    batch: dict[str, list[pa.Table]] = defaultdict(list)
    names: list[str] = []
    size, oldest = 0, current_format()
    for entry in entries:
        names.append(entry.path.name)
        for name, table in entry.tables().items():
            batch[name].append(table)
            size += table.get_total_buffer_size()
        oldest = min(oldest, entry.format)
        if size >= BATCH_BYTES:
            _insert(connection, batch, known_in)
            batch, size = defaultdict(list), 0
    if names:
        batch["journal_entries"].append(pa.table({"entry_id": names}))
    _insert(connection, batch, known_in)
    repeat_row_migrations(connection, oldest)


def _insert(connection: DuckDBPyConnection, batch: dict[str, list[pa.Table]], known_in: str) -> None:
    for name, parts in batch.items():
        # Entries from before an upgrade lack the columns that it added.
        connection.register("incoming", pa.concat_tables(parts, promote_options="default").combine_chunks())
        rows = "FROM incoming"
        if key := CONTENT_IDS.get(name):
            rows = f"SELECT DISTINCT ON ({key}) * FROM incoming ANTI JOIN {known_in}.{name} USING ({key})"
        connection.execute(f'INSERT INTO "{name}" BY NAME {rows}')
    connection.unregister("incoming")
