"""Which times an unreadable file may hold, judged by its path and by the healthy files around it."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import pairwise
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from mmd_core.sources.files.hive import keys_in
from mmd_core.sources.time.bounds import DAY, EPOCH, UNKNOWN, Bounds

Days = tuple[int, int]  # inclusive, counted from 1970-01-01
Times = tuple[int, int]  # inclusive, in UTC microseconds

_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)(?:\d\d){0,3}(?!\d)")
_MONTH = re.compile(r"(?<![0-9a-f])((?:19|20)\d\d)[-_/](\d\d)(?![0-9a-f])")
# Rows further than this from the date in their path show that it is not about them: an export's, say.
_FARTHEST_DAYS = 62


def path_days(path: str) -> Days | None:
    """The days that a path names: by year=/month=/day=, else its outermost dates, else a month."""
    keys = {key.lower(): value or "" for key, value in keys_in(path).items()}
    with suppress(KeyError, ValueError, OverflowError):
        return (_number(date(int(keys["year"]), int(keys["month"]), int(keys["day"]))),) * 2
    for text in [*unquote(path).split("/"), path]:
        days = []
        for year, _, month, day in _DATE.findall(text):
            with suppress(ValueError):
                days.append(_number(date(int(year), int(month), int(day))))
        if days:
            return min(days), max(days)
    for year, month in [(keys.get("year", ""), keys.get("month", "")), *_MONTH.findall(path)]:
        with suppress(ValueError, OverflowError):
            start = date(int(year), int(month), 1)
            return _number(start), _number((start + timedelta(31)).replace(day=1)) - 1
    return None


def estimator(healthy: Mapping[str, Times], timezone: str) -> Callable[[str], Bounds]:
    """A function from a broken file's path to its bounds, given the real times of the healthy paths."""
    zone = ZoneInfo(timezone)
    by_date = _calibrate([(days, healthy[path]) for path in healthy if (days := path_days(path))], zone)
    by_folder = _partitions(healthy, zone)

    def estimate(path: str) -> Bounds:
        if by_date and (days := path_days(path)):
            path_zone, before, after = by_date
            return _bounds((days[0] + before, days[1] + after), path_zone)
        folder = path.rpartition("/")[0]
        return _bounds(by_folder[folder], zone) if folder in by_folder else UNKNOWN

    return estimate


def _calibrate(dated: list[tuple[Days, Times]], zone: tzinfo) -> tuple[tzinfo, int, int] | None:
    """The zone of the paths' dates, and the days to add to a path's first and last date."""
    if not dated:
        return zone, -1, 1
    fits = []
    for path_zone in (zone, UTC):
        before = min(_day_of(times[0], path_zone) - days[0] for days, times in dated)
        after = max(_day_of(times[1], path_zone) - days[1] for days, times in dated)
        if before >= 0 >= after:
            return path_zone, 0, 0
        fits.append((path_zone, before, after))
    path_zone, before, after = min(fits, key=lambda fit: fit[2] - fit[1])
    if max(-before, after) > _FARTHEST_DAYS or (len({days for days, _ in dated}) < 2 and after - before > 1):
        return None
    # Files of many days differ in length, as months do.
    margin = max(0, after - before + 1) // 8
    return path_zone, min(before, after) - margin, max(before, after) + margin


def _partitions(healthy: Mapping[str, Times], zone: tzinfo) -> dict[str, Days]:
    """The days that each folder may cover, if the folders divide the rows by time and not by, say, region."""
    folders: dict[str, Times] = {}
    for path, (first, last) in healthy.items():
        folder = path.rpartition("/")[0]
        seen = folders.get(folder, (first, last))
        folders[folder] = min(first, seen[0]), max(last, seen[1])
    ordered = sorted(folders.values())
    if len(ordered) < 2 or any(earlier[1] >= later[0] for earlier, later in pairwise(ordered)):
        return {}
    days = {folder: (_day_of(first, zone), _day_of(last, zone)) for folder, (first, last) in folders.items()}
    longest = max(last - first for first, last in days.values())
    # The broken file may hold the start or the end of its partition.
    return {folder: (last - longest, first + longest) for folder, (first, last) in days.items() if folder}


def _number(day: date) -> int:
    return (day - EPOCH).days


def _offset(instant: int, zone: tzinfo) -> int:
    seconds = min(max(instant // 10**6, 0), 2**36)
    return (datetime.fromtimestamp(seconds, zone).utcoffset() or timedelta()) // timedelta(microseconds=1)


def _day_of(instant: int, zone: tzinfo) -> int:
    return (instant + _offset(instant, zone)) // DAY


def _bounds(days: Days, zone: tzinfo) -> Bounds:
    try:
        start, end = (datetime(1970, 1, 1, tzinfo=zone) + timedelta(day) for day in (days[0], days[1] + 1))
        return Bounds(int(start.timestamp()) * 10**6, int(end.timestamp()) * 10**6 - 1)
    except OverflowError:
        return UNKNOWN
