"""What there is to tell about a monitor, worked out from the warehouse alone.

Nothing here depends on which run asks, so a run killed before it announced is made good by the next.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from duckdb import DuckDBPyConnection

# A run that adds more windows than this is a backfill, whose earlier incidents are history.
LONGEST_CATCH_UP = 7

# The windows that were the monitor's newest when they were checked, cut down to those where `alert` turns.
# A window still open may start an incident. It cannot end one, and it does not make earlier windows old.
_TURNS = """
WITH history AS (
    SELECT check_id, window_label, window_start, window_closed, run_id,
        min(recorded_at) OVER (PARTITION BY run_id) AS run_at,
        min(revision) FILTER (WHERE window_closed) OVER (PARTITION BY window_label) = revision AS is_first
    FROM check_history WHERE monitor = $monitor
), placed AS (
    SELECT check_id, is_first, run_at,
        min(run_at) FILTER (WHERE window_closed) OVER (
            ORDER BY epoch_us(window_start) RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING
        ) AS overtaken_at,
        run_at = min(run_at) OVER ()
            OR count(*) FILTER (WHERE is_first) OVER (PARTITION BY run_id) > $longest AS in_backfill
    FROM history
)
SELECT check_id, window_label, window_date, epoch_us(window_start), alert, alert_reasons, message, in_backfill
FROM checks JOIN placed USING (check_id)
WHERE monitor = $monitor AND (window_closed OR alert)
    AND (overtaken_at IS NULL OR (is_first AND overtaken_at >= run_at))
    AND (epoch_us(window_start) > $told OR (epoch_us(window_start) = $told AND check_id <> $told_check))
QUALIFY alert <> lag(alert, 1, $alerting) OVER (ORDER BY window_start, window_end)
ORDER BY window_start, window_end
"""
_LAST_TOLD = """
SELECT kind = 'started', check_id, epoch_us(window_start), window_label
FROM notifications JOIN check_history USING (check_id, monitor)
WHERE monitor = $monitor AND kind IN ('started', 'recovered') ORDER BY sequence DESC LIMIT 1
"""
_LATEST_RUN = """
SELECT run_id, epoch_us(started_at), error
FROM run_starts LEFT JOIN (SELECT run_id, error FROM run_errors WHERE monitor = $monitor) USING (run_id)
WHERE list_contains(monitors, $monitor) ORDER BY started_at DESC LIMIT 1
"""
_LAST_TOLD_OF_RUNS = """
SELECT kind = 'blocked', epoch_us(incident_start) FROM notifications
WHERE monitor = $monitor AND kind IN ('blocked', 'unblocked') ORDER BY sequence DESC LIMIT 1
"""


@dataclass(frozen=True)
class Announcement:
    kind: str
    incident_start: datetime
    title: str
    body: str
    check_id: str = ""
    window_date: date | None = None
    reasons: tuple[str, ...] = ()


def due_announcements(connection: DuckDBPyConnection, monitor: str) -> list[Announcement]:
    """What has not been told yet, oldest first."""
    return _of_runs(connection, monitor) + _of_windows(connection, monitor)


def _of_windows(connection: DuckDBPyConnection, monitor: str) -> list[Announcement]:
    last = connection.execute(_LAST_TOLD, {"monitor": monitor}).fetchone()
    alerting, told_check, began, first_label = last or (False, "", -(2**62), "")
    parameters = {"told": began, "told_check": told_check, "alerting": alerting, "longest": LONGEST_CATCH_UP}
    turns: list[Any] = connection.execute(_TURNS, {"monitor": monitor, **parameters}).fetchall()
    latest_start = max((index for index, turn in enumerate(turns) if turn[4]), default=None)

    due, passed_over, silent = [], 0, False
    for index, (check_id, label, day, start, alert, reasons, message, in_backfill) in enumerate(turns):
        if alert:
            began, first_label, silent = start, label, in_backfill and index != latest_start
            passed_over += silent
            kind, title, body = "started", f"{monitor}: alert on {label}", message
            if passed_over and not silent:
                body += f"\nEarlier incidents found by this run: {passed_over}. See the incidents view."
        else:
            kind, title = "recovered", f"{monitor}: recovered on {label}"
            body = f"The incident that began on {first_label} is over.\n{message}"
        if not silent:
            body += f"\nCheck {check_id}"
            due.append(Announcement(kind, _instant(began), title, body, check_id, day, tuple(reasons)))
    return due


def _of_runs(connection: DuckDBPyConnection, monitor: str) -> list[Announcement]:
    run = connection.execute(_LATEST_RUN, {"monitor": monitor}).fetchone()
    if run is None:
        return []
    run_id, started, error = run
    blocked, since = connection.execute(_LAST_TOLD_OF_RUNS, {"monitor": monitor}).fetchone() or (False, 0)
    if error is not None and not blocked:
        title, body = f"{monitor}: cannot be checked", f"{error}\nRun {run_id}"
        return [Announcement("blocked", _instant(started), title, body)]
    if error is None and blocked:
        body = f"Runs had failed since {_instant(since):%Y-%m-%d %H:%M} UTC.\nRun {run_id}"
        return [Announcement("unblocked", _instant(since), f"{monitor}: can be checked again", body)]
    return []


def _instant(microseconds: int) -> datetime:
    return datetime.fromtimestamp(microseconds / 1e6, UTC)
