"""Windows: half-open stretches of time that follow a zone's clock and leave no instant out."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_HOUR = timedelta(hours=1)


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _TICK


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _TICK


@dataclass(frozen=True, order=True)
class Window:
    """`start` and `end` are in UTC; `label` and `date` are in the monitor's zone."""

    start: datetime
    end: datetime
    label: str
    date: date

    @property
    def span(self) -> tuple[int, int]:
        return to_micros(self.start), to_micros(self.end)


@dataclass(frozen=True)
class Calendar:
    size: str
    timezone: str

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(ZoneInfo(self.timezone))

    def midnight(self, day: date) -> datetime:
        """The day's first instant, also where the clock skips midnight."""
        return datetime.combine(day, time(), ZoneInfo(self.timezone)).astimezone(UTC)

    def at(self, moment: datetime) -> Window:
        local = self.local(moment)
        day = local.date()
        # Where the clock goes back across midnight, the repeated time belongs to the day that had begun.
        if moment >= self.midnight(day + timedelta(days=1)):
            day += timedelta(days=1)
        if self.size == "hour":
            # Counted from midnight, so that a change of half an hour leaves neither gap nor overlap.
            start = self.midnight(day) + (moment - self.midnight(day)) // _HOUR * _HOUR
            end = min(start + _HOUR, self.midnight(day + timedelta(days=1)))
            clock = self.local(start).isoformat(timespec="minutes")
            return Window(start, end, clock[:13] + clock[16:] if clock[14:16] == "00" else clock, day)
        if self.size == "day":
            first, following, label = day, day + timedelta(days=1), day.isoformat()
        elif self.size == "week":
            first = day - timedelta(days=day.weekday())
            following, label = first + timedelta(days=7), "{}-W{:02}".format(*first.isocalendar())
        else:
            first = day.replace(day=1)
            following, label = (first + timedelta(days=31)).replace(day=1), first.isoformat()[:7]
        return Window(self.midnight(first), self.midnight(following), label, first)

    def before(self, window: Window) -> Window:
        return self.at(window.start - _TICK)

    def between(self, start: datetime, end: datetime) -> list[Window]:
        """The windows that hold any instant from `start` up to, but not including, `end`."""
        windows = []
        while start < end:
            windows.append(self.at(start))
            start = windows[-1].end
        return windows

    def ending_with(self, last: Window, count: int) -> list[Window]:
        windows = [last] if count else []
        while len(windows) < count:
            windows.append(self.before(windows[-1]))
        return windows[::-1]

    def days(self, first: date, through: date) -> tuple[datetime, datetime]:
        return self.midnight(first), self.midnight(through + timedelta(days=1))

    @property
    def typical_length(self) -> timedelta:
        return timedelta(hours={"hour": 1, "day": 24, "week": 168, "month": 730}[self.size])
