"""Setting a monitor against its data without testing anything."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from mmd_core.alerts.messages import column_faults
from mmd_core.batches.batch import NEW_COLUMN
from mmd_core.batches.selections import Selection
from mmd_core.batches.survey import Survey
from mmd_core.batches.tallies import enforce_segments
from mmd_core.checks.groundwork import Groundwork, lay_groundwork
from mmd_core.checks.grouping import select
from mmd_core.checks.plan import Plan, stretches_of
from mmd_core.checks.scanning import scan_all
from mmd_core.checks.sides import units_of
from mmd_core.checks.steps import run_directly, succeeded
from mmd_core.checks.usual import LEAST_WINDOWS
from mmd_core.errors import DataError, listing
from mmd_core.sources.time.windows import Window, from_micros
from mmd_core.stats.layout import MIN_UNITS


@dataclass(frozen=True)
class Validation:
    first: Window
    last: Window
    last_rows: int
    reference_rows: int
    reference_windows: int
    segments: int
    survey: Survey
    warnings: list[str]


def latest_groundwork(plan: Plan, now: datetime) -> tuple[Window, Window, Groundwork]:
    """The first and the last window with data, and the groundwork for checking the last."""
    bounds = plan.data_range(now)
    if bounds is None:
        broken = [part.error for part in plan.parts if part.error]
        raise DataError(
            broken[0] if broken else f"monitor {plan.monitor.name!r}: no row of the source has a time."
        )
    first, last = (plan.calendar.at(min(from_micros(bound), now)) for bound in bounds)
    return first, last, lay_groundwork(plan, [last], run_directly, None)


def validate_monitor(plan: Plan, now: datetime) -> Validation:
    monitor = plan.monitor
    first, last, ground = latest_groundwork(plan, now)
    assert ground.survey is not None
    latest = select(plan, ground.reading, plan.parts, stretches_of([last]), ground.census)
    scans = scan_all(
        [(ground.fitting, "reference"), (latest, last.label)], monitor, plan.limits, run_directly
    )
    reference, current = (succeeded(scans[side.key]).tally for side in (ground.fitting, latest))
    segments = len({*reference.segments, *current.segments})
    enforce_segments(segments, plan.limits)

    filled = sum(ground.reference_census.rows[stretch] > 0 for stretch in ground.fitting.stretches)
    warnings = [part.error for part in plan.parts if part.error][:5]
    warnings += [
        f"In {last.label}: {text}" for _, text in column_faults(ground.reading.features, current) if text
    ]
    if new := sorted(name for name, what in current.notes if what == NEW_COLUMN):
        warnings.append(f"The reference lacks these columns, so they are not monitored: {listing(new)}.")
    if reference.rows < monitor.min_rows:
        warnings.append(
            f"The reference has fewer rows than min_rows ({monitor.min_rows}): nothing can be tested."
        )
    elif filled < LEAST_WINDOWS:
        warnings.append(f"With fewer than {LEAST_WINDOWS} reference windows, alerts fall back on min_effect.")
    elif reference.rows < filled * monitor.min_rows:
        warnings.append(
            f"Most windows hold fewer rows than min_rows ({monitor.min_rows}). Use a longer `window`."
        )
    if not latest.streamed and (units := _units(plan, latest)) is not None and units < MIN_UNITS:
        warnings.append(
            f"{last.label} has {units} clusters or time blocks, and a test needs {MIN_UNITS}. Use a longer "
            "window or smaller units."
        )
    if ground.survey.cluster_warning and not (
        monitor.cluster_column or monitor.pair_column or monitor.time_block
    ):
        warnings.append(ground.survey.cluster_warning)
    return Validation(first, last, current.rows, reference.rows, filled, segments, ground.survey, warnings)


def _units(plan: Plan, rows: Selection) -> int | None:
    block = plan.monitor.time_block
    units = units_of(rows.load(), plan.monitor, block if isinstance(block, int) else None)
    return None if units is None else len(np.unique(units))
