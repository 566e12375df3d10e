"""How the model usually does, and how much that varies between the reference's windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from mmd_core.performance.estimator import Estimator
from mmd_core.performance.metrics import LOSSES, OUTCOMES, Measure, measures
from mmd_core.performance.sums import ModelSums, SegmentKey, SegmentSums
from mmd_core.stats.arrays import Array

# On fewer rows, or fewer of a class, a metric is too lumpy to learn from or to judge.
LEAST_SUPPORT = 10
_TINY = 1e-12


def badness(metric: str, value: float) -> float:
    """A scale on which more is worse, and noise is of much the same size at any level."""
    return float(np.log(max(value, _TINY)) if metric in LOSSES else np.arccos(np.sqrt(np.clip(value, 0, 1))))


def value_at(metric: str, level: float) -> float:
    return float(np.exp(min(level, 700)) if metric in LOSSES else np.cos(np.clip(level, 0, np.pi / 2)) ** 2)


def badness_variance(metric: str, value: float, variance: float) -> float:
    return variance / max(value**2 if metric in LOSSES else 4 * value * (1 - value), _TINY)


def sampling_variance(metric: str, measure: Measure) -> float:
    """A share that happens to be 0 or 1 shows no spread, though it has as much as any other."""
    least = 1 / (4 * measure.support) if measure.is_realised and metric not in LOSSES else 0.0
    return max(badness_variance(metric, measure.value, measure.spread), least)


class Scatter(NamedTuple):
    """The variance of badness between windows that sampling does not explain, learned from `windows`."""

    variance: float = 0.0
    windows: int = 0

    @classmethod
    def of(cls, deviations: Sequence[tuple[float, float]]) -> "Scatter":
        """Each window brings its deviation and its sampling variance (DerSimonian and Laird's estimate)."""
        if len(deviations) < 2:
            return cls()
        values, variances = np.array(deviations).T
        # Windows count by their precision, but none for more than a middling one.
        weights = 1 / variances.clip(max(np.median(variances), _TINY))
        excess = weights @ np.square(values - np.average(values, weights=weights))
        shares = weights - weights**2 / weights.sum()
        return cls(max(0.0, float((excess - shares @ variances) / shares.sum())), len(deviations))

    def bound(self, sampling: float, chance: float) -> float:
        """How far a new window exceeds its expected badness with this chance. Few windows widen it."""
        from scipy.special import stdtrit

        between = self.variance * (1 + 1 / max(self.windows, 1))
        if not (total := sampling + between):
            return 0.0
        freedom = (self.windows - 1) * (total / between) ** 2 if between > _TINY else np.inf
        return float(-stdtrit(freedom, chance) * np.sqrt(total))


class UsualMetric(NamedTuple):
    """`error` is the scatter of realised about estimated."""

    estimated: Measure | None = None
    realised: Measure | None = None
    estimated_scatter: Scatter = Scatter()
    realised_scatter: Scatter = Scatter()
    error: Scatter = Scatter()


@dataclass(frozen=True)
class UsualSegment:
    scored: int
    labelled: int
    band_shares: Array
    metrics: dict[str, UsualMetric]


@dataclass(frozen=True)
class UsualPerformance:
    rows: int
    segments: dict[SegmentKey, UsualSegment]


def usual_performance(estimator: Estimator, windows: Sequence[ModelSums]) -> UsualPerformance:
    keys = dict.fromkeys(key for window in windows for key in window.segments)
    segments = {
        key: _usual_segment(estimator, [window.segments[key] for window in windows if key in window.segments])
        for key in keys
    }
    return UsualPerformance(sum(window.rows for window in windows), segments)


def _usual_segment(estimator: Estimator, windows: list[SegmentSums]) -> UsualSegment:
    whole = reduce(add, windows)
    estimated, matched, realised = (
        [measures(estimator, window, outcomes) for window in windows] for outcomes in OUTCOMES
    )
    whole_realised = measures(estimator, whole, "realised")
    metrics = {
        metric: UsualMetric(
            measure,
            whole_realised.get(metric),
            _scatter(metric, estimated),
            _scatter(metric, realised),
            _error(metric, matched, realised),
        )
        for metric, measure in measures(estimator, whole, "expected").items()
    }
    return UsualSegment(whole.scored, whole.labelled, whole.bands / whole.scored, metrics)


def _is_solid(metric: str, found: dict[str, Measure]) -> bool:
    return metric in found and found[metric].support >= LEAST_SUPPORT


def _scatter(metric: str, windows: list[dict[str, Measure]]) -> Scatter:
    solid = [own[metric] for own in windows if _is_solid(metric, own)]
    return Scatter.of([(badness(metric, own.value), sampling_variance(metric, own)) for own in solid])


def _error(metric: str, matched: list[dict[str, Measure]], realised: list[dict[str, Measure]]) -> Scatter:
    return Scatter.of(
        [
            (
                badness(metric, truth[metric].value) - badness(metric, guess[metric].value),
                badness_variance(metric, guess[metric].value, guess[metric].noise),
            )
            for guess, truth in zip(matched, realised, strict=True)
            if _is_solid(metric, guess) and _is_solid(metric, truth)
        ]
    )
