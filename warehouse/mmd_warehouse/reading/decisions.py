"""The mutes and accepts that stand for a monitor."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

from duckdb import DuckDBPyConnection

from mmd_core.checks.decisions import Decision

_DECISIONS = """
SELECT kind, feature, since, until FROM decision_history
WHERE monitor = ? AND kind <> 'acknowledge' ORDER BY decided_at, feature
"""
_DAY = timedelta(days=1)


def decisions_in_force(connection: DuckDBPyConnection, monitor_name: str) -> tuple[Decision, ...]:
    """In the order in which they were made, with the days that were unmuted taken out.

    A mute expires by the windows' dates and not by the clock, so a rerun of a muted day stays muted.
    """
    standing: list[Decision] = []
    for kind, feature, since, until in connection.execute(_DECISIONS, [monitor_name]).fetchall():
        if kind == "unmute":
            standing = [left for own in standing for left in _unmuted(own, feature, since, until)]
        else:
            standing.append(Decision(kind, feature, since, until))
    return tuple(standing)


def _unmuted(decision: Decision, feature: str | None, since: date, until: date) -> Iterator[Decision]:
    if decision.until is None or feature not in (None, decision.feature):
        yield decision
        return
    if decision.since < since:
        yield replace(decision, until=min(decision.until, since - _DAY))
    if until < decision.until:
        yield replace(decision, since=max(decision.since, until + _DAY))
