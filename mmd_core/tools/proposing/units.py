"""Whether rows depend on each other, and whether windows hold enough units to allow for it."""

from dataclasses import dataclass

import numpy as np

from mmd_core.batches.batch import Batch
from mmd_core.batches.survey import Survey
from mmd_core.stats.arrays import Array, take
from mmd_core.stats.dependence import ideal_block_rows, strongest_autocorrelation
from mmd_core.stats.layout import MIN_UNITS

# Later windows may be thinner than the reference's.
_SAFE_UNITS = 2 * MIN_UNITS
_CONSEQUENCE = "Unless that is allowed for, p-values are too small."


@dataclass(frozen=True)
class UnitAdvice:
    """A key for the config, which is written as a comment unless it is `applied`."""

    key: str
    value: str
    applied: bool
    reason: str


def advise_units(sample: Batch, survey: Survey) -> list[UnitAdvice]:
    """`sample` holds reference rows, with the repeating ids as its groups. At most one advice is applied."""
    advice: list[UnitAdvice] = []
    # The coarsest id comes first: its clusters usually hold the finer ones whole.
    for name, rows in sorted(survey.repeating_ids.items(), key=lambda item: -item[1]):
        units = _in_a_thin_window(sample.periods, sample.groups[name])
        found = f"The id {name!r} repeats ({rows:.3g} rows a value), so its rows may be alike. {_CONSEQUENCE}"
        obstacle = _taken(advice)
        if units < _SAFE_UNITS:
            obstacle = f"some windows hold only {units} of its values. Try it with a longer window"
        advice.append(_advice("cluster_column", name, found, obstacle))

    # Rows with one time have no order, whatever their order in the file.
    order = np.lexsort((np.random.default_rng(0).random(len(sample)), sample.times))
    columns = take(sample.columns, order)
    if serial := strongest_autocorrelation(columns):
        found = f"Rows follow on from each other ({serial[0]!r} has a lag-1 correlation of {serial[1]:.2f}). "
        blocks = _in_a_thin_window(sample.periods, np.arange(len(sample))) // ideal_block_rows(columns)
        blocks = min(blocks, _in_a_thin_window(sample.periods, sample.times))
        obstacle = _taken(advice)
        if blocks < MIN_UNITS:
            obstacle = (
                f"a window holds fewer than the {MIN_UNITS} independent blocks that a test needs. Rely on "
                "alerts, which go by the usual level, or try it with a longer window"
            )
        advice.append(_advice("time_block", "auto", found + _CONSEQUENCE, obstacle))
    return advice


def _advice(key: str, value: str, found: str, obstacle: str | None) -> UnitAdvice:
    outcome = f"{key} is not set, as {obstacle}." if obstacle else f"{key} is set to allow for it."
    return UnitAdvice(key, value, obstacle is None, f"{found} {outcome}")


def _taken(advice: list[UnitAdvice]) -> str | None:
    return "a monitor has only one unit of permutation" if any(own.applied for own in advice) else None


def _in_a_thin_window(periods: Array, values: Array) -> int:
    """The lower quartile of the windows' numbers of distinct values."""
    counts = [len(np.unique(values[periods == period])) for period in np.unique(periods)]
    return int(np.quantile(counts, 0.25))
