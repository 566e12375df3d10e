"""Cron lines, read as Prefect's scheduler reads them.

Prefect takes seconds to import and keeps its reader private, so the dialect is spelt out here, and a test
compares the two. A line that Prefect would run at other times than it seems to say is refused.
"""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_LAST = -1
# The calendar repeats itself after this long, so a line that has no day within it has none at all.
_CYCLE_DAYS = 28 * 366


@dataclass(frozen=True)
class _Field:
    title: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def values(self, terms: list[str]) -> frozenset[int]:
        return frozenset(value for term in terms for value in self._span(term))

    def number(self, word: str) -> int:
        if word in self.names:
            return self.low + self.names.index(word)
        # Sunday is both 0 and 7.
        if re.fullmatch("[0-9]{1,2}", word) and self.low <= int(word) <= self.high + (self is _WEEKDAY):
            return int(word)
        raise ValueError(f"{word.upper()!r} is no {self.title}")

    def _span(self, term: str) -> list[int]:
        parts = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([1-9][0-9]?))?", term)
        if not parts or (parts[2] == "l" and self is not _DAY):
            raise ValueError(f"{term.upper()!r} is no {self.title}")
        start, end, step = parts.groups()
        first = self.number(start) if start else self.low
        last = self.high if end == "l" or (not end and (step or not start)) else self.number(end or start)
        first = 0 if self is _WEEKDAY and first == 7 and (end or step) else first
        if (end or step) and first == last:
            raise ValueError(f"Prefect would take {term.upper()} for every {self.title}; write {first}")
        if step and first > last:
            raise ValueError(f"write the {self.title}s of {term.upper()} as a list")
        size = self.high - self.low + 1
        stop = last + size * (first > last) + 1
        return [self.low + (value - self.low) % size for value in range(first, stop, int(step or 1))]


_MINUTE, _HOUR, _DAY = _Field("minute", 0, 59), _Field("hour", 0, 23), _Field("day of the month", 1, 31)
_MONTH = _Field(
    "month", 1, 12, ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
)
_WEEKDAY = _Field("weekday", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat"))


@dataclass(frozen=True)
class Schedule:
    """`weekdays` pairs a weekday with its place in the month, 0 for any. An empty set restricts nothing."""

    times: tuple[time, ...]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[tuple[int, int]]

    def last_tick(self, timezone: str, now: datetime) -> datetime | None:
        """The latest moment, up to `now`, at which the schedule fires."""
        zone = ZoneInfo(timezone)
        today = now.astimezone(zone).date()
        for day in filter(self._fires_on, (today - timedelta(back) for back in range(_CYCLE_DAYS))):
            ticks = (datetime.combine(day, moment, zone).astimezone(UTC) for moment in self.times)
            if past := [tick for tick in ticks if tick <= now]:
                return max(past)
        return None

    def _fires_on(self, day: date) -> bool:
        days_left = monthrange(day.year, day.month)[1] - day.day
        places = (0, (day.day + 6) // 7, _LAST if days_left < 7 else 0)
        by_day = day.day in self.days or (_LAST in self.days and not days_left)
        by_weekday = any((day.isoweekday() % 7, place) in self.weekdays for place in places)
        return day.month in self.months and (by_day or by_weekday or not (self.days or self.weekdays))


def read_schedule(line: str) -> Schedule:
    """Raises a ValueError that says what is wrong with the line."""
    fields = _SHORTHANDS.get(line.lower(), line.lower()).split()
    if len(fields) != 5:
        raise ValueError("it needs five fields: minute, hour, day of the month, month and weekday")
    if any("," in field and "*" in field.split(",") for field in fields):
        raise ValueError("* cannot be part of a list")
    minute, hour, day, month, weekday = fields
    hours, minutes = _HOUR.values(hour.split(",")), _MINUTE.values(minute.split(","))
    days, months, weekdays = _days(day), _MONTH.values(month.split(",")), _weekdays(weekday)
    # Beside a star in the other field, Prefect takes a complete list for a star too.
    if len(days) == 31 and "*" in weekday:
        days = frozenset()
    if len(weekdays) == 7 and not any(place for _, place in weekdays) and "*" in day:
        weekdays = frozenset()
    if days and any(place for _, place in weekdays):
        raise ValueError("a weekday with # or L needs * as the day of the month")
    if days and min(days) > max(monthrange(2024, each)[1] for each in months):
        raise ValueError("none of its months has such a day")
    return Schedule(tuple(time(h, m) for h in hours for m in minutes), days, months, weekdays)


def _days(field: str) -> frozenset[int]:
    terms = [] if field in ("*", "?") else field.split(",")
    return _DAY.values([term for term in terms if term != "l"]) | ({_LAST} if "l" in terms else set())


def _weekdays(field: str) -> frozenset[tuple[int, int]]:
    found: set[tuple[int, int]] = set()
    for term in [] if field in ("*", "?") else field.split(","):
        if re.fullmatch(r"\dl", term):
            raise ValueError(f"the last such weekday of a month is written L{term[0]}")
        if last := re.fullmatch(r"l(\d)", term):
            found.add((_WEEKDAY.number(last[1]) % 7, _LAST))
        elif placed := re.fullmatch(r"(\w+)#([1-5])", term):
            found.add((_WEEKDAY.number(placed[1]) % 7, int(placed[2])))
        else:
            found |= {(value, 0) for value in _WEEKDAY.values([term])}
    if len({bool(place) for _, place in found}) > 1:
        raise ValueError("weekdays with # or L cannot be listed with plain ones")
    return frozenset(found)
