"""What to check, as pure functions of the config, the clock and what is recorded."""

from collections.abc import Callable
from datetime import date, datetime

from mmd_core.checks.history import History, Recorded
from mmd_core.config.monitors import Monitor
from mmd_core.errors import ConfigError
from mmd_core.limits import Limits
from mmd_core.sources.time.windows import Calendar, Window, from_micros

# A source that had rows within this many windows of a check is taken to be live.
_LIVE_WINDOWS = 60


def named_windows(
    monitor: Monitor, first: date, through: date, now: datetime, limits: Limits
) -> list[Window]:
    calendar = Calendar(monitor.window, monitor.timezone)
    today = calendar.local(now).date()
    if first > today:
        raise ConfigError(
            f"{first} has not begun in {monitor.timezone}, where it is {today}. Name an earlier day."
        )
    if first.year < 1700:
        raise ConfigError(f"{first} is too long ago. Write days year first, as in 2024-01-31.")
    start, end = calendar.days(first, min(through, today))
    limits.enforce(
        "windows", (end - start) // calendar.typical_length, "windows in one run", "Name fewer days"
    )
    return calendar.between(start, min(end, now))


def due_windows(
    monitor: Monitor,
    history: History,
    now: datetime,
    data_range: Callable[[], tuple[int, int] | None],
    limits: Limits,
) -> tuple[list[Window], list[str]]:
    """The closed windows that lack a good check, the last `lookback` ones, and notices for the user."""
    calendar = Calendar(monitor.window, monitor.timezone)
    last = calendar.before(calendar.at(now - monitor.grace))
    recent = (max(monitor.first_run_windows, _LIVE_WINDOWS) + 1) * calendar.typical_length + monitor.grace
    notices = []
    # A source that stops while it is being monitored must alert. One that ended long before must not.
    was_live = any(entry.first_recorded_at - entry.start <= recent for entry in history.values())
    bounds = None if was_live else data_range()
    if not was_live and bounds is None:
        return [last], []
    if bounds and from_micros(bounds[1]) < last.start - recent:
        last = calendar.at(from_micros(bounds[1]))
        notices.append(f"The data ends in {last.label}, so later windows are not checked.")

    if history or bounds is None:
        start = max(
            min(entry.start for entry in history.values()),
            last.end - limits.windows * calendar.typical_length,
        )
    else:
        start = from_micros(bounds[0])
        period = monitor.reference.first and monitor.reference.through
        if period and (after := calendar.between(*calendar.days(period, period))[-1].end) < last.end:
            start = max(start, after)
        earliest = calendar.ending_with(last, min(monitor.first_run_windows, limits.windows))[0]
        if start < earliest.start:
            notices.append(
                f"A first run checks the latest {monitor.first_run_windows} windows. Backfill the rest with "
                f"`--from {calendar.at(start).date} --through {calendar.before(earliest).date}`."
            )
            start = earliest.start

    expected = calendar.between(start, last.end)
    rechecked = len(expected) - monitor.lookback
    # After a pause, the windows whose `delay` ran out in the meantime are still owed a look.
    checked_to = min(last.end, max((entry.start for entry in history.values()), default=last.end))
    return [
        window
        for index, window in enumerate(expected)
        if index >= rechecked
        or not _settled(recorded := history.get(window.label))
        or _awaits_labels(monitor, window, recorded, checked_to)
    ], notices


def _awaits_labels(monitor: Monitor, window: Window, recorded: Recorded | None, moment: datetime) -> bool:
    """Overdue labels get as long again, and `lookback` on top, to arrive and end their alert."""
    if not (monitor.model and (delay := monitor.model.delay) and recorded and recorded.inputs):
        return False
    if recorded.inputs.labels_due:
        delay += delay + monitor.lookback * (window.end - window.start)
    return moment - window.end < delay


def _settled(recorded: Recorded | None) -> bool:
    return bool(recorded and recorded.inputs and recorded.inputs.window_closed and not recorded.error)
