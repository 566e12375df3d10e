"""The windows that a run should have checked by now."""

from datetime import datetime

from duckdb import DuckDBPyConnection

from mmd_core.config.monitors import Monitor
from mmd_core.config.schedules import read_schedule
from mmd_core.sources.time.windows import Calendar, from_micros, to_micros

_ATTEMPTED = """
SELECT window_label, min(epoch_us(window_start)), bool_or(window_closed OR status = 'failed')
FROM check_history WHERE monitor = ? AND window_size = ? GROUP BY window_label
"""


def overdue_windows(connection: DuckDBPyConnection, monitor: Monitor, now: datetime) -> list[str]:
    """Their labels, oldest first. A window whose check failed is reported as failed, not here."""
    attempted = connection.execute(_ATTEMPTED, [monitor.name, monitor.window]).fetchall()
    chance = _last_chance(monitor, now)
    if not attempted or chance is None:
        return []
    earliest = from_micros(min(start for _, start, _ in attempted))
    if chance - earliest <= monitor.grace:
        return []
    cutoff = chance - monitor.grace
    # After a change of zone a day keeps its label, and an hour keeps its start.
    settled = {key for label, start, done in attempted if done for key in (label, start)}
    first, through = monitor.reference.first, monitor.reference.through
    return [
        window.label
        for window in Calendar(monitor.window, monitor.timezone).between(earliest, cutoff)
        if earliest < window.start
        and window.end <= cutoff
        and settled.isdisjoint((window.label, to_micros(window.start)))
        and not (first and through and first <= window.date <= through)
    ]


def _last_chance(monitor: Monitor, now: datetime) -> datetime | None:
    """The latest moment at which a run was expected."""
    if monitor.schedule is None:
        return now
    return read_schedule(monitor.schedule).last_tick(monitor.timezone, now)
