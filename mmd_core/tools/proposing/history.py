"""When a source's rows fall, found with as little reading as will settle a window and a reference."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

from mmd_core.batches.plan import LEAST_WINDOWS, Plan, open_plan
from mmd_core.config.monitors import Monitor
from mmd_core.errors import DataError
from mmd_core.limits import Limits
from mmd_core.sources.reading import Part
from mmd_core.sources.spelling.delimited import is_delimited
from mmd_core.sources.timeline import rows_over_time
from mmd_core.tools.proposing.periods import Periods, choose_periods

# Four weeks for the reference, four to check, and a few days to spare.
_NEWEST_FILES = 60


class History(NamedTuple):
    plan: Plan
    rows: pl.DataFrame
    periods: Periods


def find_history(
    monitor: Monitor, limits: Limits, glimpse: Sequence[Part], stated: dict[str, Any], now: datetime
) -> History:
    """`glimpse` holds a few of the source's parts."""
    are_files = len(glimpse) > LEAST_WINDOWS and is_delimited(glimpse[0].name)
    may_sample = are_files and "reference" not in stated and monitor.window == "day"
    sampled = _from_newest_files(monitor, limits, now) if may_sample else None
    return sampled or _from_all_rows(monitor, limits, stated, now)


def _from_all_rows(monitor: Monitor, limits: Limits, stated: dict[str, Any], now: datetime) -> History:
    plan = open_plan(monitor, limits)
    rows = rows_over_time(plan.parts, monitor.timezone, now)
    if rows.is_empty():
        raise DataError(
            next((part.error for part in plan.parts if part.error), None)
            or f"No row has a time in {monitor.time.column!r} that is past. Check --time-column, "
            "--time-unit and --time-format."
        )
    first, through = monitor.reference.first, monitor.reference.through
    window = monitor.window if "window" in stated else None
    reference = (first, through) if first and through else None
    today = plan.calendar.local(now).date()
    return History(plan, rows, choose_periods(rows, window, reference, monitor.min_rows, today))


def _from_newest_files(monitor: Monitor, limits: Limits, now: datetime) -> History | None:
    """A delimited file must be read whole to be dated. Of a file a day, in order, only the newest matter."""
    plan = open_plan(monitor, limits, newest=_NEWEST_FILES)
    starts = [part.first for part in plan.parts if part.first is not None]
    newest = plan.parts[-_NEWEST_FILES:]
    rows = rows_over_time(newest, monitor.timezone, now, counted=False)
    if starts != sorted(starts) or rows.is_empty():
        return None
    periods = choose_periods(rows, "day", None, monitor.min_rows, plan.calendar.local(now).date())
    is_whole = len(plan.parts) <= _NEWEST_FILES or periods.first > rows["clock"].dt.date().sort()[0]
    is_usable = periods.testable and periods.reference_windows >= LEAST_WINDOWS
    return History(plan, rows, periods) if is_whole and is_usable else None
