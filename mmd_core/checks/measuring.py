"""Gathering what the judge needs of one strand of one window."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from mmd_core.alerts.judging import Measurement, Recent
from mmd_core.batches.plan import LEAST_WINDOWS, Plan
from mmd_core.batches.scanning import Scanned, scan_windows
from mmd_core.batches.selections import Selection, Stretch, Stretches, stretch_of
from mmd_core.batches.tallies import Segment
from mmd_core.checks.history import Recorded
from mmd_core.checks.strands import Strand
from mmd_core.checks.testing import Tests, sum_ahead, testing_steps
from mmd_core.errors import MonitorError
from mmd_core.reference.columns import ReferenceColumns
from mmd_core.reference.fitting import Fit
from mmd_core.reference.loading import Reference, load_reference, select_reference
from mmd_core.reference.periods import FORTNIGHT, preceding, stretch_before
from mmd_core.reference.summaries import summarise
from mmd_core.reference.usual import Usual
from mmd_core.sources.time.windows import Window, from_micros, to_micros
from mmd_core.steps import Step, StepRunner

# Two of each weekday or hour of the day: enough for a median, and still close to the present.
_RECENT_WINDOWS = {"hour": 48, "day": 14, "week": 8, "month": 6}
_VOLUME_WINDOWS = {"hour": 14 * 24, "day": 28, "week": 12, "month": 12}


@dataclass(frozen=True)
class Sides:
    """A strand's window and reference, ready to be tested."""

    strand: Strand
    window: Window
    columns: ReferenceColumns
    selection: Selection
    reference: Reference
    current: Scanned

    def steps(self, runner: StepRunner) -> list[Step[Tests]]:
        if isinstance(fit := self.reference.fit, str):
            return []
        plan, before = self.strand.plan, self.reference.scan
        return testing_steps(plan, fit, self.selection, before, self.current, self.window.label, runner)


def open_sides(strand: Strand, window: Window, runner: StepRunner) -> Sides:
    plan = strand.plan
    selection, columns = select_reference(plan, window)
    (current,) = scan_windows(plan, plan.select(selection.reading, [stretch_of(window)]), runner)
    ahead = (
        None
        if isinstance(current, MonitorError)
        else partial(sum_ahead, plan, selection, current.scan, runner)
    )
    reference = load_reference(plan, window, runner, ahead)
    if isinstance(current, MonitorError):
        # Even a mistake in the config, if only this window shows it, fails only this window.
        raise MonitorError(str(current)) from current
    return Sides(strand, window, columns, selection, reference, current)


def measure(
    sides: Sides,
    outcomes: Iterable[Tests],
    base: Plan,
    past: Mapping[int, Recorded],
    closed: bool,
    runner: StepRunner,
) -> Measurement:
    """`base` is the monitor's own plan, which an accept has replaced in the strand."""
    strand, window, reference, scan = sides.strand, sides.window, sides.reference, sides.current.scan
    plan, tested = strand.plan, {segment: test for own in outcomes for segment, test in own.items()}
    segments = (None, *sorted({*reference.scan.tally.segments, *scan.tally.segments}))
    summary, excuse = None, None
    recent: tuple[Recent, ...] = ()
    if isinstance(fit := reference.fit, Fit):
        ((_, summary, _),) = summarise(plan, fit, [sides.current], runner)
        earlier = _readable(plan, plan.select(fit.reading, recent_stretches(strand, window, past)), runner)
        recent = tuple(
            Recent(
                own.stretch.period,
                found,
                strand.alerted(past.get(own.stretch.period)),
                own.scan.tally.fingerprint,
            )
            for own, found, _ in summarise(plan, fit, earlier, runner)
        )
    if strand.accept and len(reference.rows) < FORTNIGHT[plan.monitor.window]:
        borrowed = _borrowed_usual(base, sides, runner)
        reference = replace(reference, usual=borrowed or reference.usual)
        if not borrowed and len(reference.rows) < LEAST_WINDOWS:
            excuse = "its usual level is still being learned"
    if plan.monitor.window in ("day", "hour") and (holiday := plan.monitor.holiday(window.date)):
        excuse = f"it is {holiday}"
    # Parts whose rows have no time belong to no window, and so no scan has counted them.
    timeless = sum(part.rows or 0 for part in plan.parts if part.is_timeless)
    return Measurement(
        window=window,
        closed=closed,
        reading=sides.selection.reading,
        reference=reference,
        scan=replace(scan, untimed=scan.untimed | {"": timeless}) if timeless else scan,
        summary=summary,
        tests={own: tested.get(own) or _why_untested(sides, own) for own in segments},
        recent=recent,
        usual_rows=_usual_rows(sides, runner),
        growing=bool(plan.monitor.reference.trailing or strand.accept),
        muted=strand.muted,
        excuse=excuse,
    )


