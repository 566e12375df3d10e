"""Monitors over time: their windows and the incidents, decisions and figures that are drawn along them.

Each query covers all monitors at once, so that a fleet costs little more than one monitor.
"""

from datetime import UTC, datetime

from duckdb import DuckDBPyConnection

from mmd_core.sources.time.windows import Calendar, from_micros
from mmd_warehouse.reading.incident_status import all_decisions, latest_incidents
from mmd_warehouse.reading.records import Record, fetch, grouped

MOST_HEAT_FEATURES = 50
MOST_INCIDENTS = MOST_DECISIONS = 200
MOST_PERFORMANCE_SEGMENTS = 6
_HALF_HOUR_MS = 1_800_000

_WITH_SHOWN = """
WITH wanted AS (SELECT unnest($wanted, recursive := true)), shown AS (
    SELECT *, row_number() OVER (PARTITION BY monitor ORDER BY window_start DESC) AS age
    FROM checks JOIN wanted USING (monitor, window_size) QUALIFY age <= most
)"""

_WINDOWS = f"""{_WITH_SHOWN}
SELECT monitor, window_label AS label, window_date AS date, epoch_us(window_start) AS start,
    epoch_us(window_end) AS end, check_id, revision, status, alert, alert_reasons, message, mmd2, p_value,
    usual_mmd2, alert_threshold, rows_current, kernel_id,
    check_id IN (SELECT check_id FROM causes WHERE muted) AS muted
FROM shown LEFT JOIN (
    SELECT check_id, any_value(kernel_id) AS kernel_id FROM estimates
    WHERE role = 'trend' AND segment IS NULL AND feature IS NULL GROUP BY check_id
) USING (check_id)
ORDER BY age DESC
"""

_AGGREGATES = f"""{_WITH_SHOWN}
SELECT monitor, scope, period_start, kernel_id, weighting, mmd2, n_parts, n_negative,
    CAST(period_start + CASE scope WHEN 'week' THEN INTERVAL 7 DAY ELSE INTERVAL 1 MONTH END AS DATE)
        AS period_end
FROM aggregates
JOIN (SELECT monitor, window_size, min(window_date) AS since FROM shown GROUP BY ALL)
    USING (monitor, window_size)
WHERE scope <> 'segments' AND scope <> window_size AND segment IS NULL AND feature IS NULL
    AND period_end > since
ORDER BY ALL
"""

# A cell is a whole percentage of the feature's threshold, which packs a year of hours into little room.
_HEAT = f"""{_WITH_SHOWN}, cells AS (
    SELECT monitor, age, feature, rank, own.alert,
        TRY_CAST(100 * own.mmd2 / nullif(own.alert_threshold, 0) AS INTEGER) AS percent
    FROM shown JOIN feature_history own USING (check_id) WHERE segment IS NULL
    UNION ALL BY NAME
    SELECT monitor, age, feature, own.alert
    FROM shown JOIN feature_history own USING (check_id) WHERE segment IS NOT NULL AND own.alert
    UNION ALL BY NAME
    SELECT monitor, age, feature, true AS alert
    FROM shown JOIN causes USING (check_id) WHERE feature IS NOT NULL AND NOT muted
)
SELECT monitor, feature, count(*) OVER (PARTITION BY monitor) AS total,
    coalesce(list(age) FILTER (WHERE percent IS NOT NULL), []) AS ages,
    coalesce(list(percent) FILTER (WHERE percent IS NOT NULL), []) AS percents,
    coalesce(list(DISTINCT age) FILTER (WHERE alert), []) AS alerts,
    row_number() OVER (
        PARTITION BY monitor
        ORDER BY bool_or(alert AND age = 1) DESC, count(*) FILTER (WHERE alert) DESC, avg(rank), feature
    ) AS place
FROM cells GROUP BY monitor, feature QUALIFY place <= {MOST_HEAT_FEATURES} ORDER BY place
"""

