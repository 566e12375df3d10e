"""A warehouse as it would be after commits that are never written."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection

from mmd_warehouse.storage.connections import connect
from mmd_warehouse.storage.journal import Entry, Rows, encode, entry_name
from mmd_warehouse.storage.snapshots import fill_memory
from mmd_warehouse.store import Warehouse


class Draft:
    """Commits stay in memory. Snapshots show them on top of the `stored` warehouse, if there is one."""

    def __init__(self, stored: Warehouse | None, entries: Sequence[Entry] = ()) -> None:
        self.stored, self.entries = stored, list(entries)
        self.path = stored.path if stored else Path("memory")

    def copy(self) -> "Draft":
        return Draft(self.stored, self.entries)

    def commit(self, rows: Rows) -> None:
        if any(rows.values()):
            self.entries.append(Entry(Path(entry_name()), encode(rows)))

    @contextmanager
    def snapshot(self) -> Iterator[DuckDBPyConnection]:
        if self.stored:
            with self.stored.snapshot(self.entries) as connection:
                yield connection
        else:
            with connect() as connection:
                fill_memory(connection, self.entries)
                yield connection
