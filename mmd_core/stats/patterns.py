"""Where the next value of a series of windows is expected, and how far it may stray."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from mmd_core.stats.arrays import Array

LEAST_PER_SEASON = 3
_BAD_WINDOW_DEVIATIONS = 3.5


@dataclass(frozen=True)
class Pattern:
    """Where a window of the current season is expected, and how far the reference's windows stray."""

    centre: float
    deviation: float
    freedom: int
    windows: int
    seasonal: bool


def fit_pattern(values: Array, seasons: Array, season: int) -> Pattern:
    """Seasons count only where they clearly explain the values; else they would just add noise."""
    kept = _ordinary(values - np.median(values))
    pooled = Pattern(
        values[kept].mean(),
        _spread(values[kept] - values[kept].mean(), kept.sum() - 1, kept.sum()),
        kept.sum() - 1,
        len(values),
        False,
    )
    labels, groups, counts = np.unique(seasons, return_inverse=True, return_counts=True)
    if len(labels) < 2 or (seasons == season).sum() < 2 or len(values) < 2 * len(labels):
        return pooled
    medians = np.array([np.median(values[groups == group]) for group in range(len(labels))])
    kept = _ordinary(values - medians[groups]) | (counts[groups] < LEAST_PER_SEASON)
    sizes = np.bincount(groups[kept], minlength=len(labels))
    means = np.where(
        sizes, np.bincount(groups[kept], values[kept], len(labels)) / np.maximum(sizes, 1), medians
    )
    residuals, freedom = (values - means[groups])[kept], kept.sum() - len(labels)
    between = (sizes * np.square(means - values[kept].mean())).sum() / (len(labels) - 1)
    if freedom < 4 or between <= _seasonal_ratio(freedom) * np.square(residuals).sum() / freedom:
        return pooled
    own = int(np.flatnonzero(labels == season)[0])
    deviation = _spread(residuals, freedom, max(1, sizes[own]))
    # A season that lies far out also strays more, so it is given at least the root of its share.
    deviation *= math.sqrt(max(1.0, means[own] / max(np.median(means), means[own] / 3, 1e-300)))
    return Pattern(means[own], deviation, freedom, len(values), True)


def _ordinary(residuals: Array) -> Array:
    """Leaves out the reference's own bad windows."""
    scale = np.quantile(np.abs(residuals), 0.75) / 1.15
    return np.abs(residuals) <= _BAD_WINDOW_DEVIATIONS * scale


def _spread(residuals: Array, freedom: int, averaged: int) -> float:
    """Of a new window about a mean of `averaged` old ones."""
    return math.sqrt(np.square(residuals).sum() / max(1, freedom) * (1 + 1 / averaged))


def _seasonal_ratio(freedom: int) -> float:
    """About the 0.1% point of the F distribution for seven seasons."""
    return 3.74 + 45 / freedom


def t_quantile(tail: float, freedom: int) -> float:
    """Student's t by Wallace's approximation: a deviation from few windows may be well short of the truth."""
    z, nu = -NormalDist().inv_cdf(tail), max(freedom, 4)
    return math.sqrt(nu * math.expm1(z**2 * (nu - 1.5) / (nu - 1) ** 2))


def skewed_quantile(tail: float, freedom: int) -> float:
    """In deviations above the mean of |t|: a length along one direction, the most skewed that one can be."""
    return (t_quantile(tail / 2, freedom) - math.sqrt(2 / math.pi)) / math.sqrt(1 - 2 / math.pi)
