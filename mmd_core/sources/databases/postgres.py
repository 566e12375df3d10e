"""A table or a query in Postgres, streamed through ADBC in read-only transactions.

The URL stays in the environment: a part holds only the variable's name.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from types import ModuleType
from typing import Any, ClassVar

import pyarrow as pa

from mmd_core.config.options import PostgresSource, TimeOptions
from mmd_core.errors import ConfigError, DataError, MonitorError, TransientError
from mmd_core.sources.databases.relation_parts import list_relation
from mmd_core.sources.databases.sql import (
    Column,
    Relation,
    find_table,
    in_chunks,
    literal,
    quote,
    without_semicolon,
)
from mmd_core.sources.extras import import_extra
from mmd_core.sources.frames import require_distinct
from mmd_core.sources.parts import Listing, ListingOptions

_URL = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
_AS_THEY_ARE = {
    "smallint",
    "integer",
    "bigint",
    "real",
    "double precision",
    "boolean",
    "text",
    "bytea",
    "date",
}
_AS_THEY_ARE |= {"timestamp with time zone", "timestamp without time zone", "time without time zone"}
_AS_THEY_ARE |= {"smallint[]", "integer[]", "bigint[]", "real[]", "double precision[]"}
# Every other type is read as its text. The last two are pgvector's.
_CASTS = {"numeric": "float8", "numeric[]": "float8[]", "vector": "real[]", "halfvec": "real[]"}
_SETTINGS = {
    "DateStyle": "ISO",
    "extra_float_digits": "3",
    "standard_conforming_strings": "on",
    # A table that is being rewritten would otherwise hold the run for as long as that takes.
    "lock_timeout": "60s",
    # The planner cannot tell how few hours there are, and would sort every row to group them.
    "enable_sort": "off",
    "jit": "off",
}
# With these, two reads give the rows in one order.
_IN_ORDER = {"synchronize_seqscans": "off", "max_parallel_workers_per_gather": "0", "enable_sort": "on"}
_REFUSALS = {
    "password authentication": "it wants another password",
    "no password supplied": "it wants a password",
    "does not exist": "it has no such database or user",
    "pg_hba.conf": "its pg_hba.conf does not admit this user from this machine",
    "permission denied": "the user may not connect to the database",
    "SSL, but SSL was required": "it does not offer SSL",
    "certificate": "its certificate is not accepted",
}
_UNREACHABLE = ("connection to server", "could not translate", "timeout", "could not connect")
# SQLSTATE classes: connection, rollback, resources, lock not available, cancelled or shutting down.
_PASSING_STATES = ("08", "40", "53", "55P03", "57")
# Once rows have begun to come, the driver gives no SQLSTATE.
_BROKEN_OFF = re.compile(r"connection|canceling statement")

_TABLES = """
SELECT nspname::text, relname::text, relkind IN ('r', 'p', 'm'), pg_table_is_visible(c.oid), c.oid::bigint
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'm', 'v', 'f') AND nspname !~ '^(pg_|information_schema$)'
ORDER BY 4 DESC, 1, 2
"""


@dataclass(frozen=True)
class Postgres:
    variable: str
    timezone: str = "UTC"
    is_table: bool = False
    seconds: ClassVar[str] = "date_part('epoch', {})"

    def fetch(self, sql: str) -> pa.Table:
        with self._statement({}) as statement:
            return _execute(statement, sql).read_all()

    def stream(self, sql: str, rows: int) -> Iterator[pa.Table]:
        # A bitmap scan uses an index too, and keeps the table's order.
        unordered = {"enable_indexscan": "off"} if self.is_table else {}
        with self._statement(_IN_ORDER | unordered) as statement, _execute(statement, sql) as batches:
            try:
                yield from in_chunks(batches, rows)
            except GeneratorExit:
                statement.cancel()
                raise

    @contextmanager
    def _statement(self, settings: dict[str, str]) -> Iterator[Any]:
        driver = import_extra("adbc_driver_postgresql", "postgres", "Postgres")
        manager = import_extra("adbc_driver_manager", "postgres", "Postgres")
        if not (url := os.environ.get(self.variable, "").strip()):
            raise ConfigError(f"The environment variable {self.variable} is not set. Set it to {_URL}.")
        os.environ.setdefault("PGCONNECT_TIMEOUT", "10")
        stated = _SETTINGS | settings | {"TimeZone": self.timezone, "transaction_read_only": "on"}
        calls = ", ".join(f"set_config('{name}', {literal(value)}, true)" for name, value in stated.items())
        connection = None
        try:
            connection = manager.AdbcConnection(_database(driver, url))
            with connection, manager.AdbcStatement(connection) as statement:
                connection.set_autocommit(False)
                _execute(statement, f"SELECT concat({calls})").read_all()
                yield statement
            return
        except (manager.Error, OSError, pa.ArrowException) as error:
            failure = self._refusal(str(error)) if connection is None else self._failure(error)
        # Raised out here, so that the driver's error is not even its context.
        raise failure

    def _refusal(self, message: str) -> MonitorError:
        """In fixed words, since the driver quotes a malformed URL, or a piece of the password as the host."""
        server = f"the Postgres server in {self.variable}"
        if any(sign in message for sign in _UNREACHABLE):
            if reason := next((text for sign, text in _REFUSALS.items() if sign in message), None):
                return DataError(f"Cannot log in to {server}: {reason}. Correct the URL.")
            return TransientError(f"Cannot reach {server}. Check that it is up, and the URL's host and port.")
        return ConfigError(
            f"{self.variable} does not hold a Postgres URL. Write {_URL}, "
            "with %40 for an @, %2F for a / and %25 for a % in the password."
        )

    def _failure(self, error: Exception) -> MonitorError:
        state = getattr(error, "sqlstate", None) or ""
        cause = str(error).rpartition("ERROR:")[2].strip().partition("\n")[0].rstrip(".")
        if state.startswith(_PASSING_STATES) or (not state and _BROKEN_OFF.search(str(error))):
            return TransientError(f"Postgres in {self.variable} broke off the read: {cause}. Run again.")
        kind = ConfigError if state.startswith(("42", "0A")) else DataError
        return kind(f"Cannot read from Postgres in {self.variable}: {cause}. Check the table or query.")


@lru_cache(maxsize=8)
def _database(driver: ModuleType, url: str) -> Any:
    """Kept, as making one reads all the server's types. It holds no connection."""
    return driver.connect(re.sub(r"^(postgres(?:ql)?)\+\w+://", r"\1://", url))


