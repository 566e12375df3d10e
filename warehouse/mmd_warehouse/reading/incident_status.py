"""Incidents and decisions as `status` and the report show them."""

from duckdb import DuckDBPyConnection

from mmd_warehouse.reading.decisions import decisions_in_force
from mmd_warehouse.reading.records import Record, fetch, grouped

_INCIDENTS = """
WITH found AS (
    SELECT incident_id, min(recorded_at) AS found_at
    FROM incident_checks JOIN alert_causes USING (check_id) JOIN check_history USING (check_id)
    GROUP BY incident_id, coalesce(feature, reason)
), answered AS (
    SELECT incident_id, max(decided_at) >= max(found_at) AS acknowledged
    FROM decision_history JOIN found USING (incident_id) GROUP BY incident_id
)
SELECT monitor, incident_id, started_at, ended_at, first_date, last_date, first_label, last_label, n_windows,
    track, ongoing, outcome, alert_reasons, message, coalesce(answered.acknowledged, false) AS acknowledged,
    acknowledged_by, count(*) OVER (PARTITION BY monitor) AS total
FROM incidents LEFT JOIN answered USING (incident_id)
QUALIFY row_number() OVER (PARTITION BY monitor ORDER BY ongoing DESC, started_at DESC) <= $most
ORDER BY ongoing DESC, started_at DESC
"""
_DECISIONS = """
SELECT monitor, kind, feature, since, until, reason, incident_id, decided_by, decided_at
FROM decision_history ORDER BY decided_at DESC, feature
"""


def latest_incidents(connection: DuckDBPyConnection, most: int) -> dict[str, list[Record]]:
    """By monitor, newest first. An incident is no longer `acknowledged` once it has a new cause."""
    return grouped(fetch(connection, _INCIDENTS, most=most), "monitor")


def all_decisions(connection: DuckDBPyConnection) -> dict[str, list[Record]]:
    """By monitor, newest first. `in_force` holds the spans of days on which a mute or an accept stands."""
    decisions = grouped(fetch(connection, _DECISIONS), "monitor")
    for monitor, records in decisions.items():
        standing = decisions_in_force(connection, monitor)
        for record in records:
            record["in_force"] = [
                {"since": own.since, "until": own.until}
                for own in dict.fromkeys(standing)
                if (own.kind, own.feature) == (record["kind"], record["feature"])
                and (
                    record["since"] <= own.since and own.until <= record["until"]
                    if own.until
                    else record["since"] == own.since
                )
            ]
    return decisions
