"""The sums behind a sketched test. They add up over pieces and windows, so no side is ever held whole."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from mmd_core.batches.plan import Plan
from mmd_core.batches.scanning import Scanned, scan_windows
from mmd_core.batches.scans import Scan, add_scans
from mmd_core.batches.selections import Selection
from mmd_core.batches.tallies import Segment
from mmd_core.caching.cache import cache_key
from mmd_core.config.settings import procedure_of
from mmd_core.errors import InsufficientDataError
from mmd_core.reference.fitting import NOTHING_SET_ASIDE, Fit
from mmd_core.reference.loading import is_shared, selection_id
from mmd_core.reference.summaries import Binning, Sketches, add_sketches, keys_of_units, summarise
from mmd_core.stats.analysis import Analysis
from mmd_core.stats.arrays import take
from mmd_core.stats.encoding import Encoding
from mmd_core.stats.layout import MIN_UNITS, Layout, too_few_units
from mmd_core.stats.placement import Entities, Placement, place_by_key
from mmd_core.stats.procedure import Procedure
from mmd_core.steps import StepRunner, succeeded
from mmd_core.verdicts import Tested

# An encoding, the cells of both sides, and their sums.
_Sums = tuple[Encoding, Layout, Sketches, Sketches]


def sketch_tests(
    plan: Plan,
    fit: Fit,
    reference: Selection,
    before: Scan,
    current: Scanned,
    label: str,
    segments: Sequence[Segment | None],
    runner: StepRunner,
) -> Callable[[], dict[Segment | None, Tested | str]]:
    """Sum both sides now, and return the rest of the work."""
    procedure, by_segment = procedure_of(plan.monitor, plan.limits), any(segments)
    sample = current.scan.sample
    units = keys_of_units(sample, current.scan.keys, current, plan.monitor, fit)
    clustered = units is not current.scan.keys
    count = len(np.unique(units)) if clustered else current.scan.rows
    if current.scan.units:
        count = round(len(current.scan.units.keys) / current.scan.units.known_below)

    def sums(encoding: Encoding, cutoff: float) -> _Sums:
        first, second = placements(before, current.scan, cutoff)
        earlier = reference_sums(plan, fit, reference, Binning(encoding, first, by_segment), runner)
        ((_, _, own),) = summarise(plan, fit, [current], runner, Binning(encoding, second, by_segment))
        cells = replace(second.cells, units_per_bin=max(1, round(count * second.bin_width)))
        return encoding, Layout(first.cells, cells, clustered), earlier, own

    fused = None
    if procedure.fuses:
        # In key order the pooled rows carry no trace of their side.
        pooled = add_scans([before, current.scan], fit.reading)
        fused = sums(
            procedure.fit(take(fit.reading.tested(pooled.sample.columns), np.argsort(pooled.keys))),
            NOTHING_SET_ASIDE,
        )
    return partial(_permute, procedure, label, segments, sums(fit.encoding, fit.cutoff), fused)


def placements(before: Scan, now: Scan, cutoff: float) -> tuple[Placement, Placement]:
    if before.units and now.units:
        sides = (before.units, now.units)
        keys, *places = np.intersect1d(
            before.units.keys, now.units.keys, assume_unique=True, return_indices=True
        )
        if len(keys):
            known_below = min(own.known_below for own in sides)
            first, second = (own.rows[place] for own, place in zip(sides, places, strict=True))
            known = [own.rows[own.keys <= known_below].sum() for own in sides]
            alone = (int(known[0] - first.sum()), int(known[1] - second.sum()))
            # Keys are tracked from the smallest up, and those that are set aside are the smallest.
            return place_by_key(alone, cutoff, Entities(keys, (first, second), known_below))
    return place_by_key((before.rows, now.rows), cutoff, Entities())


def reference_sums(
    plan: Plan, fit: Fit, reference: Selection, binning: Binning, runner: StepRunner
) -> Sketches:
    """Kept whole for a fixed reference, and by window for one that moves."""
    placement = binning.placement
    # Where entities swap or the encoding is pooled, the sums depend on the window and serve no other.
    reusable = binning.encoding is fit.encoding and not placement.cells.swaps
    name = cache_key("binning", fit.fit_id, placement.bin_width, binning.by_segment)
    by_window = reusable and not is_shared(plan, reference)

    def of_window(window: Scanned) -> Sketches:
        def compute() -> Sketches:
            return next(summarise(plan, fit, [window], runner, binning))[2]

        return plan.cache.fetch(cache_key("sums", name, window.content_id), compute)

    def total() -> Sketches:
        windows = map(succeeded, scan_windows(plan, reference, runner))
        if by_window:
            return reduce(add_sketches, map(of_window, windows), {})
        return reduce(add_sketches, (own for _, _, own in summarise(plan, fit, windows, runner, binning)), {})

    if not reusable:
        return total()
    # The fit of a fixed reference is named by its rows, so the sums outlast a rewrite of their files.
    key = cache_key("sums", name, by_window and selection_id(plan, reference))
    return plan.cache.fetch(key, total, on_disk=not by_window)


def _permute(
    procedure: Procedure, label: str, segments: Sequence[Segment | None], trend: _Sums, fused: _Sums | None
) -> dict[Segment | None, Tested | str]:
    def analysed(segment: Segment | None, encoding: Encoding, layout: Layout, *sides: Sketches) -> Analysis:
        first, second = sides[0][segment], sides[1][segment]
        units = [int(np.count_nonzero(own.sizes)) for own in (first, second)]
        if layout.clustered and min(units) < MIN_UNITS:
            raise too_few_units(*units)
        return procedure.analyse(encoding, layout, first, second, (label, segment and segment.label))

    def test(segment: Segment | None) -> Tested | str:
        try:
            analysis = analysed(segment, *trend)
            return Tested.fused(analysed(segment, *fused), fused[0], analysis) if fused else Tested(analysis)
        except InsufficientDataError as error:
            return str(error)

    return {segment: test(segment) for segment in segments}
