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
SELECT kind NOT IN ('recovered', 'closed'), told.incident_id, window_end
FROM notifications AS told JOIN check_history USING (check_id, monitor)
WHERE monitor = ? ORDER BY sequence DESC LIMIT 1
"""
_ANSWERS = (
    "SELECT kind, feature, decided_at FROM decision_history WHERE monitor = ? AND kind IN ('mute', 'accept')"
)
_CHANGES_OF_RUNS = """
WITH latest AS (
    SELECT monitor, arg_max(run_id, started_at) AS run_id, max(started_at) AS started_at
    FROM (SELECT run_id, started_at, unnest(monitors) AS monitor FROM run_starts) GROUP BY monitor
), told AS (
    SELECT monitor, arg_max(kind, sequence) = 'blocked' AS blocked, arg_max(incident_start, sequence) AS since
    FROM notifications WHERE kind IN ('blocked', 'unblocked') GROUP BY monitor
)
SELECT monitor, CASE WHEN blocked THEN since ELSE started_at END, run_id, error
FROM latest LEFT JOIN run_errors USING (monitor, run_id) LEFT JOIN told USING (monitor)
WHERE (error IS NOT NULL) <> coalesce(blocked, false)
"""


class _LastTold(NamedTuple):
    is_open: bool
    incident_id: str | None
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
    last = next((_LastTold(*row) for row in connection.execute(_LAST_TOLD, [name]).fetchall()), None)
    known = _told_as_open(incidents, last)
    starting = [own for own in incidents if own is not known and any(map(_is_worth_telling, own.checks))]
    history = [
        own for own in starting[:-1] if all(check.in_backfill for check in own.checks if check.heard is None)
    ]
    passed_over = {own.incident_id for own in history}
    note = f"Earlier incidents found by this run: {len(history)}. See the incidents view." if history else ""

    for incident in sorted(incidents, key=lambda own: own is not known):
        told, is_open, before = (
            Told(incident, wording.monitor.window, answers),
            incident is known,
            len(news.messages),
        )
        tied = {check.label for check in incident.checks if check.heard is not None}
        for check in [own for own in incident.checks if own.heard is None]:
            if _is_worth_telling(check) and incident.incident_id not in passed_over:
                if not is_open:
                    remark = note if incident is starting[-1] else ""
                    news.messages.append(wording.alert("started", incident, check, check.causes, remark))
                elif causes := told.new_in(check):
                    news.messages.append(wording.alert("new_cause", incident, check, causes, ""))
                is_open = True
            if heard := check.is_news or _is_upgrade(check):
                told.add(check)
            news.incident_checks.append(
                {"incident_id": incident.incident_id, "check_id": check.check_id, "heard": heard}
            )
            news.pressing |= check.label not in tied
        news.pressing |= incident.ongoing
        newest = incident.checks[-1]
        if not incident.ongoing:
            _end(incident, outcome_of(incident, answers), is_open, wording, news)
        elif last and is_open and len(news.messages) == before and _reminder_is_due(incident, last, wording):
            news.messages.append(wording.alert("reminder", incident, newest, newest.causes, ""))
    return news


def _end(incident: Incident, outcome: str, is_open: bool, wording: Wording, news: News) -> None:
    if incident.end_recorded:
        return
    news.incident_ends.append(
        {
            "incident_id": incident.incident_id,
            "last_check_id": incident.checks[-1].check_id,
            "quiet_check_id": incident.ended_by and incident.ended_by.check_id,
            "outcome": outcome,
        }
    )
    if is_open:
        news.messages.append(wording.end(incident, outcome))


def _told_as_open(incidents: Sequence[Incident], last: _LastTold | None) -> Incident | None:
    """A message from before incidents had ids is about the incident that holds its window."""
    if not (last and last.is_open):
        return None
    for incident in incidents:
        tied = [check for check in incident.checks if check.heard is not None]
        reaches = incident.started_at < last.window_end and any(
            own.window_end >= last.window_end for own in tied
        )
        if last.incident_id == incident.incident_id or (last.incident_id is None and reaches):
            return incident
    return None


def _is_upgrade(check: RecordedCheck) -> bool:
    return METHOD_CHANGED in check.revised_for


def _is_worth_telling(check: RecordedCheck) -> bool:
    return check.heard is None and check.is_news and not _is_upgrade(check) and check.revised_for != "forced"


def _reminder_is_due(incident: Incident, last: _LastTold, wording: Wording) -> bool:
    """Measured between windows and not by the clock, so that it does not depend on how often runs come."""
    newest, every = incident.checks[-1], wording.monitor.alert.remind
    return bool(
        every
        and not incident.acknowledged
        and _is_worth_telling(newest)
        and newest.window_end - last.window_end >= every
    )
