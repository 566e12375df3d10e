"""When a source's rows fall."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from mmd_core.errors import DataError
from mmd_core.sources.reading import TIME, Part, read_part, time_range
from mmd_core.sources.time.windows import to_micros
from mmd_core.stats.arrays import Array

_COUNTED_ROWS = 5_000_000
# Every zone's offset is a whole number of these, so none straddles a window's edge.
_QUARTER_HOUR = 900_000_000
_EARLIEST = -8 * 10**15  # the year 1716; earlier times stand for "unknown"
_STRAY_WINDOWS = 14


def bulk_range(parts: Sequence[Part], now: datetime, few: int, window: timedelta) -> tuple[int, int] | None:
    """The earliest and latest time, but for under `few` rows at an end that lie many windows from the rest.

    One mistyped year would otherwise decide which windows a first run checks.
    """
    if (bounds := time_range(parts)) is None:
        return None
    counted = rows_over_time(parts, "UTC", now).sort("time")
    times, rows = counted["time"].to_numpy(), counted["rows"].to_numpy()
    gaps = np.flatnonzero(np.diff(times) > _STRAY_WINDOWS * window / timedelta(microseconds=1))
    if rows.sum() < 2 * few:
        return max(bounds[0], _EARLIEST), max(bounds[1], _EARLIEST)
    before = np.cumsum(rows)[gaps]
    starts, ends = times[1:][gaps[before < few]], times[gaps[rows.sum() - before < few]]
    first = bounds[0] if bounds[0] >= _EARLIEST else times[0]
    last = bounds[1] if bounds[1] <= to_micros(now) else times[-1]
    return int(starts.max(initial=first)), int(ends.min(initial=last))


def rows_over_time(parts: Sequence[Part], timezone: str, now: datetime) -> pl.DataFrame:
    """`rows` by `time` and by the local `clock`, up to now. A large source's are estimated."""
    healthy = [part for part in parts if part.rows and not part.error]
    is_small = sum(part.rows or 0 for part in healthy) <= _COUNTED_ROWS
    pieces = list(_counted(healthy) if is_small else _estimated(healthy, to_micros(now)))
    times, rows = (np.concatenate([np.empty(0), *(piece[n] for piece in pieces)]) for n in (0, 1))
    clock = pl.col("time").cast(pl.Int64).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(timezone)
    return (
        pl.DataFrame({"time": times, "rows": rows})
        .filter(pl.col("time").is_between(_EARLIEST, to_micros(now)))
        .select("time", "rows", clock=clock.dt.replace_time_zone(None))
    )


def _counted(parts: Sequence[Part]) -> Iterator[tuple[Array, Array]]:
    errors = []
    for part in parts:
        try:
            for frame in read_part(part, []):
                yield np.unique(frame[TIME].to_numpy() // _QUARTER_HOUR * _QUARTER_HOUR, return_counts=True)
        except DataError as error:
            errors.append(error)
    if errors and len(errors) == len(parts):
        raise errors[0]


def _estimated(parts: Sequence[Part], now: int) -> Iterator[tuple[Array, Array]]:
    spans: dict[tuple[int, int], int] = {}
    unplaced = [part for part in parts if part.first is None and not part.exact]
    overall = None
    with suppress(DataError):  # the windows that need the file report it
        overall = time_range(unplaced[:1] + unplaced[-1:])
    for part in parts:
        span = overall if part.first is None or part.last is None else (part.first, part.last)
        if span and span[0] <= now:
            spans[span] = spans.get(span, 0) + (part.rows or 0)
    for (first, last), rows in spans.items():
        hours = (min(last, now) - first) // (4 * _QUARTER_HOUR) + 1
        # Only recent windows matter, and one stray time can stretch the bounds over centuries.
        kept = min(hours, 24 * 366)
        yield min(last, now) - np.arange(kept) * 4 * _QUARTER_HOUR, np.full(kept, rows / hours)