def _execute(statement: Any, sql: str) -> pa.RecordBatchReader:
    statement.set_sql_query(sql)
    return pa.RecordBatchReader.from_stream(statement.execute_query()[0])


def list_postgres(source: PostgresSource, options: ListingOptions) -> Listing:
    return list_relation(_relation(source, options.time), options)


def postgres_tables(variable: str) -> list[str]:
    return [
        name if visible else f"{schema}.{name}" for schema, name, _, visible, _ in _tables(Postgres(variable))
    ]


def _tables(database: Postgres) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in database.fetch(_TABLES).columns), strict=True))


def _relation(source: PostgresSource, time: TimeOptions | None) -> Relation:
    database = Postgres(source.postgres, time.timezone if time else "UTC")
    name = f"{source.postgres} ({f'table {source.table}' if source.table else 'query'})"
    if source.table:
        tables = {own[:2]: own for own in _tables(database)}
        names = find_table(f"The database in {source.postgres}", source.table, list(tables))
        sql, database = quote(*names), replace(database, is_table=tables[names][2])
    else:
        sql = f"({without_semicolon(source.query or '')}) AS source"
    columns = _columns(database, sql)
    digest = f"hash_record_extended(ROW({', '.join(own.value for own in columns.values())}), 0)"
    if database.is_table:
        # Every write gives a row a new transaction id, so the values need not be looked at. The columns'
        # own ids show one that was dropped and added again.
        shape = f"SELECT sum(xmin::text::bigint)::text FROM pg_attribute WHERE attrelid = {tables[names][4]}"
        seed = int(database.fetch(shape).column(0)[0].as_py()) % 2**31
        digest = f"hashtidextended(ctid, xmin::text::bigint + {seed << 32})"
    return Relation(database, name, sql, columns, digest)


def _columns(database: Postgres, sql: str) -> dict[str, Column]:
    names = database.fetch(f"SELECT * FROM {sql} LIMIT 0").column_names
    require_distinct(names)
    # COALESCE turns a domain into its base type.
    types = ", ".join(f"pg_typeof(COALESCE(own.{quote(name)}, NULL))::text" for name in names)
    one_row = f"(SELECT) AS one LEFT JOIN (SELECT * FROM {sql} LIMIT 0) AS own ON true"
    kinds = database.fetch(f"SELECT ARRAY[{types}]::text[] FROM {one_row}").column(0)[0].as_py()
    return {name: _column(name, kind.rpartition(".")[2]) for name, kind in zip(names, kinds, strict=True)}


def _column(name: str, kind: str) -> Column:
    if kind in _AS_THEY_ARE:
        return Column(name, quote(name), kind)
    if kind == "interval":
        return Column(name, f"(date_part('epoch', {quote(name)}) * 1e6)::bigint", kind)
    return Column(name, f"{quote(name)}::{_CASTS.get(kind, 'text')}", "")
