"""Explaining one window on request: with every column of the source, and with example rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmd_core.alerts.wording.explanations import Narrator
from mmd_core.checks.measuring import Sides
from mmd_core.errors import InsufficientDataError
from mmd_core.explaining.explanation import Condition, Explanation
from mmd_core.explaining.filters import sql_filter
from mmd_core.explaining.investigation import investigate
from mmd_core.tools.explaining.samples import read_reference_sample, read_sample, with_other_columns
from mmd_core.tools.explaining.time_filters import time_test


@dataclass(frozen=True)
class Answer:
    """`filters` has one for each slice. `timed` says whether they also select the window."""

    explanation: Explanation
    narrator: Narrator
    filters: tuple[str, ...]
    timed: bool
    rows_current: int
    rows: list[dict[str, Any]]


def inquire(sides: Sides, alerted: Collection[str], n_rows: int) -> Answer:
    monitor, reading, rows = sides.strand.plan.monitor, sides.selection.reading, sides.current.scan.rows
    if isinstance(fit := sides.reference.fit, str) or rows < 2 or sides.reference.scan.rows < 2:
        raise InsufficientDataError(
            f"The window has {rows:,} rows and its reference {sides.reference.scan.rows:,}: too few to go by."
        )
    before = read_reference_sample(sides.selection, sides.reference.rows, monitor.seed)
    now = read_sample(sides.current.selection, rows, monitor.seed + 1)
    wide = with_other_columns(reading, (before, now), monitor.categorical, monitor.time.columns)
    found = investigate(
        before.batch(wide),
        now.batch(wide),
        reading.features,
        fit.encoding,
        alerted,
        time_column=monitor.time.column,
        unit_column=reading.unit_column,
        seed=monitor.seed,
    )
    narrator = Narrator(
        sides.strand.plan.calendar,
        wide.features,
        found.explanation.rows[1],
        found.explanation.rows != (sides.reference.scan.rows, rows),
    )

    def during(conditions: Sequence[Condition]) -> str | None:
        start, end = sides.window.span
        for own in (own for own in conditions if own.kind == "time"):
            start, end = (
                start if own.open_below else int(own.low),
                end if own.open_above else int(own.high) + 1,
            )
        return time_test(monitor.time, max(now.frames, key=len), narrator.local(start), narrator.local(end))

    filters = tuple(sql_filter(own.conditions, during(own.conditions)) for own in found.explanation.slices)
    examples = [now.row(index) for index in np.argsort(-found.scores, kind="stable")[:n_rows].tolist()]
    return Answer(found.explanation, narrator, filters, during(()) is not None, rows, examples)