# All rows, and the segments in which the model dropped most often.
_PERFORMANCE = f"""{_WITH_SHOWN}, series AS (
    SELECT monitor, segment, metric, list({{
        age: age - 1, estimated: estimated, lower: lower, upper: upper, realised: realised, usual: usual,
        n_labelled: n_labelled, n_scored: n_scored, dropped: dropped, trusted: trusted
    }} ORDER BY age DESC) AS points,
        sum(count(*) FILTER (WHERE dropped)) OVER (PARTITION BY monitor, segment) AS n_drops
    FROM shown JOIN performance_history USING (check_id) GROUP BY monitor, segment, metric
)
SELECT monitor, segment, metric, points FROM series WHERE segment IS NULL OR n_drops > 0
QUALIFY dense_rank() OVER (PARTITION BY monitor ORDER BY segment IS NOT NULL, n_drops DESC, segment)
    <= 1 + {MOST_PERFORMANCE_SEGMENTS}
ORDER BY segment NULLS FIRST, metric
"""


def read_timelines(
    connection: DuckDBPyConnection, calendars: dict[str, Calendar], most_windows: dict[str, int]
) -> dict[str, Record]:
    """Each monitor's latest windows, oldest first, and what is drawn along them."""
    wanted = [
        {"monitor": name, "window_size": calendar.size, "most": most_windows[name]}
        for name, calendar in calendars.items()
    ]
    windows, aggregates, heat, performance = (
        grouped(fetch(connection, sql, wanted=wanted), "monitor")
        for sql in (_WINDOWS, _AGGREGATES, _HEAT, _PERFORMANCE)
    )
    incidents, decisions = latest_incidents(connection, MOST_INCIDENTS), all_decisions(connection)
    return {
        name: {
            "windows": _on_the_axis(windows[name], calendar),
            "aggregates": aggregates[name],
            "incidents": [_incident(incident, calendar) for incident in incidents[name]],
            "decisions": decisions[name][:MOST_DECISIONS],
            "heat": [_heat_row(row, len(windows[name])) for row in heat[name]],
            "performance": performance[name],
        }
        for name, calendar in calendars.items()
    }


def keep_latest(timeline: Record, n_windows: int) -> None:
    """Drops all but the latest windows. What is drawn along them is counted from the latest, and so holds."""
    timeline["windows"] = timeline["windows"][-n_windows:]
    timeline["incidents"] = timeline["incidents"][:n_windows]
    for row in timeline["heat"]:
        row["percents"] = row["percents"][:n_windows]
        row["alerts"] = [age for age in row["alerts"] if age < n_windows]
    for series in timeline["performance"]:
        series["points"] = [point for point in series["points"] if point["age"] < n_windows]


def _on_the_axis(windows: list[Record], calendar: Calendar) -> list[Record]:
    """Gives each window its span on the monitor's wall clock."""
    previous_end = previous_to = None
    for window in windows:
        start, end = from_micros(window.pop("start")), from_micros(window.pop("end"))
        window["after_gap"] = previous_end is not None and start > previous_end
        # When clocks go back, two windows share an hour of the axis and get half of it each.
        wall_start = _wall_clock_ms(start, calendar)
        window["from"] = wall_start if previous_to is None else max(wall_start, previous_to)
        window["to"] = max(_wall_clock_ms(end, calendar), window["from"] + _HALF_HOUR_MS)
        previous_end, previous_to = end, window["to"]
    return windows


def _incident(incident: Record, calendar: Calendar) -> Record:
    start, end = incident.pop("started_at"), incident.pop("ended_at")
    return incident | {"from": _wall_clock_ms(start, calendar), "to": _wall_clock_ms(end, calendar)}


def _heat_row(row: Record, n_windows: int) -> Record:
    cells = dict(zip(row["ages"], row["percents"], strict=True))
    return {
        "feature": row["feature"],
        "total": row["total"],
        "percents": [cells.get(age) for age in range(1, n_windows + 1)],
        "alerts": sorted(age - 1 for age in row["alerts"]),
    }


def _wall_clock_ms(instant: datetime, calendar: Calendar) -> int:
    return round(calendar.local(instant).replace(tzinfo=UTC).timestamp() * 1000)
