"""Recording what is to be told, then telling it until each target has accepted it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from duckdb import DuckDBPyConnection

from mmd_core.config.monitors import Monitor
from mmd_flows.notifying.announcements import Announcement, due_announcements
from mmd_flows.notifying.delivery import deliver
from mmd_flows.serving.events import NOTIFICATION_EVENTS, monitor_resource
from mmd_warehouse.store import Warehouse

Emit = Callable[[str, dict[str, str], dict[str, Any]], None]

# After this many failures a message no longer holds up later ones: the service may refuse it alone.
ATTEMPTS_IN_ORDER = 5

_UNDELIVERED = """
WITH addressed AS (
    SELECT notification_id, sequence, kind, title, body, unnest(targets) AS target
    FROM notifications WHERE monitor = ?
), tried AS (
    SELECT notification_id, target, count(*) AS attempts, bool_or(delivered) AS delivered
    FROM deliveries GROUP BY ALL
)
SELECT notification_id, target, kind, title, body, coalesce(attempts, 0)
FROM addressed LEFT JOIN tried USING (notification_id, target)
QUALIFY sequence > coalesce(max(sequence) FILTER (WHERE delivered) OVER (PARTITION BY target), 0)
ORDER BY sequence
"""


@dataclass(frozen=True)
class _Letter:
    notification_id: str
    target: str
    kind: str
    title: str
    body: str
    attempts: int = 0


def announce(warehouse: Warehouse, monitors: Sequence[Monitor], emit: Emit | None = None) -> list[str]:
    """Tell what is new and retry what is undelivered. The caller holds the monitors' locks.

    Returns warnings: a problem with a delivery is recorded and never raised.
    """
    with warehouse.snapshot() as connection:
        outboxes = [(monitor, *_outbox(connection, monitor)) for monitor in monitors]
    warnings = []
    for monitor, news, letters in outboxes:
        if news:
            warehouse.commit({"notifications": [row for _, row in news]})
        for announcement, row in news:
            if emit is None:
                break
            event = NOTIFICATION_EVENTS[announcement.kind]
            try:
                emit(event, monitor_resource(monitor.name), _payload(announcement, row))
            except Exception as error:  # The messages must go out whatever has become of Prefect.
                warnings.append(f"{monitor.name}: the event {event} was not sent ({type(error).__name__}).")
        for target in monitor.alert.notify:
            warnings += _send_in_order(warehouse, [letter for letter in letters if letter.target == target])
    return warnings


def _outbox(
    connection: DuckDBPyConnection, monitor: Monitor
) -> tuple[list[tuple[Announcement, dict[str, Any]]], list[_Letter]]:
    """The new announcements with their rows, and every letter to send, oldest first."""
    targets = list(monitor.alert.notify)
    undelivered = connection.execute(_UNDELIVERED, [monitor.name]).fetchall() if targets else []
    letters = [_Letter(*row) for row in undelivered]
    counting = "SELECT coalesce(max(sequence), 0) FROM notifications WHERE monitor = ?"
    [(told,)] = connection.execute(counting, [monitor.name]).fetchall()
    news = []
    for sequence, new in enumerate(due_announcements(connection, monitor.name), told + 1):
        notification_id = uuid4().hex[:20]
        row = {
            "notification_id": notification_id,
            "monitor": monitor.name,
            "kind": new.kind,
            "incident_start": new.incident_start,
            "check_id": new.check_id,
            "title": new.title,
            "body": new.body,
            "targets": targets,
            "sequence": sequence,
            "recorded_at": datetime.now(UTC),
        }
        news.append((new, row))
        letters += [_Letter(notification_id, target, new.kind, new.title, new.body) for target in targets]
    return news, letters


def _payload(announcement: Announcement, row: dict[str, Any]) -> dict[str, Any]:
    return {
        "notification_id": row["notification_id"],
        "monitor": row["monitor"],
        "incident_start": announcement.incident_start.isoformat(),
        "check_id": announcement.check_id or None,
        "date": announcement.window_date and announcement.window_date.isoformat(),
        "reasons": list(announcement.reasons),
        "title": announcement.title,
        "message": announcement.body,
    }


def _send_in_order(warehouse: Warehouse, letters: Sequence[_Letter]) -> list[str]:
    """Send one target its letters, so that a recovery does not come before its start."""
    warnings = []
    for letter in letters:
        good_news = letter.kind in ("recovered", "unblocked")
        error = deliver(letter.target, letter.title, letter.body, good_news=good_news)
        attempt = {
            "notification_id": letter.notification_id,
            "target": letter.target,
            "attempted_at": datetime.now(UTC),
            "delivered": error is None,
            "error": error,
        }
        warehouse.commit({"deliveries": [attempt]})
        if error:
            warnings.append(
                f'"{letter.title}" was not delivered to {letter.target}: {error}. The next run tries again.'
            )
            if letter.attempts < ATTEMPTS_IN_ORDER:
                break
    return warnings
