"""What a run finds out once per monitor: each window's rows, the features and the reference to fit on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from mmd_core.batches.batch import Reading
from mmd_core.batches.selections import EVERYTHING, Selection, Stretches, overlapping
from mmd_core.batches.survey import Survey
from mmd_core.checks.baseline import Baseline
from mmd_core.checks.grouping import Census, select, take_census
from mmd_core.checks.plan import Plan, stretches_of, survey_reference
from mmd_core.checks.steps import Step, StepRunner, run_one
from mmd_core.errors import ConfigError, DataError
from mmd_core.sources.reading import time_range
from mmd_core.sources.time.windows import Window, from_micros


@dataclass(frozen=True)
class Groundwork:
    """`fitting` is the reference that the baseline is fitted on; `survey` is None where one was kept."""

    references: dict[Window, Stretches]
    census: Census
    reference_census: Census
    reading: Reading
    fitting: Selection
    survey: Survey | None


def lay_groundwork(
    plan: Plan, windows: Sequence[Window], runner: StepRunner, kept: Baseline | None
) -> Groundwork:
    name, own, fixed = plan.monitor.name, stretches_of(list(windows)), plan.fixed_reference
    counted = set(own)
    for window in windows if plan.counts_recent_windows else ():
        counted.update(plan.volume_reference(window, ()))
    if fixed is None:
        references = {window: plan.trailing_reference(window) for window in windows}
        every = tuple(sorted(counted.union(*references.values())))
        census = reference_census = take_census(plan.parts, every, runner, name)
        # Not the very first reference, which may be a single window at the start of the data.
        sizes = [census.total(stretches) for stretches in references.values()]
        fitting = next(
            stretches
            for stretches, size in zip(references.values(), sizes, strict=True)
            if size >= max(sizes) / 2
        )
    else:
        # A window that lies in the reference period is kept out of its own reference.
        references = {
            window: fixed
            if fixed == EVERYTHING
            else tuple(stretch for stretch in fixed if stretch.period != window.span[0])
            for window in windows
        }
        census = take_census(plan.parts, tuple(sorted(counted)), runner, name)
        reference_census, fitting = (
            take_census(plan.reference_parts, fixed, runner, f"{name} reference"),
            fixed,
        )
        if not reference_census.total(fixed):
            _refuse_empty_reference(plan, fixed)

    survey = None
    if kept:
        reading = plan.reading(kept.features, kept.known_columns)
    else:
        surveyed = fitting if reference_census.total(fitting) else own if census.total(own) else EVERYTHING
        columns = run_one(runner, Step("survey columns", name, partial(survey_reference, plan, surveyed)))
        reading, survey = plan.reading(columns.survey.features, columns.known), columns.survey
    fitted_on = select(plan, reading, plan.reference_parts, fitting, reference_census)
    return Groundwork(references, census, reference_census, reading, fitted_on, survey)


def _refuse_empty_reference(plan: Plan, stretches: Stretches) -> None:
    if broken := [part.error for part in overlapping(plan.reference_parts, stretches) if part.error]:
        raise DataError(broken[0])
    bounds = None if stretches == EVERYTHING else time_range(plan.parts)
    days = [plan.calendar.local(from_micros(bound)).date() for bound in bounds or ()]
    found = f" The data runs from {days[0]} through {days[1]}." if days else ""
    raise ConfigError(
        f"monitor {plan.monitor.name!r}, reference: it holds no rows.{found} Point it at data that exists."
    )