def recent_stretches(strand: Strand, window: Window, past: Mapping[int, Recorded]) -> Stretches:
    """The latest windows, and for each feature that alerted in them as many earlier ones where it did not."""
    plan, calendar = strand.plan, strand.plan.calendar
    count, stretch = _RECENT_WINDOWS[calendar.size], stretch_of(window)
    earliest = to_micros(calendar.midnight(strand.accept.since)) if strand.accept else -(2**62)
    found: list[Stretch] = []
    lacking: dict[str | None, int] = {}
    while (len(found) < count or any(lacking.values())) and (
        stretch := stretch_before(calendar, stretch.start)
    ).end > earliest:
        if plan.monitor.holidays and plan.monitor.holiday(calendar.local(from_micros(stretch.start)).date()):
            continue
        alerted = strand.alerted(past.get(stretch.period))
        quiet = [name for name, more in lacking.items() if more and name not in alerted]
        if len(found) < count:
            lacking |= {name: lacking.get(name, 0) + 1 for name in alerted}
        elif quiet:
            lacking |= {name: lacking[name] - 1 for name in quiet}
        else:
            continue
        found.append(stretch)
    return tuple(reversed(found))


def counted_stretches(plan: Plan, window: Window) -> Stretches:
    """A training set may be a sample, and one weekday's windows cannot tell a closed day from an outage."""
    goes_by_recent = plan.monitor.reference.source or plan.monitor.reference.same_weekday
    return preceding(plan.calendar, window, _VOLUME_WINDOWS[plan.monitor.window] if goes_by_recent else 0)


def _usual_rows(sides: Sides, runner: StepRunner) -> dict[int, int]:
    plan, stretches = sides.strand.plan, sides.selection.stretches
    if counted := counted_stretches(plan, sides.window):
        rows = plan.select(sides.selection.reading, counted)
        return {own.stretch.period: own.scan.rows for own in _readable(plan, rows, runner)}
    # A reference period may cut its first and last window short.
    ends = {*stretches[:1], *stretches[-1:]}
    cut_short = {own.period for own in ends if own != stretch_of(plan.calendar.at(from_micros(own.period)))}
    return {period: rows for period, rows in sides.reference.rows.items() if period not in cut_short}


def _readable(plan: Plan, selection: Selection, runner: StepRunner) -> Iterable[Scanned]:
    """A damaged window fails its own check, and not those that only glance at it."""
    return (own for own in scan_windows(plan, selection, runner) if isinstance(own, Scanned))


def _borrowed_usual(base: Plan, sides: Sides, runner: StepRunner) -> Usual | None:
    """Windows differ about as much after a change as before it, and more from a reference of few windows."""
    with suppress(MonitorError):
        usual = load_reference(base, sides.window, runner).usual
        if all((None, own.name) in usual.estimates for own in sides.selection.reading.features):
            widened = 1 + 1 / max(1, len(sides.reference.rows))
            return replace(
                usual, estimates={key: widened * own for key, own in usual.estimates.items()}, standing={}
            )
    return None


def _why_untested(sides: Sides, segment: Segment | None) -> str:
    plan, least = sides.strand.plan, sides.strand.plan.monitor.min_rows
    before, now = (scan.tally.rows_in(segment) for scan in (sides.reference.scan, sides.current.scan))
    if not now:
        return "No rows arrived."
    if now < least:
        return f"The window has too few rows to test: {now}, where min_rows is {least}."
    if before >= least:
        return str(sides.reference.fit)
    kept_out = not segment and plan.fixed_reference not in (None, sides.selection.stretches)
    own_rows = " The window's own rows are kept out of it." * kept_out
    return f"The reference has too few rows to test: {before}, where min_rows is {least}.{own_rows}"
