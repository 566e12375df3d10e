"""The warehouse: a DuckDB file that is only ever replaced whole, and the journal of what it still lacks."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection
from filelock import Timeout

from mmd_core.errors import WarehouseError
from mmd_warehouse import schema
from mmd_warehouse.storage import files
from mmd_warehouse.storage.attaching import attach, attach_copy, copy_compactly, log_of, size_of
from mmd_warehouse.storage.connections import connect
from mmd_warehouse.storage.folding import already_folded, fold
from mmd_warehouse.storage.journal import Entry, Journal, Rows, read_entries
from mmd_warehouse.storage.snapshots import open_snapshot

Edit = Callable[[DuckDBPyConnection], None]

_CHECK_FOLDER = "Check that the disk has room and that the folder is writable."
_WORK_UNDER = {"monitor": "checking", "outbox": "sending the messages of"}


class Warehouse:
    def __init__(self, path: Path) -> None:
        # Replacing a symbolic link would cut it off from the file that readers open.
        self.path = Path(os.path.realpath(path))
        self.state_folder = self.path.with_name(self.path.name + ".state")
        self._journal = Journal(self.path, self.state_folder)

    def exists(self) -> bool:
        """Whether there is a file, or a commit that is waiting for one."""
        with self._failing_as("read", "Check its permissions."):
            self._refuse_emptied()
            return bool(size_of(self.path) or self._journal.pending())

    def stamp(self) -> object:
        """Changes with every commit and every publish."""
        with self._failing_as("read", "Check its permissions."):
            return self._journal.pending(), self.path.exists() and self.path.stat().st_mtime_ns

    def commit(self, rows: Rows) -> None:
        """Record all of the rows or none. Once this returns they survive a crash, and snapshots show them."""
        if "?" in str(self.path):
            raise WarehouseError(
                f"DuckDB cannot write to a path with a question mark in it: {self.path}. "
                "Set `warehouse` in the config to another."
            )
        if any(rows.values()):
            with self._failing_as("record results in", _CHECK_FOLDER):
                self._journal.append(rows)

    def publish(self) -> None:
        """Replace the file with one that also holds every pending commit."""
        advice = f"It is unchanged, and the next run adds the results kept in its journal. {_CHECK_FOLDER}"
        with self._failing_as("update", advice):
            if not self._journal.pending():
                return
            self._publish()

    def rewrite(self, edit: Edit) -> None:
        """Publish with an `edit` of the stored rows, and leave no trace of them as they were."""
        with self._failing_as("rewrite", f"{_CHECK_FOLDER} Then try again."):
            self._publish(edit)
            self._journal.delete_leftovers()
            for stale_log in self.state_folder.glob("stale-*.wal"):
                stale_log.unlink()
            # Its entries hold sampled rows, and do not say whose they are.
            for entry in self.state_folder.glob("cache/*"):
                entry.unlink(missing_ok=True)

    @contextmanager
    def snapshot(self, uncommitted: Sequence[Entry] = ()) -> Iterator[DuckDBPyConnection]:
        """A connection for reading all that was committed before the call, published or not."""
        with ExitStack() as cleanup:
            with self._failing_as("read", "Check its permissions; if it is damaged, restore a backup."):
                self._refuse_emptied()
                # The journal is read first: an entry leaves it only after a file that holds it is in place.
                entries = [*read_entries(self._journal.pending()), *uncommitted]
                connection = open_snapshot(self.path, self.state_folder, entries, cleanup)
            yield connection

    @contextmanager
    def locked(
        self, monitors: Iterable[str], log: Callable[[str], None] = lambda _: None, lock: str = "monitor"
    ) -> Iterator[None]:
        """Wait until no other run has this lock on these monitors, and keep others off it."""
        with ExitStack() as held:
            with self._failing_as("lock", _CHECK_FOLDER):
                # One order for everyone rules out a deadlock.
                for name in sorted(set(monitors)):
                    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:24]
                    lock_file = self.state_folder / "locks" / f"{lock}-{digest}"
                    try:
                        held.enter_context(files.hold(lock_file, wait=False))
                    except Timeout:
                        log(f"Waiting for another run, which is {_WORK_UNDER[lock]} {name!r}.")
                        held.enter_context(files.hold(lock_file))
            yield

    def _refuse_emptied(self) -> None:
        """The file is only ever replaced whole, so an empty one is what a failed copy or a `>` has left."""
        if self.path.is_file() and not size_of(self.path):
            raise WarehouseError(
                f"The warehouse {self.path} is an empty file, so its history is missing. Restore it from a "
                "backup, or delete it to start anew."
            )

    def _publish(self, edit: Edit | None = None) -> None:
        self._refuse_emptied()
        with files.hold(self.state_folder / "locks" / "publish"):
            files.clear_scratch(self.state_folder)
            self._journal.set_orphans_aside()
            if (pending := self._journal.pending()) or edit:
                with files.scratch_folder(self.state_folder) as folder:
                    self._replace_file(folder / "next.duckdb", pending, edit)
                for entry in pending:
                    entry.unlink(missing_ok=True)

    def _replace_file(self, successor: Path, pending: Sequence[Path], edit: Edit | None) -> None:
        with connect() as connection:
            connection.execute(f"SET temp_directory = {schema.literal(successor.with_name('spill'))}")
            found, log_replayed = 0, False
            if size_of(self.path):
                log_replayed = attach_copy(connection, self.path, successor)
                found = schema.stored_format(connection, self.path)
            if not found:
                # An empty database that a client made has that client's storage version.
                connection.execute("DETACH DATABASE IF EXISTS warehouse")
                successor.unlink(missing_ok=True)
                attach(connection, successor)
            connection.execute("USE warehouse; BEGIN")
            schema.migrate(connection, found)
            if found < schema.current_format() or schema.lacks_a_view(connection):
                schema.lay_views(connection)
                schema.write_comments(connection)
            connection.execute("COMMIT; BEGIN")
            folded = already_folded(connection, pending)
            entries = read_entries([path for path in pending if path.name not in folded])
            fold(connection, entries, known_in="warehouse.main")
            # Closing would checkpoint too, but would keep quiet about a full disk.
            connection.execute("COMMIT; CHECKPOINT warehouse")
            if edit:
                edit(connection)
                successor = copy_compactly(connection, successor.with_name("compact.duckdb"))
        files.inherit_permissions(successor, self.path)
        files.flush(successor)
        # A log left beside the new file would be replayed into it by every client.
        with suppress(FileNotFoundError):
            if log_replayed:
                log_of(self.path).unlink()
            else:
                log_of(self.path).replace(self.state_folder / f"stale-{time.time_ns()}.wal")
        files.replace_durably(successor, self.path)

    @contextmanager
    def _failing_as(self, action: str, advice: str) -> Iterator[None]:
        try:
            yield
        except (OSError, duckdb.Error) as error:
            cause = (getattr(error, "strerror", None) or str(error)).partition("\n")[0].rstrip(".")
            raise WarehouseError(f"Cannot {action} the warehouse {self.path}: {cause}. {advice}") from error
