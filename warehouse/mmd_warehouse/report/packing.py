"""Fitting the monitors' data into the file."""

import base64
import gzip
import json
import math
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

from duckdb import DuckDBPyConnection

from mmd_core.sources.time.windows import Calendar
from mmd_warehouse.reading.records import Record, fetch
from mmd_warehouse.reading.status import MonitorStatus
from mmd_warehouse.report.details import choose_checks, read_details
from mmd_warehouse.report.timeline import keep_latest, read_timelines

MOST_WINDOWS = 9000  # A year of hours.
MOST_DETAILS = 400
# Rough packed sizes. They only choose the first try: the result is measured.
_BYTES_PER_WINDOW = 120
_BYTES_PER_DETAIL = 3000
# A monitor that needs attention gets this many times the room of a quiet one.
_URGENT_WEIGHT = 3
_LONGEST_TEXT = 2000
_DIGITS = 5
# Values of the data, which may differ only in their last digits.
_IN_FULL = ("median_reference", "median_current")

_COUNTS = "SELECT monitor, window_size, count(*) AS n FROM checks GROUP BY ALL"


def pack_monitors(
    connection: DuckDBPyConnection, statuses: Sequence[MonitorStatus], most_bytes: int
) -> dict[str, str]:
    """For each monitor that has a check, gzipped JSON in base64. Together they stay within `most_bytes`."""
    calendars = {
        own.monitor: Calendar(own.latest["window_size"], own.latest["timezone"])
        for own in statuses
        if own.latest
    }
    if not calendars:
        return {}
    in_use, others = dict.fromkeys(calendars, 0), dict.fromkeys(calendars, 0)
    for name, size, count in connection.execute(_COUNTS).fetchall():
        if name in calendars:
            (in_use if size == calendars[name].size else others)[name] += count
    urgent = {own.monitor for own in statuses if own.state.needs_attention}
    room = _share_out(most_bytes, in_use, urgent)
    most_windows = {name: min(MOST_WINDOWS, own // 2 // _BYTES_PER_WINDOW + 1) for name, own in room.items()}
    timelines = read_timelines(connection, calendars, most_windows)
    most_details = {
        name: min(
            MOST_DETAILS, (own - len(timelines[name]["windows"]) * _BYTES_PER_WINDOW) // _BYTES_PER_DETAIL
        )
        for name, own in room.items()
    }
    chosen = choose_checks(
        connection, {name: own["windows"] for name, own in timelines.items()}, most_details
    )
    details = read_details(connection, [check for checks in chosen.values() for check in checks])
    settings = _read_settings(connection, {detail["settings_id"] for detail in details.values()})
    packed = {}
    for name, calendar in calendars.items():
        content = timelines[name] | {
            "name": name,
            "size": calendar.size,
            "timezone": calendar.timezone,
            "n_windows": in_use[name],
            "n_other_size": others[name],
            "details": {check: details[check] for check in chosen[name]},
            "settings": {
                (own := details[check]["settings_id"]): settings.get(own, {}) for check in chosen[name]
            },
        }
        packed[name] = _pack(_compact(content), room[name])
    return packed


def _share_out(most_bytes: int, n_windows: dict[str, int], urgent: set[str]) -> dict[str, int]:
    """Each monitor's room. What the short histories cannot use goes to the long ones."""
    weights = {name: _URGENT_WEIGHT if name in urgent else 1 for name in n_windows}
    room = {}
    for name in sorted(n_windows, key=lambda name: n_windows[name] / weights[name]):
        share = most_bytes * weights[name] // sum(weights.values())
        # Several times the rough size, for revisions and for details that are larger than most.
        room[name] = min(share, 10 * _BYTES_PER_DETAIL * n_windows[name])
        most_bytes -= room[name]
        del weights[name]
    return room


def _read_settings(connection: DuckDBPyConnection, wanted: set[str]) -> dict[str, dict[str, str]]:
    """As text per key, so that no setting is rounded and a long one is cut alone."""
    sql = "SELECT settings_id, settings FROM settings WHERE settings_id IN (SELECT unnest($wanted))"
    return {
        row["settings_id"]: {
            key: json.dumps(value, ensure_ascii=False) for key, value in json.loads(row["settings"]).items()
        }
        for row in fetch(connection, sql, wanted=list(wanted))
    }


def _pack(content: Record, most_bytes: int) -> str:
    """Drops the least wanted details, and then the oldest windows, until the rest fits."""
    while True:
        text = json.dumps(content, separators=(",", ":"), allow_nan=False)
        packed = base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
        details, windows = content["details"], content["windows"]
        if len(packed) <= most_bytes or len(windows) == len(details) == 1:
            return packed
        shrink = 0.9 * most_bytes / len(packed)
        if len(details) > 1:
            content["details"] = dict(list(details.items())[: max(1, int(len(details) * shrink))])
        else:
            keep_latest(content, max(1, int(len(windows) * shrink)))


def _compact(value: Any) -> Any:
    """`value` as JSON can hold it: floats rounded, long text cut, instants in UTC."""
    match value:
        case float():
            return float(f"{value:.{_DIGITS}g}") if math.isfinite(value) else None
        case str():
            return value if len(value) <= _LONGEST_TEXT else value[:_LONGEST_TEXT] + "…"
        case datetime():
            return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
        case date():
            return value.isoformat()
        case dict():
            return {key: item if key in _IN_FULL else _compact(item) for key, item in value.items()}
        case list():
            return [_compact(item) for item in value]
    return value
