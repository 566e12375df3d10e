"""Which earlier windows are like this one: by weekday or hour, by day of the month, and holidays."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Self

import numpy as np

from mmd_core.config.monitors import Monitor
from mmd_core.sources.time.windows import Calendar, Window, from_micros
from mmd_core.stats.arrays import Array
from mmd_core.stats.patterns import Pattern, fit_pattern, recurring_pattern

# Weekend hours stand apart once there are two weekends of them.
_HOURS_FOR_WEEKENDS = 14 * 24


@dataclass(frozen=True)
class Seasons:
    """For each earlier window: its season, whether it shares the window's day of the month, and holidays."""

    size: str
    labels: Array
    own: int
    same_day: Array
    holidays: Array

    @classmethod
    def of(cls, monitor: Monitor, window: Window, periods: tuple[int, ...]) -> Self:
        size, count = monitor.window, len(periods)
        if size not in ("day", "hour"):
            return cls(size, np.zeros(count, int), 0, np.zeros(count, bool), np.zeros(count, bool))
        calendar, weekends = Calendar(size, monitor.timezone), count >= _HOURS_FOR_WEEKENDS
        *moments, now = (_local(calendar, period) for period in (*periods, window.span[0]))
        *labels, own = (
            moment.weekday() if size == "day" else moment.hour + 24 * (weekends and moment.weekday() >= 5)
            for moment in (*moments, now)
        )
        same_day = [_place_in_month(moment) == _place_in_month(now) for moment in moments]
        holidays = [bool(monitor.holidays and monitor.holiday(moment.date())) for moment in moments]
        return cls(size, np.array(labels, int), own, np.array(same_day, bool), np.array(holidays, bool))

    def pattern(self, values: Array, among: Array) -> tuple[Pattern, str]:
        """Of `values`, which belong to the windows marked in `among`; and words for the season it is of."""
        ordinary = fit_pattern(values, self.labels[among], self.own)
        if monthly := recurring_pattern(values, self.same_day[among], ordinary):
            return monthly, " for this day of the month"
        return ordinary, (" for this weekday" if self.size == "day" else " for this hour") * ordinary.seasonal


@lru_cache(maxsize=2**12)
def _local(calendar: Calendar, period: int) -> datetime:
    return calendar.local(from_micros(period))


def _place_in_month(moment: datetime) -> tuple[int, int]:
    """The last days of all months are alike."""
    return (-1 if (moment + timedelta(days=1)).day == 1 else moment.day), moment.hour
