"""What the databases have in common: a relation, its columns, and the SQL that picks some of its rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import ClassVar, NamedTuple, Protocol
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import pyarrow as pa

from mmd_core.config.options import TimeOptions
from mmd_core.errors import ConfigError, suggest
from mmd_core.sources.frames import from_arrow
from mmd_core.sources.parts import Span
from mmd_core.sources.time.bounds import is_epoch

SELECT_ONLY = "The source's `query` must be a single SELECT, since sources are never written."

# Each range is tested on every row that is scanned, so the closest spans are merged.
_MOST_RANGES = 16
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Column(NamedTuple):
    name: str
    sql: str
    type_id: str

    @property
    def is_time(self) -> bool:
        return self.type_id == "date" or self.type_id.startswith("timestamp")

    @property
    def value(self) -> str:
        """The column as it is read. 'infinity' is no time, and has no counterpart outside a database."""
        return f"CASE WHEN isfinite({self.sql}) THEN {self.sql} END" if self.is_time else self.sql


class Database(Protocol):
    """Picklable, and connected only within a call."""

    # SQL for the seconds from 1970 to the time in {}.
    seconds: ClassVar[str]

    def fetch(self, sql: str) -> pa.Table: ...

    def stream(self, sql: str, rows: int) -> Iterator[pa.Table]:
        """In chunks of `rows` rows, and in the same order every time."""


@dataclass(frozen=True)
class Relation:
    database: Database
    name: str
    sql: str
    columns: dict[str, Column]
    # SQL for a whole number that changes when its row does.
    row_digest: str
    row_number: str | None = None
    # If known, changes whenever any row does.
    state: str | None = None

    def select(self, columns: Sequence[Column]) -> str:
        values = ", ".join(f"{column.value} AS c{n}" for n, column in enumerate(columns))
        return f"SELECT {values} FROM {self.sql}"


def quote(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def without_semicolon(query: str) -> str:
    """The query becomes a subquery, so its closing semicolon and last comment must not swallow the rest."""
    text = query.encode()
    tokens = [at for at, _ in duckdb.tokenize(query) if not text.startswith((b"--", b"/*"), at)]
    while tokens and text.startswith(b";", tokens[-1]):
        text = text[: tokens.pop()]
    if any(text.startswith(b";", at) for at in tokens):
        raise ConfigError(SELECT_ONLY)
    return text.decode() + "\n"


def find_table(place: str, table: str, known: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The first of the qualified names that ends in `table`, in its own letter case or else in any."""
    for spelt in (str, str.lower):
        for depth in (1, 2, 3):
            for names in known:
                if spelt(table) in (spelt(".".join(names[-depth:])), spelt(quote(*names[-depth:]))):
                    return names
    depth = 2 if "." in table else 1
    hint = suggest(table, [".".join(names[-depth:]) for names in known]) if known else "It is empty."
    raise ConfigError(f"{place} has no table {table!r}. {hint}")


def in_chunks(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """Where a driver cuts its batches depends on the storage and on its threads."""
    pending: list[pa.RecordBatch] = []
    count = 0
    for batch in batches:
        pending.append(batch)
        count += batch.num_rows
        while count >= rows:
            table = pa.Table.from_batches(pending)
            yield table.slice(0, rows)
            pending, count = table.slice(rows).to_batches(), count - rows
    if count:
        yield pa.Table.from_batches(pending)


def to_frame(table: pa.Table, columns: Sequence[Column]) -> pl.DataFrame:
    frame = from_arrow(table.rename_columns([column.name for column in columns]))
    intervals = [frame[column.name] for column in columns if column.type_id == "interval"]
    return frame.with_columns(values.cast(pl.Duration("us")) for values in intervals)


def time_filter(column: Column, dtype: pl.DataType, time: TimeOptions, spans: Sequence[Span]) -> str:
    """A condition that holds for every row in the spans, and for few others where the type allows."""
    if not spans:
        return "false"
    if not (column.is_time or (dtype.is_numeric() and is_epoch(time))):
        return "true"

    def between(start: int, end: int) -> str:
        lower, upper = _literal(start, dtype, time, upper=False), _literal(end, dtype, time, upper=True)
        limits = [lower and f"{column.sql} >= {lower}", upper and f"{column.sql} < {upper}"]
        return "(" + (" AND ".join(filter(None, limits)) or "true") + ")"

    ranges = " OR ".join(between(*span) for span in _merge(spans))
    return f"{between(spans[0][0], spans[-1][1])} AND ({ranges})"


def _merge(spans: Sequence[Span]) -> list[Span]:
    gaps = {index: spans[index][0] - spans[index - 1][1] for index in range(1, len(spans))}
    widest = sorted((index for index in gaps if gaps[index]), key=lambda index: -gaps[index])
    starts = [0, *sorted(widest[: _MOST_RANGES - 1])]
    ends = [*starts[1:], len(spans)]
    return [(spans[start][0], spans[end - 1][1]) for start, end in zip(starts, ends, strict=True)]


def _literal(instant: int, dtype: pl.DataType, time: TimeOptions, upper: bool) -> str | None:
    """The instant as the column spells it, rounded outwards; None if it is beyond any calendar."""
    if time.unit and dtype.is_numeric():
        return str(
            (int(instant) + (1 if upper else -1)) * 1000 // _NANOSECONDS[time.unit] + (1 if upper else 0)
        )
    if abs(instant) >= 2**63 // 1001 and dtype == pl.Datetime("ns"):
        return None
    try:
        moment = _EPOCH + int(instant) * _MICROSECOND
        if isinstance(dtype, pl.Datetime) and dtype.time_zone:
            return f"TIMESTAMPTZ '{moment.isoformat()}'"
        # Around a change of the clocks, a local time may be meant with either offset.
        zone = ZoneInfo(time.timezone)
        offsets = [
            (moment + timedelta(day)).astimezone(zone).utcoffset() or timedelta() for day in (-1, 0, 1)
        ]
        local = moment.replace(tzinfo=None) + (max(offsets) if upper else min(offsets))
        return f"TIMESTAMP '{local.isoformat()}'"
    except OverflowError:
        return None
