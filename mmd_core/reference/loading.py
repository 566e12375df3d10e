"""Step 2, fitting or loading the reference: one frozen value, named by what it was made from."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from mmd_core.batches.plan import Plan
from mmd_core.batches.scanning import Scanned, scan_together, scan_windows
from mmd_core.batches.scans import Scan
from mmd_core.batches.selections import EVERYTHING, Selection, Stretches, overlapping, stretch_of
from mmd_core.caching.cache import cache_key
from mmd_core.config.settings import content_id, settings_ids
from mmd_core.errors import ConfigError, DataError, InsufficientDataError
from mmd_core.measures.fitting import SignalFit, fit_signals
from mmd_core.reference.columns import ReferenceColumns, merged, reference_columns
from mmd_core.reference.fitting import Fit, fit_reference
from mmd_core.reference.model import calibration_rows
from mmd_core.reference.periods import fitting_stretches, reference_stretches
from mmd_core.sources.reading import time_range
from mmd_core.sources.time.windows import Window, from_micros
from mmd_core.steps import StepRunner, succeeded


@dataclass(frozen=True)
class Reference:
    """All that a check needs of its reference, but for the sums that depend on the window's size.

    `fit` is the reason instead, where there is too little to fit on. `rows` go by period. `reference_id`
    names the rows and the fit.
    """

    reference_id: str
    scan: Scan
    rows: dict[int, int]
    fit: Fit | str


def select_reference(plan: Plan, window: Window) -> tuple[Selection, ReferenceColumns]:
    """Until a reference that grows has rows, the window itself shows which columns there are."""
    choices = [*fitting_stretches(plan, window)]
    if plan.monitor.reference.trailing or (plan.given is not None and not plan.monitor.reference.source):
        choices += [(stretch_of(window),), EVERYTHING]
    errors: list[DataError] = []
    if not (columns := _first_survey(plan, choices, errors)):
        raise errors[0] if errors else _empty_reference(plan)
    # A column that a trailing reference has lost is still missed.
    if plan.baseline and (lagging := _first_survey(plan, [plan.baseline], errors)):
        columns = merged(columns, lagging, [*(it.name for it in lagging.survey.features), *lagging.guessed])
    source = replace(plan, reference_parts=plan.parts)
    for name, stretches in plan.accepted.items():
        if accepted := _first_survey(source, [stretches, (stretch_of(window),)], errors):
            columns = merged(columns, accepted, [name])
    reading = plan.reading(columns.survey.features, columns.known, columns.guessed)
    return plan.select_reference(reading, reference_stretches(plan, window)), columns


def load_reference(
    plan: Plan, window: Window, selection: Selection, columns: ReferenceColumns, runner: StepRunner
) -> Reference:
    reading = selection.reading
    baseline = plan.select_reference(reading, plan.baseline or plan.fixed_reference or selection.stretches)
    accepted = {name: plan.select(reading, it or [stretch_of(window)]) for name, it in plan.accepted.items()}
    baseline_ids = [selection_id(plan, rows) for rows in (baseline, *accepted.values())]

    def signals() -> SignalFit:
        scans = {name: scan_together(plan, rows, runner) for name, rows in accepted.items()}
        # A damaged file fails the windows whose reference holds it, and no others.
        readable = (it.stretch for it in scan_windows(plan, baseline, runner) if isinstance(it, Scanned))
        scan = scan_together(plan, baseline.only(readable), runner)
        # The baseline of a trailing reference may fall in a pause of the source.
        scan = scan if scan.rows >= plan.monitor.min_rows else scan_together(plan, selection, runner)
        contents = [(it.tally.fingerprint, it.timing) for it in (scan, *scans.values())]
        return fit_signals(content_id(repr(reading), contents, list(scans)), reading, scan, scans)

    def together() -> tuple[Scan, dict[int, int]]:
        scan, windows = scan_together(plan, selection, runner), scan_windows(plan, selection, runner)
        return scan, {it.stretch.period: it.scan.rows for it in map(succeeded, windows)}

    def fitted(stretches: Stretches) -> Fit:
        def fit() -> Fit:
            counted = plan.cache.fetch(cache_key("signals", baseline_ids), signals, on_disk=not shared)
            return fit_reference(plan, rows, runner, columns.survey.cluster_warning, counted)

        rows = plan.select_reference(reading, stretches)
        return plan.cache.fetch(cache_key("fit", selection_id(plan, rows), baseline_ids), fit)

    def assemble() -> Reference:
        # A reference that serves one window only is put together from its windows' entries again.
        key = cache_key("together", rows_id)
        scan, rows = plan.cache.fetch(key, together) if shared else together()
        try:
            fit = _covering_fit(fitted, [*fitting_stretches(plan, window)], scan)
        except InsufficientDataError as error:
            return Reference("", scan, rows, str(error))
        return Reference(content_id(fit.fit_id, fit.signals.fit_id, scan.tally.fingerprint), scan, rows, fit)

    rows_id, shared = selection_id(plan, selection), is_shared(plan, selection)
    key = cache_key("reference", rows_id, baseline_ids, plan.monitor.reference.trailing and window.start)
    return plan.cache.fetch(key, assemble, on_disk=False)


def _first_survey(
    plan: Plan, choices: Sequence[Stretches], errors: list[DataError]
) -> ReferenceColumns | None:
    for stretches in (own for own in choices if overlapping(plan.reference_parts, own)):
        try:
            return reference_columns(plan, stretches)
        except DataError as error:
            errors += [] if isinstance(error, InsufficientDataError) else [error]
    return None


def is_shared(plan: Plan, reference: Selection) -> bool:
    """Whether other windows have the same reference."""
    return reference.stretches == plan.fixed_reference


def selection_id(plan: Plan, selection: Selection) -> str:
    fit_id, stamp = settings_ids(plan.monitor).fit_id, plan.stamp(selection.parts)
    calibration = selection.reading.model and calibration_rows(plan, selection)
    modelled = calibration and (calibration.stretches, plan.stamp(calibration.parts))
    return cache_key(
        "selection", fit_id, selection.reading, selection.stretches, stamp, modelled, plan.limits.segments
    )


def _covering_fit(fitted: Callable[[Stretches], Fit], choices: Sequence[Stretches], scan: Scan) -> Fit:
    *preferred, last = choices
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
