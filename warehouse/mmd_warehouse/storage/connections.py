"""In-memory databases to attach files to. They share no cache with the caller's own connections."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from mmd_core.progress_bars import hide_progress_bar

CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False}
_DETACHING = "DETACH DATABASE IF EXISTS warehouse; DETACH DATABASE IF EXISTS compact; RESET temp_directory"
# By process, as a forked child inherits a database without its threads.
_idle: dict[int, list[DuckDBPyConnection]] = defaultdict(list)


@contextmanager
def connect() -> Iterator[DuckDBPyConnection]:
    """Starting DuckDB takes 25 ms, so it is kept for the next caller. Only what goes by the names `warehouse`
    and `compact` is detached in between."""
    idle = _idle[os.getpid()]
    try:
        database = idle.pop()
    except IndexError:
        database = duckdb.connect(config=CONFIG)
        database.execute("SET GLOBAL TimeZone = 'UTC'")
    with ExitStack() as closing:
        closing.callback(database.close)
        with database.cursor() as connection:
            hide_progress_bar(connection)
            yield connection
        # One whose settings were locked for a user's query cannot serve again.
        with suppress(duckdb.Error):
            database.execute(_DETACHING)
            idle.append(database)
            closing.pop_all()
