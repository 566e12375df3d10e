"""A monitor's status in sentences, the same in the terminal and in the report."""

from collections.abc import Iterator, Sequence

from mmd_warehouse.reading.status import MonitorStatus

_LISTED = 5


def headline(statuses: Sequence[MonitorStatus]) -> str:
    active = [status for status in statuses if not status.retired]
    urgent = sum(status.state.needs_attention for status in active)
    monitors = "monitor" if len(active) == 1 else "monitors"
    return f"{urgent or 'None'} of {len(active)} {monitors} {'needs' if urgent < 2 else 'need'} attention"


def notes_on(status: MonitorStatus) -> Iterator[str]:
    if status.retired:
        yield "No longer in the config. Its history is kept."
        return
    if status.latest is None and not status.run_errors:
        yield "Nothing is recorded yet. Run `mmd-monitor run` first."
    for error in status.run_errors[:_LISTED]:
        yield f"Could not run at {error['recorded_at']:%Y-%m-%d %H:%M} UTC: {error['error']}"
    if incident := status.incident:
        since = f"Incident {incident['incident_id']} since {incident['first_date']}, still going"
        yield f"{since}: {incident['message']}"
    for failure in status.failed_windows[-_LISTED:]:
        standing = " (its earlier result stands)" if failure["has_result"] else ""
        yield f"Failed: {failure['window_label']}{standing}: {failure['message']}"
    if late := status.overdue_windows:
        span = ", ".join(late) if len(late) <= _LISTED else f"{len(late):,} windows, {late[0]} to {late[-1]}"
        yield f"Overdue: {span}. `mmd-monitor run` catches up with the data; `--from` fills a gap."
    for unsent in status.undelivered[-_LISTED:]:
        yield f"Undelivered to {unsent['target']}: {unsent['title']} ({unsent['error'] or 'not tried yet'})"
    if max(map(len, (status.failed_windows, status.run_errors, status.undelivered))) > _LISTED:
        yield f"Only the latest {_LISTED} of each kind are shown; `mmd-monitor status --json` lists them all."
