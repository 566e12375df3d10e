"""Where the next value of a series of windows is expected, and how far it may stray."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from mmd_core.stats.arrays import Array

LEAST_PER_SEASON = 3
_FADING_DEVIATIONS = (3.5, 5.5)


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
    gaps = values - np.median(values)
    weights = _weights(gaps, gaps)
    count, centre = weights.sum(), float(np.average(values, weights=weights))
    squares = float(weights @ np.square(values - centre))
    pooled = Pattern(centre, _spread(squares, count - 1, count), count - 1, len(values), False)
    labels, groups, counts = np.unique(seasons, return_inverse=True, return_counts=True)
    if len(labels) < 2 or (seasons == season).sum() < 2 or len(values) < 2 * len(labels):
        return pooled
    medians = np.array([np.median(values[groups == group]) for group in range(len(labels))])
    # The median of a few values is one of them, so gaps from it would make sound windows look bad.
    others = (np.bincount(groups, values)[groups] - values) / np.maximum(counts[groups] - 1, 1)
    weights = np.maximum(
        _weights(values - medians[groups], values - others), counts[groups] < LEAST_PER_SEASON
    )
    sizes = np.bincount(groups, weights)
    means = np.where(sizes, np.bincount(groups, weights * values) / np.maximum(sizes, 1e-300), medians)
    squares, freedom = weights @ np.square(values - means[groups]), weights.sum() - len(labels)
    between = sizes @ np.square(means - np.average(values, weights=weights)) / (len(labels) - 1)
    if freedom < 4 or between <= _seasonal_ratio(freedom) * squares / freedom:
        return pooled
    own = int(np.flatnonzero(labels == season)[0])
    deviation = _spread(squares, freedom, max(1, sizes[own]))
    # A season that lies far out also strays more, so it is given at least the root of its share.
    deviation *= math.sqrt(max(1.0, means[own] / max(np.median(means), means[own] / 3, 1e-300)))
    return Pattern(means[own], deviation, freedom, len(values), True)


def _weights(residuals: Array, typical: Array) -> Array:
    """The reference's own bad windows fade out. A hard cut would make thresholds jump from day to day."""
    scale = np.quantile(np.abs(typical), 0.75) / 1.15
    return np.interp(np.abs(residuals) / max(scale, 1e-12), _FADING_DEVIATIONS, (1.0, 0.0))


def _spread(squares: float, freedom: float, averaged: float) -> float:
    """Of a new window about a mean of `averaged` old ones."""
    return math.sqrt(squares / max(1, freedom) * (1 + 1 / averaged))


def _seasonal_ratio(freedom: float) -> float:
    """About the 0.1% point of the F distribution for seven seasons."""
    return 3.74 + 45 / freedom


def t_quantile(tail: float, freedom: float) -> float:
    """Student's t by Wallace's approximation: a deviation from few windows may be well short of the truth."""
    z, nu = -NormalDist().inv_cdf(tail), max(freedom, 4)
    return math.sqrt(nu * math.expm1(z**2 * (nu - 1.5) / (nu - 1) ** 2))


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
