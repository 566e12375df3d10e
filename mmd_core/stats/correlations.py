"""The test of pairs: how far the correlations of their contrasts differ between the sides.

Only cells that change label count. The pairs were chosen on the selection rows, and one odd row with a
fixed label would put its pair far ahead in every permutation.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mmd_core.stats import tuning
from mmd_core.stats.arrays import Array
from mmd_core.stats.fusion import Scores, Tails, log_mean_exp
from mmd_core.stats.pairing import Pairing
from mmd_core.stats.permutation import Relabelling
from mmd_core.stats.summaries import Summary

# Correlations are in float32. A smaller deviation is rounding, and so is a smaller gap between scores.
_LEAST_DEVIATION, _TOLERANCE = 1e-5, 1e-4
# Half the slope of a squared normal's tail.
_LEAST_SLOPE = 1.0


@dataclass(frozen=True)
class PairAnalysis:
    """The correlations are those of the two contrasts that changed most.

    Where a feature's own distribution changed, `scores` count only what that could not have caused.
    """

    scores: Scores
    reference_correlation: float
    current_correlation: float


@dataclass(frozen=True)
class PairFindings:
    """The evidence of all pairs together; the strongest pairs; and the best of the others' scores."""

    dependence: Scores | None = None
    pairs: dict[tuple[str, str], PairAnalysis] = field(default_factory=dict)
    weaker_pairs: Scores | None = None


class _Moments:
    """One side under each labelling. `sums` holds its rows, then each contrast's scores, then squares."""

    def __init__(self, sums: Array) -> None:
        rows = np.maximum(sums[0], 1)
        means, squares = np.split(sums[1:] / rows, 2)
        variances = squares - np.square(means)
        self.deviations = np.sqrt(np.where(variances > 1e-12 * squares, variances, 0.0))
        scaling = np.divide(1, self.deviations, out=np.zeros_like(means), where=self.deviations > 0)
        self._means = (means * scaling).astype(np.float32)
        self._scaling = (scaling / np.sqrt(rows)).astype(np.float32)

    def correlations(self, products: Array, left: Array, right: Array) -> Array:
        found = products.astype(np.float32)
        found *= self._scaling[left]
        found *= self._scaling[right]
        found -= self._means[left] * self._means[right]
        return found


def analyse_pairs(
    pairing: Pairing,
    relabelling: Relabelling,
    reference: Summary,
    current: Summary,
    margins: Mapping[str, Scores],
) -> PairFindings:
    if not pairing.pairs:
        return PairFindings()

    def moving(first: Array, second: Array) -> Array:
        return np.concatenate([first, second])[relabelling.cells].astype(np.float64, copy=False)

    names = dict.fromkeys(contrast.feature for contrast in pairing.contrasts)
    counts = {name: moving(reference.counts[name], current.counts[name]) for name in names}
    moments = [
        counts[contrast.feature] @ table**power
        for power in (1, 2)
        for contrast, table in zip(pairing.contrasts, pairing.tables, strict=True)
    ]
    by_cell = np.column_stack([moving(reference.sizes, current.sizes), *moments])
    before, now = (_Moments(sums.astype(np.float64)) for sums in relabelling.side_totals(by_cell))
    allowances = _allowances(pairing, counts, relabelling.is_current, before, now, margins)
    products = moving(reference.products, current.products)

    numbers, left, right = pairing.products
    bounds = np.searchsorted(numbers, np.arange(len(pairing.pairs) + 1))
    scores = np.empty((len(pairing.pairs), relabelling.count))
    beyond_margins = np.empty(len(pairing.pairs))
    observed = np.empty((3, len(numbers)))
    balance = np.sqrt(relabelling.moving_size / relabelling.moving_size[0]).astype(np.float32)
    for top in range(0, len(pairing.pairs), tuning.PAIR_BATCH):
        batch = slice(top, top + tuning.PAIR_BATCH)
        starts = bounds[top : batch.stop + 1]
        own = slice(starts[0], starts[-1])
        first, second = (
            side.correlations(sums, left[own], right[own])
            for side, sums in zip((before, now), relabelling.side_totals(products[:, own]), strict=True)
        )
        squares = np.square((second - first) * balance)
        variances = np.maximum(squares.mean(axis=1), _LEAST_DEVIATION**2)
        summing = (numbers[own] == np.arange(top, top + len(starts) - 1)[:, None]) / variances
        statistics = (summing.astype(np.float32) @ squares).astype(np.float64)
        tails = Tails.fit(statistics, _LEAST_SLOPE)
        scores[batch] = tails.scores(statistics)

        moved, rescaled = allowances[:, left[own]] + allowances[:, right[own]]
        allowed = moved + rescaled * np.maximum(np.abs(first[:, 0]), np.abs(second[:, 0]))
        unexplained = np.square(np.maximum(np.sqrt(squares[:, 0]) - allowed, 0))
        beyond_margins[batch] = tails.scores(summing @ unexplained[:, None])[:, 0]
        observed[:, own] = first[:, 0], second[:, 0], unexplained / variances

    weights = _weights(len(scores))
    dependence = Scores(log_mean_exp(scores, weights), _TOLERANCE)
    scores[:, 0] = np.minimum(scores[:, 0], beyond_margins + _TOLERANCE / 2)
    scores += np.log(weights)[:, None]
    kept, others = np.split(np.argsort(-scores[:, 0], kind="stable"), [tuning.PAIRS_KEPT])
    pairs = {}
    for number in kept:
        *correlations, changes = observed[:, bounds[number] : bounds[number + 1]]
        shown = np.clip(correlations, -1, 1)[:, changes.argmax()].tolist()
        pairs[pairing.pairs[number]] = PairAnalysis(Scores(scores[number].copy(), _TOLERANCE), *shown)
    weaker = Scores(scores[others].max(axis=0), _TOLERANCE) if len(others) else None
    return PairFindings(dependence, pairs, weaker)


def _weights(count: int) -> Array:
    """Half is shared evenly. Half falls with the rank, as only a tie that was there can break."""
    falling = 1 / np.arange(1, count + 1)
    return (1 / count + falling / falling.sum()) / 2


def _allowances(
    pairing: Pairing,
    counts: Mapping[str, Array],
    is_current: Array,
    before: _Moments,
    now: _Moments,
    margins: Mapping[str, Scores],
) -> Array:
    """For each contrast, two ways in which the change in its feature's own distribution moves a correlation.

    The share of rows that changed level may have lost their tie to every other feature, and the relative
    change in the contrast's spread rescales what is left.
    """
    moved = {}
    for name, own in counts.items():
        if margins[name].p_value <= tuning.CHANGED_MARGIN:
            sides = np.array([~is_current @ own, is_current @ own])
            rows = np.maximum(sides.sum(axis=1), 1)
            noise = tuning.MARGIN_NOISE * np.sqrt(sides.sum(axis=0) / rows.prod())
            moved[name] = np.maximum(np.abs(sides[0] / rows[0] - sides[1] / rows[1]) - noise, 0).sum() / 2
    narrower, wider = np.sort([before.deviations[:, 0], now.deviations[:, 0]], axis=0)
    rescaled = 1 - narrower / np.maximum(wider, 1e-300)
    features = [contrast.feature for contrast in pairing.contrasts]
    return np.array(
        [[moved.get(name, 0.0) for name in features], rescaled * [name in moved for name in features]]
    )
