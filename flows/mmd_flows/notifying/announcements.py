"""What there is to tell about a monitor, worked out from the warehouse alone.

Nothing here depends on which run asks, so a run killed before it announced is made good by the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from mmd_core.checks.history import METHOD_CHANGED
from mmd_flows.notifying.incident_rules import Answer, Told, outcome_of
from mmd_flows.notifying.wording import Message, Wording
from mmd_warehouse.reading.incidents import Incident, RecordedCheck

_LAST_TOLD = """
SELECT incident_id, kind NOT IN ('recovered', 'closed'), window_end
FROM notifications JOIN check_history USING (check_id, monitor) WHERE monitor = ?
QUALIFY sequence = max(sequence) OVER (PARTITION BY incident_id)
"""
_ANSWERS = """
SELECT kind, feature, decided_at FROM decision_history WHERE monitor = ? AND kind IN ('mute', 'accept')
"""
_CHANGES_OF_RUNS = """
WITH latest AS (
    SELECT monitor, arg_max(run_id, started_at) AS run_id, max(started_at) AS started_at
    FROM (SELECT run_id, started_at, unnest(monitors) AS monitor FROM run_starts) GROUP BY monitor
), told AS (
    SELECT monitor, arg_max(kind, sequence) = 'blocked' AS blocked, arg_max(incident_start, sequence) AS since
    FROM notifications WHERE kind IN ('blocked', 'unblocked') GROUP BY monitor
), errors AS (
    SELECT monitor, run_id, min(error) AS error FROM run_errors GROUP BY ALL
)
SELECT monitor, CASE WHEN blocked THEN since ELSE started_at END, run_id, error
FROM latest LEFT JOIN errors USING (monitor, run_id) LEFT JOIN told USING (monitor)
WHERE (error IS NOT NULL) <> coalesce(blocked, false)
"""


class _LastTold(NamedTuple):
    is_open: bool
    window_end: datetime


@dataclass
class News:
    """The messages, oldest first, and the rows that keep them from being due again."""

    messages: list[Message] = field(default_factory=list)
    incident_checks: list[dict[str, Any]] = field(default_factory=list)
    incident_ends: list[dict[str, Any]] = field(default_factory=list)
    # Whether an incident is open, or a window has begun to alert.
    pressing: bool = False


def changes_of_runs(connection: DuckDBPyConnection, wordings: dict[str, Wording]) -> dict[str, Message]:
    """For each monitor that runs can no longer start on, or can again."""
    return {
        name: wordings[name].unblocked(since, run)
        if error is None
        else wordings[name].blocked(since, run, error)
        for name, since, run, error in connection.execute(_CHANGES_OF_RUNS).fetchall()
        if name in wordings
    }


def news_of(connection: DuckDBPyConnection, wording: Wording, incidents: Sequence[Incident]) -> News:
    """`incidents` are the monitor's unsettled ones, oldest first."""
    name, news = wording.monitor.name, News()
    answers = [Answer(*row) for row in connection.execute(_ANSWERS, [name]).fetchall()]
    told = {row[0]: _LastTold(*row[1:]) for row in connection.execute(_LAST_TOLD, [name]).fetchall()}
    known = {own.incident_id: last for own in incidents if (last := _told_as_open(own, told))}
    starting = [own for own in incidents if own.incident_id not in known and _fresh_news(own)]
    history = {
        own.incident_id
        for own in starting[:-1]
        if not own.ongoing and all(check.in_backfill for check in _fresh_news(own))
    }
    for incident in sorted(incidents, key=lambda own: own.incident_id not in known):
        last, messages = known.get(incident.incident_id), []
        if incident.incident_id not in history:
            passed_over = len(history) if starting and incident is starting[-1] else 0
            messages += _alerts(incident, last, wording, answers, passed_over)
        if not incident.ongoing and not incident.end_recorded:
            outcome = outcome_of(incident, answers)
            news.incident_ends.append(_end_row(incident, outcome))
            messages += [wording.end(incident, outcome)] if last or messages else []
        news.messages += messages
        fresh = [check for check in incident.checks if check.heard is None]
        news.incident_checks += [_tie_row(incident, check) for check in fresh]
        tied = {check.label for check in incident.checks if check.heard is not None}
        news.pressing |= incident.ongoing or any(check.label not in tied for check in fresh)
    return news


def _alerts(
    incident: Incident, last: _LastTold | None, wording: Wording, answers: Sequence[Answer], passed_over: int
) -> list[Message]:
    """Its start unless `last` has told of it, then each new cause, or else perhaps a reminder."""
    told, messages = Told(incident, wording.monitor.window, answers), list[Message]()
    for check in incident.checks:
        # What a new release finds in old windows is no new fault.
        if check.heard or _is_upgrade(check):
            told.add(check)
    for check in (fresh := _fresh_news(incident)):
        if not last and not messages:
            messages.append(wording.alert("started", incident, check, check.causes, passed_over))
        elif causes := told.new_in(check):
            messages.append(wording.alert("new_cause", incident, check, causes))
        told.add(check)
    # Measured between windows and not by the clock, so that it does not depend on how often runs come.
    every, unanswered = wording.monitor.alert.remind, incident.ongoing and not incident.acknowledged
    if (
        every
        and unanswered
        and last
        and fresh
        and not messages
        and fresh[-1].window_end - last.window_end >= every
    ):
        return [wording.alert("reminder", incident, fresh[-1], fresh[-1].causes)]
    return messages


def _told_as_open(incident: Incident, told: dict[str | None, _LastTold]) -> _LastTold | None:
    last = told.get(incident.incident_id)
    # A message from before incidents had ids is about the incident that holds its window.
    if not last and (old := told.get(None)) and incident.track == "data":
        holds_it = any(own.heard and own.window_end == old.window_end for own in incident.checks)
        last = old if holds_it else None
    return last if last and last.is_open else None


def _fresh_news(incident: Incident) -> list[RecordedCheck]:
    return [
        check
        for check in incident.checks
        if check.heard is None and check.is_news and not _is_upgrade(check) and check.revised_for != "forced"
    ]


def _is_upgrade(check: RecordedCheck) -> bool:
    return METHOD_CHANGED in check.revised_for


def _tie_row(incident: Incident, check: RecordedCheck) -> dict[str, Any]:
    heard = check.is_news or _is_upgrade(check)
    return {
        "incident_id": incident.incident_id,
        "check_id": check.check_id,
        "track": incident.track,
        "heard": heard,
    }


def _end_row(incident: Incident, outcome: str) -> dict[str, Any]:
    return {
        "incident_id": incident.incident_id,
        "last_check_id": incident.checks[-1].check_id,
        "quiet_check_id": incident.ended_by and incident.ended_by.check_id,
        "outcome": outcome,
    }
