"""Where the next value of a series of windows is expected, and how far it may stray."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtri, stdtrit

from mmd_core.stats.arrays import Array

LEAST_PER_SEASON = 3
# Between these robust deviations a reference window goes from ordinary to ignored.
_FADING_DEVIATIONS = (3.5, 5.5)
# Seasons that are not there would pass the F test this often, and only add noise.
_SEASONAL_LEVEL = 0.001
# With less, t's tail is so long that nothing would ever alert.
_LEAST_FREEDOM = 4


@dataclass(frozen=True)
class Pattern:
    """Where a window of the current season is expected, and how far the reference's windows stray."""

    centre: float
    deviation: float
    freedom: float
    windows: int
    seasonal: bool


def fit_pattern(values: Array, seasons: Array, season: int) -> Pattern:
    """Seasons count only where they clearly explain the values; else they would just add noise."""
    gaps = values - _quantile(values, 0.5)
    weights = _weights(gaps, gaps)
    count = weights.sum()
    centre = float(weights @ values / count)
    squares = float(weights @ np.square(values - centre))
    pooled = Pattern(centre, _spread(squares, count - 1, count), count - 1, len(values), False)
    labels, groups, counts = np.unique(seasons, return_inverse=True, return_counts=True)
    if len(labels) < 2 or (seasons == season).sum() < 2 or len(values) < 2 * len(labels):
        return pooled
    ranked, firsts = values[np.lexsort((values, groups))], np.cumsum(counts) - counts
    medians = (ranked[firsts + (counts - 1) // 2] + ranked[firsts + counts // 2]) / 2
    # The median of a few values is one of them, so gaps from it would make sound windows look bad.
    others = (np.bincount(groups, values)[groups] - values) / np.maximum(counts[groups] - 1, 1)
    weights = np.maximum(
        _weights(values - medians[groups], values - others), counts[groups] < LEAST_PER_SEASON
    )
    sizes = np.bincount(groups, weights)
    means = np.where(sizes, np.bincount(groups, weights * values) / np.maximum(sizes, 1e-300), medians)
    squares, freedom = weights @ np.square(values - means[groups]), weights.sum() - len(labels)
    between = sizes @ np.square(means - weights @ values / weights.sum()) / (len(labels) - 1)
    if freedom < _LEAST_FREEDOM or between * freedom <= squares * fdtri(
        len(labels) - 1, freedom, 1 - _SEASONAL_LEVEL
    ):
        return pooled
    own = int(np.flatnonzero(labels == season)[0])
    deviation = _spread(squares, freedom, max(1, sizes[own]))
    # A season that lies far out also strays more, so it is given at least the root of its share.
    deviation *= math.sqrt(max(1.0, means[own] / max(_quantile(means, 0.5), means[own] / 3, 1e-300)))
    return Pattern(means[own], deviation, freedom, len(values), True)


def recurring_pattern(values: Array, recurring: Array, ordinary: Pattern) -> Pattern | None:
    """That of the windows marked, such as each first of the month, if they all stand out in one way."""
    own, others = values[recurring], values[~recurring]
    if len(own) < 2 or len(others) < LEAST_PER_SEASON:
        return None
    gaps = (own - np.median(others)) / _robust_deviation(others - np.median(others))
    if max(gaps.min(), -gaps.max()) < _FADING_DEVIATIONS[0]:
        return None
    deviation = max(ordinary.deviation * math.sqrt(1 + 1 / len(own)), float(own.std(ddof=1)))
    return Pattern(float(own.mean()), deviation, ordinary.freedom, len(values), True)


def _quantile(values: Array, share: float) -> float:
    """NumPy's takes ten times as long on a short series, and a check with segments fits hundreds."""
    ranked, (below, beyond) = np.sort(values), divmod(share * (len(values) - 1), 1)
    low, high = ranked[int(below)], ranked[int(below) + (beyond > 0)]
    return float(low + beyond * (high - low))


def _robust_deviation(residuals: Array) -> float:
    """Three in four normal values lie within 1.15 deviations."""
    return max(_quantile(np.abs(residuals), 0.75) / 1.15, 1e-12)


def _weights(residuals: Array, typical: Array) -> Array:
    """The reference's own bad windows fade out. A hard cut would make thresholds jump from day to day."""
    return np.interp(np.abs(residuals) / _robust_deviation(typical), _FADING_DEVIATIONS, (1.0, 0.0))


def _spread(squares: float, freedom: float, averaged: float) -> float:
    """Of a new window about a mean of `averaged` old ones."""
    return math.sqrt(squares / max(1, freedom) * (1 + 1 / averaged))


def t_quantile(tail: float, freedom: float) -> float:
    """Student's t, as a deviation from few windows may be well short of the truth."""
    return -float(stdtrit(max(freedom, _LEAST_FREEDOM), tail))


def skewed_quantile(tail: float, freedom: float) -> float:
    """In deviations above the mean of |t|: a length along one direction, the most skewed that one can be."""
    return (t_quantile(tail / 2, freedom) - math.sqrt(2 / math.pi)) / math.sqrt(1 - 2 / math.pi)


def length_variance(pattern: Pattern, noise: float, directions: float) -> float:
    """Of a series of lengths, whose squares hold `noise` from sampling alone.

    Among many series some look steady by luck. But a length about its own centre strays in proportion to its
    mean: by 0.76 of it along one direction, and a little more makes up for the tail that the fit fades out.
    """
    beyond_noise = 0.0 if pattern.seasonal else max(0.0, pattern.centre**2 - 0.8 * noise)
    return max(pattern.deviation**2, 0.36 * noise + 0.85**2 * beyond_noise / directions)


def length_reach(pattern: Pattern, deviation: float, tail: float, directions: float) -> float:
    """In deviations above the mean, the length that a share `tail` of windows pass."""
    reach = skewed_quantile(tail, pattern.freedom)
    if directions <= 1 or not deviation:
        return reach
    # Beside many steady directions, one that strays leaves the square as skewed as a chi-squared.
    added = 2 * pattern.centre * deviation * (t_quantile(tail / 2, pattern.freedom) ** 2 - 1) / math.sqrt(2)
    return max(reach, (math.sqrt(pattern.centre**2 + added) - pattern.centre) / deviation)
