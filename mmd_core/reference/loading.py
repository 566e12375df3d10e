"""Step 2, fitting or loading the reference: one frozen value, named by what it was made from."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from mmd_core.batches.plan import Plan
from mmd_core.batches.scanning import Scanned, scan_together, scan_windows
from mmd_core.batches.scans import Scan
from mmd_core.batches.selections import EVERYTHING, Selection, Stretches, overlapping, stretch_of
from mmd_core.caching.cache import cache_key
from mmd_core.config.settings import settings_ids
from mmd_core.errors import ConfigError, DataError, InsufficientDataError
from mmd_core.reference.columns import ReferenceColumns, reference_columns
from mmd_core.reference.fitting import Fit, fit_reference
from mmd_core.reference.periods import fitting_stretches, reference_stretches, usual_stretches
from mmd_core.reference.summaries import Summary, summarise
from mmd_core.reference.usual import MOST_WINDOWS, Usual, learn_usual
from mmd_core.sources.reading import time_range
from mmd_core.sources.time.windows import Window, from_micros
from mmd_core.steps import StepRunner, succeeded


@dataclass(frozen=True)
class Reference:
    """All that a check needs of its reference, but for the sums that depend on the window's size.

    `fit` is the reason instead, where there is too little to fit on. `rows` and `summaries` go by period.
    `production` summarises the windows that show what is usual, where those are not the reference's own.
    """

    scan: Scan
    rows: dict[int, int]
    fit: Fit | str
    summaries: dict[int, Summary]
    usual: Usual
    production: dict[int, Summary] | None = None


def select_reference(plan: Plan, window: Window) -> tuple[Selection, ReferenceColumns]:
    """Until a reference that grows has rows, the window itself shows which columns there are."""
    choices = [*fitting_stretches(plan, window)]
    if plan.monitor.reference.trailing or (plan.given is not None and not plan.monitor.reference.source):
        choices += [(stretch_of(window),), EVERYTHING]
    errors = []
    for stretches in (own for own in choices if overlapping(plan.reference_parts, own)):
        try:
            columns = reference_columns(plan, stretches)
        except DataError as error:
            errors += [] if isinstance(error, InsufficientDataError) else [error]
        else:
            reading = plan.reading(columns.survey.features, columns.known)
            return plan.select_reference(reading, reference_stretches(plan, window)), columns
    raise errors[0] if errors else _empty_reference(plan)


def load_reference(
    plan: Plan,
    window: Window,
    runner: StepRunner,
    before_summaries: Callable[[Fit, Scan], object] | None = None,
) -> Reference:
    """A caller who is about to read every row anyway can do so in `before_summaries`, and save a pass."""
    selection, columns = select_reference(plan, window)
    usual = usual_stretches(plan, window)
    production = None if usual is None else plan.select(selection.reading, usual)

    def windows(rows: Selection) -> Iterator[Scanned]:
        return map(succeeded, scan_windows(plan, rows, runner))

    def assemble() -> Reference:
        scan = scan_together(plan, selection, runner)
        rows = {own.stretch.period: own.scan.rows for own in windows(selection)}
        try:
            fit = _covering_fit(plan, window, selection, scan, runner, columns.survey.cluster_warning)
        except InsufficientDataError as error:
            return Reference(scan, rows, str(error), {}, Usual())
        if before_summaries:
            before_summaries(fit, scan)
        latest = selection.only(selection.stretches[-MOST_WINDOWS:])
        sides = (
            [latest]
            if production is None
            else [production.only(production.stretches[-MOST_WINDOWS:]), latest]
        )
        *produced, summaries = (
            {own.stretch.period: found for own, found, _ in summarise(plan, fit, windows(side), runner)}
            for side in sides
        )
        return Reference(scan, rows, fit, summaries, learn_usual(plan, fit, *map(windows, sides)), *produced)

    fitted_on = [plan.select_reference(selection.reading, own) for own in [plan.fixed_reference] if own]
    sides = [own and selection_id(plan, own) for own in (selection, production, *fitted_on)]
    key = cache_key("reference", sides, plan.monitor.reference.trailing and window.start)
    # A reference that serves one window only is put together from its windows' entries again.
    return plan.cache.fetch(key, assemble, on_disk=is_shared(plan, selection))


def is_shared(plan: Plan, reference: Selection) -> bool:
    """Whether other windows have the same reference."""
    return reference.stretches == plan.fixed_reference


def selection_id(plan: Plan, selection: Selection) -> str:
    fit_id, stamp = settings_ids(plan.monitor).fit_id, plan.stamp(selection.parts)
    return cache_key("selection", fit_id, selection.reading, selection.stretches, stamp, plan.limits.segments)


def _covering_fit(
    plan: Plan, window: Window, reference: Selection, scan: Scan, runner: StepRunner, doubt: str | None
) -> Fit:
    def fitted(stretches: Stretches) -> Fit:
        rows = plan.select_reference(reference.reading, stretches)
        key = cache_key("fit", selection_id(plan, rows))
        return plan.cache.fetch(key, partial(fit_reference, plan, rows, runner, doubt))

    *preferred, last = fitting_stretches(plan, window)
    for stretches in preferred:
        # A damaged file must not fail the windows whose own references have moved past it.
        with suppress(DataError):
            if (fit := fitted(stretches)).covers(scan.sample):
                return fit
    return fitted(last)


def _empty_reference(plan: Plan) -> ConfigError:
    bounds = None if plan.monitor.reference.source else time_range(plan.parts)
    days = [plan.calendar.local(from_micros(bound)).date() for bound in bounds or ()]
    found = f" The data runs from {days[0]} through {days[1]}." if days else ""
    return ConfigError(
        f"monitor {plan.monitor.name!r}, reference: it holds no rows.{found} Point it at data that exists."
    )
