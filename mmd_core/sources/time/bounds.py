"""Bounds in UTC on a time column, from its least and greatest stored values."""

from collections.abc import Sequence
from datetime import date
from itertools import takewhile
from typing import NamedTuple

import polars as pl

from mmd_core.config.options import TimeOptions
from mmd_core.errors import MonitorError
from mmd_core.sources.parts import TIME, Part
from mmd_core.sources.time.times import to_utc

HOUR = 3_600_000_000
DAY = 24 * HOUR
EPOCH = date(1970, 1, 1)


class Bounds(NamedTuple):
    """Inclusive. When `exact`, rows have these very times, and None means that no row has a time."""

    first: int | None = None
    last: int | None = None
    exact: bool = False


UNKNOWN = Bounds()
NO_TIMES = Bounds(exact=True)


def hull(every: Sequence[Bounds]) -> Bounds:
    timed = [bounds for bounds in every if bounds != NO_TIMES]
    if not timed:
        return NO_TIMES
    known = [(first, last) for first, last, _ in timed if first is not None and last is not None]
    if len(known) < len(timed):
        return UNKNOWN
    exact = all(bounds.exact for bounds in timed)
    return Bounds(min(first for first, _ in known), max(last for _, last in known), exact)


def bounds_of(times: pl.Series) -> Bounds:
    """The exact bounds of times that are already in UTC."""
    known = times.drop_nulls().to_numpy()
    return Bounds(int(known.min()), int(known.max()), True) if len(known) else NO_TIMES


def exact_bounds(part: Part) -> Bounds:
    """The part's earliest and latest time, reading its time column if its metadata cannot tell."""
    if part.exact or part.reader is None:
        return Bounds(part.first, part.last, part.exact)
    chunks = part.reader.chunks((), None, False)
    return hull([bounds_of(chunk[TIME]) for chunk in takewhile(lambda chunk: TIME in chunk.schema, chunks)])


def from_extremes(extremes: pl.Series, time: TimeOptions) -> list[Bounds]:
    """Bounds for each pair in `extremes`, which runs least, greatest, least, greatest and so on."""
    dtype = extremes.dtype
    unknown = [UNKNOWN] * (len(extremes) // 2)
    if dtype == pl.String and not time.unit and (time.format or "%Y-%m-%d").startswith("%Y-%m-%d"):
        return [_iso_bounds(*pair) for pair in zip(extremes[::2], extremes[1::2], strict=True)]
    if not (isinstance(dtype, pl.Date | pl.Datetime) or (dtype.is_numeric() and is_epoch(time))):
        return unknown
    try:
        times, slack = to_utc(extremes, time).to_list(), _clock_changes(extremes, time)
    except MonitorError:  # reading the rows reports it, for the windows that need them
        return unknown
    return [
        UNKNOWN
        if None in (first, last, early, late)
        else Bounds(first - early, last + late, early == late == 0)
        for first, last, early, late in zip(times[::2], times[1::2], slack[::2], slack[1::2], strict=True)
    ]


def is_epoch(time: TimeOptions) -> bool:
    return time.unit is not None and time.format is None


def _clock_changes(extremes: pl.Series, time: TimeOptions) -> list[int]:
    """How far the clocks move within a day of each value: by that much, local order is not UTC order."""
    dtype = extremes.dtype
    if not isinstance(dtype, pl.Datetime) or dtype.time_zone or time.timezone == "UTC":
        return [0] * len(extremes)
    local = extremes.dt.epoch("us")
    before, after = (to_utc((local + shift).cast(pl.Datetime("us")), time) for shift in (-DAY, DAY))
    return (after - before - 2 * DAY).abs().to_list()


def _iso_bounds(least: str | None, greatest: str | None) -> Bounds:
    """Text sorts by its date alone, since each value may have its own offset from UTC."""
    if not least or not greatest or least[4:8:3] != "--" or greatest[4:8:3] != "--":
        return UNKNOWN
    try:
        first, last = ((date.fromisoformat(text[:10]) - EPOCH).days * DAY for text in (least, greatest))
    except ValueError:
        return UNKNOWN
    return Bounds(first - 14 * HOUR, last + DAY + 12 * HOUR)
