"""What a run needs to know of earlier ones."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from duckdb import DuckDBPyConnection

from mmd_core.checks.baseline import Baseline, load_baseline
from mmd_core.checks.due import Inputs, Recorded
from mmd_core.config.monitors import Monitor
from mmd_core.config.settings import settings_id
from mmd_core.sources.time.windows import Calendar, from_micros

_WINDOWS = """
SELECT
    window_label, epoch_us(window_start), max(revision) OVER own, epoch_us(min(recorded_at) OVER own),
    arg_max_null(CASE WHEN status = 'failed' THEN message END, revision) OVER own, status <> 'failed',
    current_fingerprint, reference_fingerprint, settings_id, method_version, window_closed
FROM check_history
WHERE monitor = ? AND window_size = ?
WINDOW own AS (PARTITION BY window_label)
QUALIFY row_number() OVER (PARTITION BY window_label ORDER BY status = 'failed', revision DESC) = 1
"""

_LATEST_ENCODING = """
SELECT definition FROM encodings WHERE encoding_id = (
    SELECT arg_max(encoding_id, recorded_at) FROM check_history WHERE monitor = ? AND settings_id = ?
)
"""

_RESULTS = """
SELECT window_label, window_date, check_id, status, alert, mmd2, p_value, n_reference, n_current,
    rows_current, message, warnings
FROM check_history
WHERE monitor = ? AND window_label IN (SELECT unnest(?))
QUALIFY row_number() OVER (PARTITION BY window_label ORDER BY status = 'failed', revision DESC) = 1
"""


@dataclass(frozen=True)
class WindowResult:
    """A window's result in brief. `recorded` is false where the run had nothing to add to it."""

    monitor: str
    window: str
    window_date: date
    check_id: str | None
    status: str
    alert: bool
    mmd2: float | None
    p_value: float | None
    n_reference: int | None
    n_current: int | None
    rows_current: int | None
    message: str
    warnings: tuple[str, ...]
    recorded: bool


def read_history(connection: DuckDBPyConnection, monitor: Monitor) -> dict[str, Recorded]:
    rows = connection.execute(_WINDOWS, [monitor.name, monitor.window]).fetchall()
    calendar, history = Calendar(monitor.window, monitor.timezone), {}
    for label, micros, revisions, first, error, good, *inputs in rows:
        start = from_micros(micros)
        same_hour = monitor.window == "hour" and (window := calendar.at(start)).start == start
        history[window.label if same_hour else label] = Recorded(
            label, start, revisions, from_micros(first), Inputs(*inputs) if good else None, error
        )
    return history


def kept_baseline(connection: DuckDBPyConnection, monitor: Monitor) -> Baseline | None:
    """A trailing reference keeps its features and kernels as it moves, for as long as the settings stand."""
    if not monitor.reference.trailing:
        return None
    found = connection.execute(_LATEST_ENCODING, [monitor.name, settings_id(monitor)]).fetchall()
    baseline = load_baseline(found[0][0]) if found else None
    return None if baseline and baseline.provisional else baseline


def standing_results(
    connection: DuckDBPyConnection, monitor: Monitor, labels: list[str]
) -> dict[str, WindowResult]:
    rows = connection.execute(_RESULTS, [monitor.name, labels]).fetchall() if labels else []
    fields: list[list[Any]] = [[monitor.name, *row[:-1], tuple(row[-1]), False] for row in rows]
    return {own[1]: WindowResult(*own) for own in fields}
