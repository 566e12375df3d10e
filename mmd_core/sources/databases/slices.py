"""A relation cut into slices of about a day, each with a digest of its rows, by one pass in the database."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import polars as pl

from mmd_core.config.options import TimeOptions
from mmd_core.sources.databases.sql import Column, Relation, literal, to_frame
from mmd_core.sources.parts import PART_ROWS
from mmd_core.sources.time.bounds import DAY, HOUR, NO_TIMES, UNKNOWN, Bounds, from_extremes, hull, is_epoch
from mmd_core.sources.time.joining import split_columns, times_of

_PER_HOUR = {"s": 3600, "ms": 3600 * 10**3, "us": 3600 * 10**6, "ns": 3600 * 10**9}
_YEAR_FIRST = r"^\d{4}-\d\d-\d\d"


class Slice(NamedTuple):
    condition: str
    rows: int
    bounds: Bounds
    digest: int


_EMPTY = Slice("false", 0, NO_TIMES, 0)


class _Grouping(NamedTuple):
    """Rows with equal `keys` form a group, which holds all rows between its extremes of `columns`."""

    keys: list[str]
    columns: list[Column]
    # Of each group, from the columns' values: least, greatest, least, greatest and so on.
    bounds: Callable[[pl.DataFrame], list[Bounds]] = lambda extremes: [UNKNOWN] * (extremes.height // 2)


def slices_of(relation: Relation, sample: pl.DataFrame, time: TimeOptions | None) -> list[Slice]:
    keys, columns, find_bounds = _grouping(relation, sample, time)
    extremes = [f"{end}({column.value})" for end in ("min", "max") for column in columns]
    values = [*extremes, *(f"CAST({own} AS TEXT)" for own in (*extremes, f"sum({relation.row_digest})"))]
    selected = ", ".join(f"{value} AS c{n}" for n, value in enumerate([*values, "count(*)"]))
    grouped = f" GROUP BY {', '.join(keys)} ORDER BY {', '.join(extremes)}" if keys else ""
    table = relation.database.fetch(f"SELECT {selected} FROM {relation.sql}{grouped}")
    width, groups = len(columns), table.num_rows
    *texts, digests, counts = (column.to_pylist() for column in table.columns[2 * width :])
    if not columns or not groups:
        return [Slice("true", counts[0], UNKNOWN, int(digests[0])) if any(counts) else _EMPTY]
    sides = [to_frame(table.select(range(start, start + width)), columns) for start in (0, width)]
    bounds = find_bounds(pl.concat(sides)[[side + n for n in range(groups) for side in (0, groups)]])
    bounds = [NO_TIMES if least is None else own for least, own in zip(texts[0], bounds, strict=True)]
    slices = []
    for run in _runs(bounds, counts, time) if width == 1 else ([n] for n in range(groups)):
        ranges = zip(columns, texts[:width], texts[width:], strict=True)
        condition = " AND ".join(_between(own, least[run[0]], most[run[-1]]) for own, least, most in ranges)
        rows, digest = (sum(int(own[n]) for n in run) for own in (counts, digests))
        slices.append(Slice(condition, rows, hull([bounds[n] for n in run]), digest))
    return slices


def _between(column: Column, least: str | None, greatest: str | None) -> str:
    if least is None or greatest is None:
        return f"({column.value}) IS NULL"
    return f"({column.sql}) BETWEEN {literal(least)} AND {literal(greatest)}"


def _runs(bounds: Sequence[Bounds], counts: Sequence[int], time: TimeOptions | None) -> list[list[int]]:
    """Groups that follow each other on one of the monitor's days, up to a part's worth of rows."""
    starts = pl.Series([own.first for own in bounds], dtype=pl.Int64).cast(pl.Datetime("us", "UTC"))
    days = starts.dt.convert_time_zone(time.timezone if time else "UTC").dt.date().to_physical().to_list()
    runs: list[list[int]] = []
    for _, same_day in groupby(range(len(bounds)), key=lambda n: (days[n], bounds[n] == NO_TIMES)):
        rows = PART_ROWS
        for n in same_day:
            if rows + counts[n] > PART_ROWS:
                runs.append([])
                rows = 0
            runs[-1].append(n)
            rows += counts[n]
    return runs


def _grouping(relation: Relation, sample: pl.DataFrame, time: TimeOptions | None) -> _Grouping:
    """Times that the database can neither order nor date leave the relation in one piece."""
    whole = _Grouping([], [])
    if time is None:
        place = relation.row_number
        return _Grouping([f"floor({place} / {PART_ROWS})"], [Column(place, place, "")]) if place else whole
    dating, clock = split_columns(time, sample.schema) if time.finer else ([time.column], [])
    columns, values = [relation.columns[name] for name in dating], sample[dating[0]]
    is_text = values.dtype == pl.String
    is_iso = is_text and (time.format or "%Y-%m-%d").startswith("%Y-%m-%d") and not time.unit
    is_iso = is_iso and values.str.contains(_YEAR_FIRST).any()
    if time.finer:
        # One day's text alone may not show which number is the month.
        if is_text and len(dating) == 1 and not (is_iso or time.format):
            return whole
        return _Grouping([own.value for own in columns], columns, lambda both: _day_bounds(both, time, clock))
    (column,) = columns
    if column.is_time:
        key = f"floor({relation.database.seconds.format(column.value)} / 3600)"
    elif values.dtype.is_numeric() and is_epoch(time):
        key = f"floor({column.value} / {_PER_HOUR[time.unit or 's']})"
    elif is_iso:
        column = column._replace(sql=f'{column.sql} COLLATE "C"')
        key = f"left({column.sql}, 10)"
    elif values.dtype.is_integer() and (time.format or "%Y%m").startswith("%Y%m"):
        digits = f"CAST({column.value} AS TEXT)"
        return _Grouping(
            [f"length({digits})", f"left({digits}, 8)"], columns, lambda both: _exact(both, time)
        )
    else:
        return whole
    return _Grouping([key], [column], lambda both: from_extremes(both.to_series(), time))


def _exact(extremes: pl.DataFrame, time: TimeOptions, longer: int = 0) -> list[Bounds]:
    times = times_of(extremes, time)
    return [
        NO_TIMES if first is None else Bounds(first, last + longer, not longer)
        for first, last in zip(times[::2], times[1::2], strict=True)
    ]


def _day_bounds(dates: pl.DataFrame, time: TimeOptions, clock: Sequence[str]) -> list[Bounds]:
    midnights = dates.with_columns(**dict.fromkeys(clock, 0))
    return _exact(midnights, time, DAY + 2 * HOUR if clock else 0)
