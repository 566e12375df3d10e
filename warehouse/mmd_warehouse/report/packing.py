"""Fitting one monitor's data into its share of the file."""

import base64
import gzip
import json

from duckdb import DuckDBPyConnection

from mmd_warehouse.report.details import choose_windows, read_details
from mmd_warehouse.report.records import Record, compact, fetch
from mmd_warehouse.report.timeline import read_aggregates, read_heat, read_incidents, read_windows

MOST_WINDOWS = 2400
MOST_DETAILS = 400
MOST_HEAT_FEATURES = 50
MOST_INCIDENTS = 50
# Rough packed sizes. They only choose the first try: the result is measured.
_BYTES_PER_WINDOW = 800
_BYTES_PER_DETAIL = 4000

_COUNTS = """
SELECT count(*) FILTER (WHERE window_size = $size) AS n_windows,
    count(*) FILTER (WHERE window_size <> $size) AS n_other_size
FROM checks WHERE monitor = $monitor
"""


def pack_monitor(connection: DuckDBPyConnection, state: Record, most_bytes: int) -> str:
    """Gzipped JSON in base64, with fewer windows if that is what it takes to stay within `most_bytes`."""
    n_windows = min(MOST_WINDOWS, most_bytes // _BYTES_PER_WINDOW + 1)
    n_details = min(MOST_DETAILS, most_bytes // _BYTES_PER_DETAIL + 1)
    while True:
        content = _read_monitor(connection, state, n_windows, n_details)
        text = json.dumps(compact(content), separators=(",", ":"), allow_nan=False)
        packed = base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
        if len(packed) <= most_bytes or n_windows == 1:
            return packed
        shrink = 0.9 * most_bytes / len(packed)
        n_windows = max(1, int(n_windows * shrink))
        n_details = int(len(content["details"]) * shrink)


def _read_monitor(connection: DuckDBPyConnection, state: Record, n_windows: int, n_details: int) -> Record:
    name, size = state["monitor"], state["window_size"]
    windows = read_windows(connection, name, size, n_windows)
    details = read_details(connection, name, choose_windows(windows, n_details))
    settings = fetch(
        connection,
        "SELECT settings_id, settings FROM settings WHERE settings_id IN (SELECT unnest($wanted))",
        wanted=[detail["settings_id"] for detail in details.values()],
    )
    return {
        "name": name,
        "size": size,
        "timezone": state["timezone"],
        **fetch(connection, _COUNTS, monitor=name, size=size)[0],
        "windows": windows,
        "aggregates": read_aggregates(connection, name, size, windows[0]),
        "incidents": read_incidents(connection, name, min(MOST_INCIDENTS, n_windows)),
        "heat": read_heat(connection, windows, MOST_HEAT_FEATURES),
        "details": details,
        # As text per key, so that no setting is rounded and a long one is cut alone.
        "settings": {
            row["settings_id"]: {
                key: json.dumps(value, ensure_ascii=False)
                for key, value in json.loads(row["settings"]).items()
            }
            for row in settings
        },
    }
