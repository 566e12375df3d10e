"""What a run needs to know of incidents that are open, or have changed since the last run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

from duckdb import DuckDBPyConnection

# A run that adds more windows than this is a backfill, whose earlier incidents are history.
LONGEST_CATCH_UP = 7

_UNSETTLED = """
SELECT incident_id, monitor, started_at, first_date, first_label, ongoing, acknowledged, last_check_id
FROM incidents
WHERE list_contains($monitors, monitor) AND (
    ongoing OR last_check_id NOT IN (SELECT last_check_id FROM incident_ends) OR incident_id IN (
        SELECT incident_id FROM incident_windows WHERE check_id NOT IN (SELECT check_id FROM incident_checks)
    )
)
ORDER BY started_at
"""
_MEMBERS = """
SELECT incident_id, window_label, monitor, check_id, following_check_id FROM incident_windows
WHERE list_contains(?, incident_id) ORDER BY window_start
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
    monitor, check_id, window_label, window_date, window_end, message, cause, settings_id, method_version,
    current_fingerprint, reference_fingerprint, recorded_at,
    overtaken_at IS NULL OR (coalesce(is_first, false) AND overtaken_at >= run_at), in_backfill, heard
FROM placed LEFT JOIN incident_checks USING (check_id)
WHERE heard IS NOT NULL OR check_id IN (SELECT unnest($wanted))
ORDER BY window_start, revision
"""
_CAUSES = """
SELECT * FROM (
    SELECT *, false AS muted FROM alert_causes
    UNION ALL SELECT check_id, reason, feature, segment, sentence, muted FROM causes WHERE muted
)
WHERE check_id IN (SELECT unnest($checks)) ORDER BY feature, segment NULLS FIRST, reason, sentence
"""


class RecordedCause(NamedTuple):
    reason: str
    feature: str | None
    segment: str | None
    sentence: str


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
    recorded_at: datetime
    is_news: bool
    in_backfill: bool
    heard: bool | None
    causes: tuple[RecordedCause, ...]
    muted: tuple[RecordedCause, ...]


@dataclass(frozen=True)
class Incident:
    """`checks` are its alerting revisions in the order of their windows. `ended_by` is the quiet one."""

    incident_id: str
    monitor: str
    started_at: datetime
    first_date: date
    first_label: str
    ongoing: bool
    acknowledged: bool
    checks: tuple[RecordedCheck, ...]
    ended_by: RecordedCheck | None
    end_recorded: bool


def unsettled_incidents(connection: DuckDBPyConnection, monitors: Sequence[str]) -> list[Incident]:
    """Oldest first."""
    rows = connection.execute(_UNSETTLED, {"monitors": monitors}).fetchall()
    if not rows:
        return []
    members = connection.execute(_MEMBERS, [[row[0] for row in rows]]).fetchall()
    incident_of = {(monitor, label): incident_id for incident_id, label, monitor, *_ in members}
    following = {incident_id: check_id for incident_id, *_, check_id in members}
    standing = {member[3] for member in members}
    wanted = standing | set(filter(None, following.values()))
    parameters = {
        "monitors": list({row[1] for row in rows}),
        "wanted": list(wanted),
        "longest": LONGEST_CATCH_UP,
    }
    checks = [
        check
        for check in connection.execute(_CHECKS, parameters).fetchall()
        if check[1] in wanted or (check[0], check[2]) in incident_of
    ]
    causes: dict[tuple[str, bool], list[RecordedCause]] = defaultdict(list)
    for check_id, *cause, muted in connection.execute(
        _CAUSES, {"checks": [own[1] for own in checks]}
    ).fetchall():
        causes[check_id, muted].append(RecordedCause(*cause))

    verdicts, alerting = {}, defaultdict(list)
    for monitor, *fields in checks:
        fields += [tuple(causes[fields[0], False]), tuple(causes[fields[0], True])]
        verdict = verdicts[fields[0]] = RecordedCheck(*fields)
        if verdict.heard is not None or verdict.check_id in standing:
            alerting[incident_of.get((monitor, verdict.label))].append(verdict)
    ended = {
        check_id for (check_id,) in connection.execute("SELECT last_check_id FROM incident_ends").fetchall()
    }
    for row in (found := [list(row) for row in rows]):
        row[-1:] = tuple(alerting[row[0]]), verdicts.get(following[row[0]]), row[-1] in ended
    return [Incident(*row) for row in found]
