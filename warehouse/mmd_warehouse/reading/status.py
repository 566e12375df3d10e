"""Where each monitor stands: its latest result, and everything that needs someone's attention."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim
from duckdb import DuckDBPyConnection

from mmd_core.config.monitors import Monitor
from mmd_core.sources.time.windows import Calendar
from mmd_warehouse.reading.history import read_history
from mmd_warehouse.store import Warehouse

Record = dict[str, Any]

_LATEST = """
SELECT check_id, window_label, window_date, window_start, window_end, window_closed, revision, status, alert,
    alert_reasons, mmd2, p_value, message, recorded_at
FROM checks WHERE monitor = $monitor AND window_size = $size
ORDER BY window_start DESC, recorded_at DESC LIMIT 1
"""
_INCIDENT = """
SELECT incident_id, started_at, first_date, last_date, n_windows, alert_reasons, message
FROM incidents WHERE monitor = $monitor AND ongoing
"""
_FAILED_WINDOWS = """
SELECT window_label, check_id, message, recorded_at,
    bool_or(status <> 'failed') OVER (PARTITION BY window_label) AS has_result
FROM check_history WHERE monitor = $monitor AND window_size = $size
QUALIFY status = 'failed' AND revision = max(revision) OVER (PARTITION BY window_label)
ORDER BY window_start
"""
_RUN_ERRORS = """
WITH sound_runs AS (
    SELECT started_at FROM run_starts JOIN run_ends USING (run_id)
    WHERE list_contains(monitors, $monitor)
        AND run_id NOT IN (SELECT run_id FROM run_errors WHERE monitor = $monitor)
)
SELECT error, count(*) AS n_runs, max(recorded_at) AS recorded_at
FROM run_errors
WHERE monitor = $monitor AND NOT EXISTS (FROM sound_runs WHERE started_at > recorded_at)
GROUP BY error ORDER BY 3 DESC
"""
_UNDELIVERED = """
SELECT notification_id, kind, title, target, count(attempted_at) AS n_attempts,
    arg_max(error, attempted_at) AS error
FROM (SELECT *, unnest(targets) AS target FROM notifications WHERE monitor = $monitor)
LEFT JOIN deliveries USING (notification_id, target)
GROUP BY notification_id, kind, title, target, sequence
-- A message is given up once a later one has reached its target.
QUALIFY sequence > coalesce(max(CASE WHEN bool_or(delivered) THEN sequence END) OVER (PARTITION BY target), 0)
ORDER BY sequence, target
"""


@dataclass(frozen=True)
class MonitorStatus:
    monitor: str
    latest: Record | None
    incident: Record | None
    overdue: bool
    overdue_windows: list[str]
    failed_windows: list[Record]
    run_errors: list[Record]
    undelivered: list[Record]


def read_status(warehouse: Warehouse, monitors: Iterable[Monitor], now: datetime) -> list[MonitorStatus]:
    with warehouse.snapshot() as connection:
        return [_status(connection, monitor, now) for monitor in monitors]


def _status(connection: DuckDBPyConnection, monitor: Monitor, now: datetime) -> MonitorStatus:
    def records(sql: str, **more: str) -> list[Record]:
        result = connection.execute(sql, {"monitor": monitor.name, **more})
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    overdue = _overdue_windows(connection, monitor, now)
    return MonitorStatus(
        monitor=monitor.name,
        latest=next(iter(records(_LATEST, size=monitor.window)), None),
        incident=next(iter(records(_INCIDENT)), None),
        overdue=bool(overdue),
        overdue_windows=overdue,
        failed_windows=records(_FAILED_WINDOWS, size=monitor.window),
        run_errors=records(_RUN_ERRORS),
        undelivered=[unsent for unsent in records(_UNDELIVERED) if unsent["target"] in monitor.alert.notify],
    )


def _overdue_windows(connection: DuckDBPyConnection, monitor: Monitor, now: datetime) -> list[str]:
    """Labels of the windows that a run should have checked by now. Failed ones are reported as failed."""
    history = read_history(connection, monitor)
    earliest = min((own.start for own in history.values()), default=None)
    chance = _last_chance(monitor, now)
    if earliest is None or chance is None or chance - earliest <= monitor.grace:
        return []
    cutoff = chance - monitor.grace
    checked = {
        label for label, own in history.items() if own.error or (own.inputs and own.inputs.window_closed)
    }
    first, through = monitor.reference.first, monitor.reference.through
    return [
        window.label
        for window in Calendar(monitor.window, monitor.timezone).between(earliest, cutoff)
        if earliest < window.start
        and window.end <= cutoff
        and window.label not in checked
        and not (first and through and first <= window.date <= through)
    ]


def _last_chance(monitor: Monitor, now: datetime) -> datetime | None:
    """The latest moment at which a run was expected."""
    if monitor.schedule is None:
        return now
    # CronSim starts strictly before the whole second that it is given.
    start = (now + timedelta(seconds=1)).astimezone(ZoneInfo(monitor.timezone))
    tick = next(CronSim(monitor.schedule, start, reverse=True), None)
    return tick and tick.astimezone(UTC)
