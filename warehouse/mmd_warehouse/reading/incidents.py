"""What a run needs to know of incidents that are open, or have changed since the last run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import starmap
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from mmd_core.measures.model import MODEL_REASONS

# A run that adds more windows than this is a backfill, whose earlier incidents are history.
LONGEST_CATCH_UP = 7

# Far cheaper than the view, and on most nights it finds nothing.
_ANY_UNSETTLED = """
SELECT monitor FROM checks ANTI JOIN incident_checks USING (check_id) WHERE alert
UNION
SELECT monitor FROM incident_checks JOIN check_history USING (check_id) GROUP BY monitor, incident_id
HAVING (incident_id, last(check_id ORDER BY window_start, revision))
    NOT IN (SELECT (incident_id, last_check_id) FROM incident_ends)
"""
_INCIDENTS = """
SELECT incident_id, monitor, track, started_at, first_date, first_label, ongoing, acknowledged,
    incident_ends.outcome IS NOT NULL AS end_recorded
FROM incidents LEFT JOIN incident_ends USING (incident_id, last_check_id)
WHERE list_contains(?, monitor) ORDER BY started_at
"""
_MEMBERS = """
SELECT incident_id, check_id, heard, following_check_id
FROM incident_windows FULL JOIN incident_checks USING (incident_id, check_id)
JOIN (SELECT check_id, monitor AS name, window_start AS start, revision FROM check_history) USING (check_id)
WHERE list_contains(?, name) ORDER BY start, revision
"""
# A check is news if no earlier run had checked a later window that has ended.
_CHECKS = """
WITH history AS (
    SELECT *, min(recorded_at) OVER (PARTITION BY monitor, run_id) AS run_at,
        revision = min(revision) FILTER (WHERE window_closed) OVER (PARTITION BY monitor, window_label)
            AS is_first
    FROM check_history WHERE list_contains($monitors, monitor)
), placed AS (
    SELECT *,
        min(run_at) FILTER (WHERE window_closed) OVER (
            PARTITION BY monitor ORDER BY epoch_us(window_start)
            RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING
        ) AS overtaken_at,
        run_at = min(run_at) OVER (PARTITION BY monitor)
            OR count(*) FILTER (WHERE is_first) OVER (PARTITION BY monitor, run_id) > $longest AS in_backfill
    FROM history
)
SELECT
    check_id, window_label, window_date, window_end, message, cause, settings_id, method_version,
    current_fingerprint, reference_fingerprint, coalesce(started_at, recorded_at),
    overtaken_at IS NULL OR (coalesce(is_first, false) AND overtaken_at >= run_at), in_backfill
FROM placed LEFT JOIN run_starts USING (run_id) WHERE check_id IN (SELECT unnest($checks))
"""
_CAUSES = """
SELECT check_id, reason, feature, segment, sentence, severity, muted FROM causes
WHERE check_id IN (SELECT unnest($checks)) ORDER BY feature, segment NULLS FIRST, reason, sentence
"""


class RecordedCause(NamedTuple):
    reason: str
    feature: str | None
    segment: str | None
    sentence: str
    severity: str = "fault"


@dataclass(frozen=True)
class RecordedCheck:
    """One check of an incident. `heard` is None until a run has tied it to the incident."""

    check_id: str
    label: str
    day: date
    window_end: datetime
    message: str
    revised_for: str
    settings_id: str
    method_version: int
    current_fingerprint: str | None
    reference_fingerprint: str | None
    # A check knows the decisions from before its run began.
    run_started_at: datetime
    is_news: bool
    in_backfill: bool
    causes: tuple[RecordedCause, ...]
    muted: tuple[RecordedCause, ...]
    heard: bool | None = None


@dataclass(frozen=True)
class Incident:
    """`checks` are its alerting revisions in the order of their windows. `ended_by` is the quiet one."""

    incident_id: str
    monitor: str
    track: str
    started_at: datetime
    first_date: date
    first_label: str
    ongoing: bool
    acknowledged: bool
    end_recorded: bool
    checks: tuple[RecordedCheck, ...] = ()
    ended_by: RecordedCheck | None = None


def unsettled_incidents(connection: DuckDBPyConnection, monitors: Sequence[str]) -> list[Incident]:
    """Oldest first."""
    if not (
        monitors := [name for (name,) in connection.execute(_ANY_UNSETTLED).fetchall() if name in monitors]
    ):
        return []
    members, following = defaultdict(list), {}
    for incident_id, check_id, heard, following_id in connection.execute(_MEMBERS, [monitors]).fetchall():
        members[incident_id].append((check_id, heard))
        following[incident_id] = following_id
    incidents = [
        own
        for own in starmap(Incident, connection.execute(_INCIDENTS, [monitors]).fetchall())
        if own.ongoing or not own.end_recorded or any(heard is None for _, heard in members[own.incident_id])
    ]
    wanted = [check_id for own in incidents for check_id, _ in members[own.incident_id]]
    wanted += filter(None, (following[own.incident_id] for own in incidents))
    checks = _read_checks(connection, list({own.monitor for own in incidents}), wanted)
    return [
        replace(
            own,
            checks=tuple(_seen_from(own, checks[name], heard) for name, heard in members[own.incident_id]),
            ended_by=checks.get(following[own.incident_id]),
        )
        for own in incidents
    ]


def _read_checks(
    connection: DuckDBPyConnection, monitors: list[str], ids: list[str]
) -> dict[str, RecordedCheck]:
    causes: dict[tuple[str, bool], list[RecordedCause]] = defaultdict(list)
    for check_id, *cause, muted in connection.execute(_CAUSES, {"checks": ids}).fetchall():
        causes[check_id, muted].append(RecordedCause(*cause))
    rows = connection.execute(_CHECKS, {"monitors": monitors, "checks": ids, "longest": LONGEST_CATCH_UP})
    fields: list[Any] = [
        (*row, tuple(causes[row[0], False]), tuple(causes[row[0], True])) for row in rows.fetchall()
    ]
    return {own[0]: RecordedCheck(*own) for own in fields}


def _seen_from(incident: Incident, check: RecordedCheck, heard: bool | None) -> RecordedCheck:
    """What labels show is news although its window is old: it could not be known sooner."""
    if incident.track == "labels":
        causes = tuple(own for own in check.causes if own.reason in MODEL_REASONS)
        is_news = check.is_news or incident.ongoing or check.revised_for != "first_check"
        check = replace(check, causes=causes, is_news=is_news)
    return replace(check, heard=heard)
