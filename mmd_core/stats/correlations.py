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


def analyse_pairs(
    pairing: Pairing,
    relabelling: Relabelling,
    reference: Summary,
    current: Summary,
    margins: Mapping[str, Scores],
) -> PairFindings:
    """Pairs go in batches and only the strongest are kept, so that memory does not grow with their number."""
    if not pairing.pairs:
        return PairFindings()
    scorer = _PairScorer(pairing, relabelling, reference, current, margins)
    # Half of the weight is shared evenly. Half falls with the rank, as only a tie that was there can break.
    falling = 1 / np.arange(1, len(pairing.pairs) + 1)
    weights = (1 / len(falling) + falling / falling.sum()) / 2

    dependence, weaker = np.full((2, relabelling.count), -np.inf)
    kept, kept_scores = np.empty(0, int), np.empty((0, relabelling.count))
    for top in range(0, len(weights), tuning.PAIR_BATCH):
        numbers = np.arange(len(weights))[top : top + tuning.PAIR_BATCH]
        scores, beyond_margins = scorer.scores(numbers)
        own = weights[numbers]
        dependence = np.logaddexp(dependence, log_mean_exp(scores, own) + np.log(own.sum()))
        scores[:, 0] = np.minimum(scores[:, 0], beyond_margins + _TOLERANCE / 2)
        numbers, scores = np.append(kept, numbers), np.vstack([kept_scores, scores + np.log(own)[:, None]])
        best, others = np.split(np.argsort(-scores[:, 0], kind="stable"), [tuning.PAIRS_KEPT])
        kept, kept_scores = numbers[best], scores[best]
        weaker = np.maximum(weaker, scores[others].max(axis=0, initial=-np.inf))

    pairs = {
        pairing.pairs[number]: PairAnalysis(Scores(values, _TOLERANCE), *scorer.correlations(number))
        for number, values in zip(kept, kept_scores, strict=True)
    }
    unnamed = Scores(weaker, _TOLERANCE) if len(kept) < len(weights) else None
    return PairFindings(Scores(dependence, _TOLERANCE), pairs, unnamed)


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


class _PairScorer:
    def __init__(
        self,
        pairing: Pairing,
        relabelling: Relabelling,
        reference: Summary,
        current: Summary,
        margins: Mapping[str, Scores],
    ) -> None:
        def moving(first: Array, second: Array) -> Array:
            return np.concatenate([first, second])[relabelling.cells].astype(np.float64, copy=False)

        features = [contrast.feature for contrast in pairing.contrasts]
        counts = {name: moving(reference.counts[name], current.counts[name]) for name in set(features)}
        tables = list(zip(features, pairing.tables, strict=True))
        moments = [counts[name] @ table**power for power in (1, 2) for name, table in tables]
        by_cell = np.column_stack([moving(reference.sizes, current.sizes), *moments])
        self._sides = [_Moments(sums.astype(np.float64)) for sums in relabelling.side_totals(by_cell)]
        self._pairing, self._relabelling = pairing, relabelling
        self._products = moving(reference.products, current.products)
        # By product: each side's observed correlation, and the evidence in their difference.
        self._observed = np.empty((3, self._products.shape[1]))

        # A changed margin moves correlations in two ways. The rows that changed level may have lost their
        # tie to every other feature, and the change in the contrast's spread rescales what is left.
        moved = {
            name: _share_moved(own, relabelling.is_current)
            for name, own in counts.items()
            if margins[name].p_value <= tuning.CHANGED_MARGIN
        }
        narrower, wider = np.sort([side.deviations[:, 0] for side in self._sides], axis=0)
        rescaled = (1 - narrower / np.maximum(wider, 1e-300)) * [name in moved for name in features]
        self._allowances = np.array([[moved.get(name, 0.0) for name in features], rescaled])

    def scores(self, numbers: Array) -> tuple[Array, Array]:
        """Of consecutive pairs: by labelling, and for the observed change beyond what margins could cause."""
        own = slice(*np.searchsorted(self._pairing.products[0], [numbers[0], numbers[-1] + 1]))
        pairs, left, right = self._pairing.products[:, own]
        first, second = (
            side.correlations(sums, left, right)
            for side, sums in zip(
                self._sides, self._relabelling.side_totals(self._products[:, own]), strict=True
            )
        )
        sizes = self._relabelling.moving_size
        squares = np.square(second - first) * (sizes / sizes[0]).astype(np.float32)
        variances = np.maximum(squares.mean(axis=1), _LEAST_DEVIATION**2)
        summing = (pairs == numbers[:, None]) / variances
        statistics = (summing @ squares).astype(np.float64)
        tails = Tails.fit(statistics, _LEAST_SLOPE)

        moved, rescaled = self._allowances[:, left] + self._allowances[:, right]
        allowed = moved + rescaled * np.maximum(np.abs(first[:, 0]), np.abs(second[:, 0]))
        unexplained = np.square(np.maximum(np.sqrt(squares[:, 0]) - allowed, 0))
        self._observed[:, own] = first[:, 0], second[:, 0], unexplained / variances
        return tails.scores(statistics), tails.scores(summing @ unexplained[:, None])[:, 0]

    def correlations(self, number: int) -> list[float]:
        """Of a pair that has been scored."""
        own = self._observed[:, self._pairing.products[0] == number]
        return np.clip(own[:2, own[2].argmax()], -1, 1).tolist()


def _share_moved(counts: Array, is_current: Array) -> float:
    """The least share of rows that must change level to turn one side into the other, beyond chance."""
    sides = np.array([~is_current @ counts, is_current @ counts])
    rows = np.maximum(sides.sum(axis=1), 1)
    noise = tuning.MARGIN_NOISE * np.sqrt(sides.sum(axis=0) / rows.prod())
    return float(np.maximum(np.abs(sides[0] / rows[0] - sides[1] / rows[1]) - noise, 0).sum() / 2)
