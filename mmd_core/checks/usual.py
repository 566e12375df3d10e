"""How far each reference window lies from the rest of the reference: the data's usual level of drift."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from mmd_core.batches.selections import Selection
from mmd_core.batches.tallies import Segment
from mmd_core.checks.sides import rows_of
from mmd_core.checks.steps import Step, StepRunner, succeeded
from mmd_core.checks.streaming import Sketches, add_sketches
from mmd_core.checks.testing import Method
from mmd_core.stats.arrays import Array, take
from mmd_core.stats.encoding import Encoding
from mmd_core.stats.summaries import Sketch, sketch

LEAST_WINDOWS = 5
_MOST_WINDOWS = 744


@dataclass(frozen=True)
class HeldOut:
    """For the reference's latest windows: their starts, and by segment their rows, estimates and nulls."""

    periods: tuple[int, ...] = ()
    rows: dict[Segment | None, Array] = field(default_factory=dict)
    estimates: dict[tuple[Segment | None, str | None], Array] = field(default_factory=dict)
    null_rates: dict[tuple[Segment | None, str], Array] = field(default_factory=dict)
    sometimes_constant: frozenset[str] = frozenset()


def hold_out_windows(
    method: Method, reference: Selection, segments: Sequence[Segment | None], runner: StepRunner, subject: str
) -> HeldOut:
    periods = tuple(stretch.period for stretch in reference.stretches[-_MOST_WINDOWS:])
    if len(periods) < LEAST_WINDOWS:
        return HeldOut()
    steps = (
        Step("learn usual level", subject, partial(_sketch_windows, method, piece, segments, periods))
        for piece in reference.pieces()
    )
    sketches = add_sketches(map(succeeded, runner(steps)))
    return HeldOut(
        periods,
        {segment: sums.sizes[1:] for segment, sums in sketches.items()},
        {
            (segment, feature): values[1:]
            for segment, sums in sketches.items()
            for feature, values in _against_the_rest(method.baseline.encoding, sums).items()
        },
        {
            (segment, feature): counts[1:, -1] / np.maximum(sums.sizes[1:], 1)
            for segment, sums in sketches.items()
            for feature, counts in sums.counts.items()
        },
        _sometimes_constant(sketches[None]),
    )


def _sometimes_constant(sums: Sketch) -> frozenset[str]:
    """Features with nearly all values at one level in two windows or more; one may have been a fault."""
    present = {name: counts[1:, :-1] for name, counts in sums.counts.items()}
    return frozenset(
        name for name, counts in present.items() if (counts.max(axis=1) > 0.98 * counts.sum(axis=1)).sum() > 1
    )


def _sketch_windows(
    method: Method, piece: Selection, segments: Sequence[Segment | None], periods: tuple[int, ...]
) -> Sketches:
    """A cell for each window, after a first one for all older windows."""
    total: Sketches = {}
    for batch, _ in piece.chunks():
        cells = np.searchsorted(periods, batch.periods, "right")
        for segment in segments:
            rows = rows_of(batch, segment)
            if len(cells[rows]):
                columns, seed = take(batch.columns, rows), method.monitor.seed
                own = sketch(
                    method.baseline.encoding, columns, cells[rows], len(periods) + 1, seed, trend_only=True
                )
                total = add_sketches([total, {segment: own}])
    return total


def _against_the_rest(encoding: Encoding, sums: Sketch) -> dict[str | None, Array]:
    """Each cell's U against all the others, under each trend kernel."""
    n = sums.sizes.astype(np.float64)
    m = n.sum() - n

    def estimates(features: Array, weighted: Array, self_terms: Array) -> Array:
        rest, weighted_rest = features.sum(axis=0) - features, weighted.sum(axis=0) - weighted
        within = (np.vecdot(weighted, features) - self_terms) / np.maximum(n * (n - 1), 1)
        others = (np.vecdot(weighted_rest, rest) - self_terms.sum() + self_terms) / np.maximum(m * (m - 1), 1)
        return np.where(
            (n > 1) & (m > 1), within + others - 2 * np.vecdot(weighted, rest) / np.maximum(m * n, 1), np.nan
        )

    found = {
        space.feature: estimates(features[0], features[0], own)
        for space, features, own in zip(encoding.spaces, sums.features, sums.self_terms, strict=True)
    }
    for name, scale in encoding.level_features.items():
        counts, table = sums.counts[name].astype(np.float64), scale.kernels[0].table
        found[name] = estimates(counts, counts @ table, counts @ np.diag(table))
    return found
