"""`mmd-monitor status`: each monitor's latest result and open problems."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from mmd_flows.cli.terminal import ConfigPath, JsonOption, print_table, say

if TYPE_CHECKING:
    from mmd_warehouse.reading.status import MonitorStatus

_LISTED = 5


def status(config: ConfigPath, as_json: JsonOption = False) -> None:
    """Show each monitor's latest result, and what is overdue, failed or undelivered.

    Example: mmd-monitor status monitor.toml
    """
    from mmd_core.config.file import load_config
    from mmd_warehouse.reading.status import read_status
    from mmd_warehouse.store import Warehouse

    settings = load_config(config)
    statuses = read_status(Warehouse(settings.warehouse), settings.monitors, datetime.now(UTC))
    if as_json:
        say(json.dumps([asdict(each) for each in statuses], indent=2, default=lambda day: day.isoformat()))
        return
    numbers = ["mmd2", "p-value", "overdue", "failed"]
    print_table(["monitor", "window", "status", "alert", *numbers], map(_summary, statuses), right=numbers)
    for each in statuses:
        if notes := list(_notes(each)):
            say(f"\n{each.monitor}")
            for note in notes:
                say(f"  {note}")


def _summary(state: "MonitorStatus") -> list[object]:
    latest = state.latest or {}
    return [
        state.monitor,
        latest.get("window_label"),
        latest.get("status", "not checked yet"),
        ("yes" if latest["alert"] else "no") if latest else None,
        None if latest.get("mmd2") is None else f"{latest['mmd2']:.4g}",
        None if latest.get("p_value") is None else f"{latest['p_value']:.3g}",
        len(state.overdue_windows),
        len(state.failed_windows),
    ]


def _notes(state: "MonitorStatus") -> Iterator[str]:
    if state.latest is None and not state.run_errors:
        yield "Nothing is recorded yet. Run `mmd-monitor run` first."
    if incident := state.incident:
        yield f"Incident since {incident['first_date']}, still going: {incident['message']}"
    if late := state.overdue_windows:
        span = ", ".join(late) if len(late) <= _LISTED else f"{len(late):,} windows, {late[0]} to {late[-1]}"
        yield f"Overdue: {span}. `mmd-monitor run` catches up with the data; --from and --through fill a gap."
    for failure in state.failed_windows[-_LISTED:]:
        standing = " (its earlier result stands)" if failure["has_result"] else ""
        yield f"Failed: {failure['window_label']}{standing}: {failure['message']}"
    for error in state.run_errors[:_LISTED]:
        yield f"Could not run at {error['recorded_at']:%Y-%m-%d %H:%M} UTC: {error['error']}"
    for unsent in state.undelivered[-_LISTED:]:
        yield f"Undelivered to {unsent['target']}: {unsent['title']} ({unsent['error'] or 'not tried yet'})"
    if max(map(len, (state.failed_windows, state.run_errors, state.undelivered))) > _LISTED:
        yield f"Only the latest {_LISTED} of each kind are shown; --json lists them all."
