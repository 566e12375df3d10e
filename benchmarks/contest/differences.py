"""Differences in power between two tests of the same samples, with 95% intervals."""

import math
from collections.abc import Sequence

import numpy as np

from contest.contenders import LEVEL
from reporting import wilson

_RESAMPLES = 4_000


def rejections(p_values: Sequence[float]) -> int:
    return sum(p <= LEVEL for p in p_values)


def paired_difference(first: Sequence[float], second: Sequence[float]) -> tuple[float, float, float]:
    """First less second over the repetitions that both have, by Newcombe's square-and-add interval.

    Unlike a normal or bootstrap interval, it keeps its width when a few repetitions all agree.
    """
    count = min(len(first), len(second))
    a, b = (np.array(p_values[:count]) <= LEVEL for p_values in (first, second))
    (a_low, a_high), (b_low, b_high) = (wilson(int(side.sum()), count) for side in (a, b))
    power_a, power_b = a.mean(), b.mean()
    covariance = (a & b).mean() - power_a * power_b
    if covariance > 0:
        covariance = max(0, covariance - 0.5 / count)
    correlation = covariance / (a.std() * b.std()) if covariance else 0

    def reach(one: float, other: float) -> float:
        return math.sqrt(one**2 + other**2 - 2 * correlation * one * other)

    difference = float(power_a - power_b)
    return (
        difference,
        difference - reach(power_a - a_low, b_high - power_b),
        difference + reach(a_high - power_a, power_b - b_low),
    )


def against_threshold(
    p_values: Sequence[float], estimates: Sequence[float], thresholds: Sequence[float]
) -> tuple[float, float, float]:
    """The power of `p_values` less that of passing the mean threshold.

    The bootstrap resamples the thresholds as well as the repetitions, as both carry sampling error.
    """
    rejected, values, random = np.array(p_values) <= LEVEL, np.array(estimates), np.random.default_rng(0)
    picks = random.integers(len(values), size=(_RESAMPLES, len(values)))
    bars = random.choice(thresholds, (_RESAMPLES, len(thresholds))).mean(axis=1, keepdims=True)
    low, high = np.quantile(
        rejected[picks].mean(axis=1) - (values[picks] > bars).mean(axis=1), [0.025, 0.975]
    )
    return float(rejected.mean() - (values > np.mean(thresholds)).mean()), float(low), float(high)
