"""A table or a query in a DuckDB file, which is opened read-only and only while it is being read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa

from mmd_core.config.options import DuckDBSource, TimeOptions
from mmd_core.errors import ConfigError, DataError, TransientError, suggest
from mmd_core.sources.database_sql import Column, flat_columns, quote, time_filter
from mmd_core.sources.files.storage import reading
from mmd_core.sources.frames import from_arrow, require_distinct
from mmd_core.sources.parts import TIME, Part, Span, chunk_rows
from mmd_core.sources.time.bounds import NO_TIMES, UNKNOWN, Bounds, from_extremes
from mmd_core.sources.time.times import to_utc

_SAMPLE_ROWS = 100
_HELD_ELSEWHERE = ("Could not set lock", "different configuration", "already open", "file handle conflict")


@dataclass(frozen=True)
class DatabaseReader:
    path: str
    query: str
    columns: dict[str, Column]
    schema: dict[str, pl.DataType]
    list_lengths: dict[str, int]
    time: TimeOptions | None

    def chunks(
        self, columns: Sequence[str], spans: Sequence[Span] | None, untimed: bool
    ) -> Iterator[pl.DataFrame]:
        time = self.time
        names = list(dict.fromkeys([*columns, time.column] if time else columns)) or list(self.columns)[:1]
        chosen = [self.columns[name] for name in names]
        rows = chunk_rows(sum(self.list_lengths.get(name, 1) for name in names))
        with _connect(self.path, time) as connection:
            relation = connection.sql(self.query)
            if time and spans is not None:
                column = self.columns[time.column]
                condition = time_filter(column, self.schema[time.column], time, spans)
                relation = relation.filter(
                    f"({condition}) OR ({column.value}) IS NULL" if untimed else condition
                )
            for batch in _select(relation, chosen).to_arrow_reader(rows):
                frame = _frame(pa.Table.from_batches([batch]), chosen)
                yield frame.with_columns(to_utc(frame[time.column], time).alias(TIME)) if time else frame


def database_part(source: DuckDBSource, time: TimeOptions | None) -> Part:
    path = str(Path(source.duckdb).expanduser().absolute())
    name = f"{path} ({f'table {source.table}' if source.table else 'query'})"
    with _connect(path, time) as connection:
        query = _table_query(connection, path, source.table) if source.table else _select_only(source.query)
        try:
            relation = connection.sql(query)
        except duckdb.ProgrammingError as error:
            raise ConfigError(f"{name} cannot be run: {_cause(error)}") from error
        columns = [
            column
            for label, kind in zip(relation.columns, relation.types, strict=True)
            for column in flat_columns(label, quote(label), kind)
        ]
        require_distinct(column.name.lower() for column in columns)  # SQL ignores the case
        by_name = {column.name: column for column in columns}
        if time and time.column not in by_name:
            raise ConfigError(f"{name} has no time column {time.column!r}. {suggest(time.column, by_name)}")
        sample = _frame(_select(relation.limit(_SAMPLE_ROWS), columns).to_arrow_table(), columns)
        rows = relation.count("*").fetchall()[0][0]
        first, last, exact = _bounds(relation, by_name[time.column], time) if time else UNKNOWN
    schema = dict(sample.schema)
    reader = DatabaseReader(path, query, by_name, schema, _list_lengths(sample), time)
    return Part(name, schema, rows, first, last, exact=exact, reader=reader)


@contextmanager
def _connect(path: str, time: TimeOptions | None) -> Iterator[duckdb.DuckDBPyConnection]:
    if not Path(path).is_file():
        raise DataError(f"The source database {path} does not exist. Check its path.")
    with reading(path, "Check the table or query."):
        try:
            with duckdb.connect(
                path, read_only=True, config={"autoinstall_known_extensions": False}
            ) as connection:
                # A query's own casts, such as ts::DATE, then follow the monitor and not the machine.
                connection.execute("SET TimeZone = ?", [time.timezone if time else "UTC"])
                connection.execute("SET Calendar = 'gregorian'; SET enable_progress_bar = false")
                yield connection
        except duckdb.Error as error:
            if any(sign in str(error) for sign in _HELD_ELSEWHERE):
                advice = "Close the connection that holds it, or run again later."
                raise TransientError(f"The source database {path} is locked. {advice}") from error
            raise DataError(f"Cannot read {path}: {_cause(error)}") from error


def _cause(error: duckdb.Error) -> str:
    return " ".join(str(error).partition("\n\nLINE")[0].split())


def table_names(path: str) -> list[str]:
    with _connect(str(Path(path).expanduser().absolute()), None) as connection:
        return list(_tables(connection))


def _tables(connection: duckdb.DuckDBPyConnection) -> dict[str, tuple[str, ...]]:
    """Each table's and view's catalog, schema and name, under its shortest name."""
    tables = connection.execute(
        "SELECT table_catalog, table_schema, table_name FROM information_schema.tables "
        "WHERE table_catalog = current_database() ORDER BY table_schema <> 'main', table_schema, table_name"
    ).fetchall()
    return {names[2] if names[1] == "main" else ".".join(names[1:]): names for names in tables}


def _table_query(connection: duckdb.DuckDBPyConnection, path: str, table: str) -> str:
    known = _tables(connection)
    for depth in (1, 2, 3):
        for names in known.values():
            if table.lower() in (".".join(names[-depth:]).lower(), quote(*names[-depth:]).lower()):
                return f"SELECT * FROM {quote(*names)}"
    raise ConfigError(f"{path} has no table {table!r}. {suggest(table, known) if known else 'It is empty.'}")


def _select_only(query: str | None) -> str:
    try:
        with duckdb.connect() as parser:
            statements = parser.extract_statements(query or "")
    except duckdb.Error as error:
        raise ConfigError(f"The source's `query` is not valid SQL: {_cause(error)}") from error
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise ConfigError("The source's `query` must be a single SELECT, since sources are never written.")
    # The query becomes a subquery, so its closing semicolon and any last comment must not swallow the rest.
    text = statements[0].query.encode()
    ends = [at for at, _ in duckdb.tokenize(text.decode()) if text[at : at + 1] == b";"]
    return text[: min(ends, default=len(text))].decode() + "\n"


def _select(relation: duckdb.DuckDBPyRelation, columns: Sequence[Column]) -> duckdb.DuckDBPyRelation:
    return relation.project(", ".join(f"{column.value} AS c{n}" for n, column in enumerate(columns)))


def _frame(table: pa.Table, columns: Sequence[Column]) -> pl.DataFrame:
    frame = from_arrow(table.rename_columns([column.name for column in columns]))
    intervals = [frame[column.name] for column in columns if column.type_id == "interval"]
    return frame.with_columns(values.cast(pl.Duration("us")) for values in intervals)


def _bounds(relation: duckdb.DuckDBPyRelation, column: Column, time: TimeOptions) -> Bounds:
    pair = relation.aggregate(f"[min({column.value}), max({column.value})] AS pair").project("unnest(pair)")
    extremes = _frame(pair.to_arrow_table(), [column]).to_series()
    return from_extremes(extremes, time)[0] if extremes.count() else NO_TIMES


def _list_lengths(sample: pl.DataFrame) -> dict[str, int]:
    lengths = {}
    for values in sample.get_columns():
        if isinstance(values.dtype, pl.Array):
            lengths[values.name] = values.dtype.size
        elif isinstance(values.dtype, pl.List):
            lengths[values.name] = max([1, *values.list.len().drop_nulls()])
    return lengths
