"""A monitor over time: its windows, aggregates, incidents and the heat map of its features."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from duckdb import DuckDBPyConnection

from mmd_warehouse.report.records import Record, fetch

_HALF_HOUR_MS = 1_800_000

_WINDOWS = """
SELECT check_id, window_label AS label, window_date AS date, window_start, window_end, timezone, status,
    alert, alert_reasons, message, mmd2, p_value, usual_mmd2, alert_threshold, rows_current, kernel_id
FROM checks
LEFT JOIN (
    SELECT check_id, any_value(kernel_id) AS kernel_id FROM estimates
    WHERE role = 'trend' AND segment IS NULL AND feature IS NULL GROUP BY check_id
) USING (check_id)
WHERE monitor = $monitor AND window_size = $size
ORDER BY window_start DESC LIMIT $most
"""

_AGGREGATES = """
SELECT scope, period_start, kernel_id, weighting, mmd2, n_parts, n_negative,
    CAST(period_start + CASE scope WHEN 'week' THEN INTERVAL 7 DAY ELSE INTERVAL 1 MONTH END AS DATE)
        AS period_end
FROM aggregates
WHERE monitor = $monitor AND window_size = $size AND scope <> 'segments' AND scope <> window_size
    AND segment IS NULL AND feature IS NULL AND period_end > $since
ORDER BY ALL
"""

_INCIDENTS = """
SELECT window_label AS label, n_windows, ongoing, incidents.message, count(*) OVER () AS total
FROM incidents JOIN check_history ON incident_id = check_id
WHERE incidents.monitor = $monitor
ORDER BY started_at DESC LIMIT $most
"""

_HEAT = """
WITH cells AS (
    SELECT * FROM feature_history WHERE segment IS NULL AND check_id IN (SELECT unnest($checks))
)
SELECT feature, list(check_id) AS checks, list(mmd2) AS mmd2, list(alert_threshold) AS thresholds,
    list(alert) AS alerts, count(*) OVER () AS total
FROM cells GROUP BY feature
ORDER BY bool_or(alert AND check_id = $latest) DESC, count(*) FILTER (WHERE alert) DESC, avg(rank), feature
LIMIT $most
"""


def read_windows(connection: DuckDBPyConnection, monitor: str, size: str, most: int) -> list[Record]:
    """The latest windows, oldest first, each with its span on the monitor's wall clock."""
    windows = fetch(connection, _WINDOWS, monitor=monitor, size=size, most=most)[::-1]
    previous_end, previous_to = None, None
    for window in windows:
        zone = ZoneInfo(window.pop("timezone"))
        start, end = window.pop("window_start"), window.pop("window_end")
        window["after_gap"] = previous_end is not None and start > previous_end
        # When clocks go back, two windows share an hour of the axis and get half of it each.
        wall_start = _wall_clock_ms(start, zone)
        window["from"] = wall_start if previous_to is None else max(wall_start, previous_to)
        window["to"] = max(_wall_clock_ms(end, zone), window["from"] + _HALF_HOUR_MS)
        previous_end, previous_to = end, window["to"]
    return windows


def read_aggregates(connection: DuckDBPyConnection, monitor: str, size: str, first: Record) -> list[Record]:
    return fetch(connection, _AGGREGATES, monitor=monitor, size=size, since=first["date"])


def read_incidents(connection: DuckDBPyConnection, monitor: str, most: int) -> list[Record]:
    return fetch(connection, _INCIDENTS, monitor=monitor, most=most)


def read_heat(connection: DuckDBPyConnection, windows: list[Record], most: int) -> list[Record]:
    """A row for each of the features that alert most, with a cell (or None) for each window."""
    checks = [window["check_id"] for window in windows]
    rows = fetch(connection, _HEAT, checks=checks, latest=checks[-1], most=most)
    for row in rows:
        places = {check: place for place, check in enumerate(row.pop("checks"))}
        for field in ("mmd2", "thresholds", "alerts"):
            row[field] = [row[field][places[check]] if check in places else None for check in checks]
    return rows


def _wall_clock_ms(instant: datetime, zone: ZoneInfo) -> int:
    return round(instant.astimezone(zone).replace(tzinfo=UTC).timestamp() * 1000)
