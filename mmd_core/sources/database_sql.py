"""The SQL that picks a DuckDB source's columns and skips the rows outside some spans of time."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl
from duckdb.sqltypes import DuckDBPyType

from mmd_core.config.options import TimeOptions
from mmd_core.sources.parts import Span
from mmd_core.sources.time.bounds import is_epoch

# Each range is tested on every row that is scanned, so the closest spans are merged.
_MOST_RANGES = 16
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_NOT_IN_POLARS = re.compile(r"\b(INTERVAL|TUPLE|UNION|VARIANT|BIGNUM|BIT|GEOMETRY)\b")


class Column(NamedTuple):
    name: str
    sql: str
    type_id: str

    @property
    def is_time(self) -> bool:
        return self.type_id == "date" or self.type_id.startswith("timestamp")

    @property
    def value(self) -> str:
        """The column as it is read. 'infinity' is no time, and has no counterpart outside DuckDB."""
        return f"CASE WHEN isfinite({self.sql}) THEN {self.sql} END" if self.is_time else self.sql


def quote(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def flat_columns(name: str, sql: str, kind: DuckDBPyType) -> Iterator[Column]:
    """The column or a struct's fields, each in a type that Polars has."""
    if kind.id == "struct":
        for member, inner in kind.children:
            assert isinstance(inner, DuckDBPyType)
            yield from flat_columns(f"{name}.{member}", f"({sql}).{quote(member)}", inner)
    elif kind.id == "interval":
        yield Column(name, f"epoch_us({sql})", kind.id)
    elif kind.id == "bignum":
        yield Column(name, f"{sql}::DOUBLE", "double")
    elif kind.id != "enum" and _NOT_IN_POLARS.search(str(kind)):
        yield Column(name, f"{sql}::VARCHAR", "varchar")
    else:
        yield Column(name, sql, kind.id)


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
