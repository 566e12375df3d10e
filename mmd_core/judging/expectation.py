"""Where each series is expected: a robust level, a season that is shrunk towards none, and a spread."""

from functools import partial
from typing import NamedTuple

import numpy as np

from mmd_core.judging.constants import (
    BORROWED_WINDOWS,
    LEAST_WINDOWS,
    OUTLIER_DEVIATIONS,
    ROBUST_QUANTILE,
    UNKNOWN_SPREAD,
)
from mmd_core.judging.history import History
from mmd_core.judging.series import Series
from mmd_core.stats.arrays import Array

_TINY = 1e-12


class Expectation(NamedTuple):
    """`baseline` and `recent` are levels by window and series, with their `season` in.

    A window strays from them by its `deviations`, and `residuals` says how far it did with itself held out.
    The rest go by series: the variance between windows over that of sampling, the degrees of `freedom` of
    that, the variance that the windows really showed, and how unsure the baseline's level is.
    """

    baseline: Array
    recent: Array
    season: Array
    deviations: Array
    residuals: Array
    dispersion: Array
    freedom: Array
    variance: Array
    baseline_error: Array

    @property
    def usual(self) -> Array:
        """The level of the judged window: the recent one, or else the baseline's."""
        return np.where(np.isnan(self.recent[-1]), self.baseline[-1], self.recent[-1])


def expect(series: Series, history: History) -> Expectation:
    in_baseline, used = history.baseline, history.used
    typical = np.nan_to_num(quantile(series.variances, used, 0.5), nan=1.0)
    # More rows lessen the sampling noise, and not the difference between windows.
    noise = np.fmax(series.variances, typical)
    weights, levels = used / noise, np.nan_to_num(series.levels)
    # An empty window shows its season's level, and nothing of the spread.
    telling = used & (series.rows > 0)

    by_era = partial(_by_era, in_baseline)
    medians = by_era(quantile(levels, in_baseline, 0.5), quantile(levels, history.recent, 0.5))
    seasonal = _seasonal_medians(levels - medians, used, history.seasons)
    tamed = _tamed(levels, medians + seasonal, noise, telling)

    season, season_error = _season(tamed - medians, weights, telling, history.seasons, series.place == 0)
    baseline, baseline_error = _mean(tamed - season, weights * in_baseline)
    recent, recent_error = _mean(tamed - season, weights * history.recent)
    grows = series.flag("grows")
    recent = recent + grows * _trend(tamed - season - recent, weights * history.recent)
    fitted = season + by_era(baseline, recent)
    leverage = np.minimum(weights * (season_error + by_era(baseline_error, recent_error)), 1)
    # Of a share that is none or all of the rows, the arcsine makes twice as much as the likelihood does.
    at_end = series.is_share & (series.observed % 1 == 0)
    squares = (np.square(tamed - fitted) * weights * telling / (1 + at_end)).sum(axis=0)
    freedom = ((1 - leverage) * telling).sum(axis=0)
    dispersion = _moderated(series, squares, freedom, telling & ~at_end, telling)

    error = np.fmin(baseline_error, recent_error) + season_error
    unknown = UNKNOWN_SPREAD**2 * np.maximum(LEAST_WINDOWS - used.sum(axis=0), 0) / (LEAST_WINDOWS - 1)
    variances = series.variances + (dispersion - 1) * noise + dispersion * error + unknown
    return Expectation(
        baseline + season,
        recent + season,
        season,
        np.sqrt(variances),
        np.where(telling, levels - fitted, 0) / np.maximum(1 - leverage, 0.5),
        dispersion,
        freedom + BORROWED_WINDOWS,
        typical * squares / np.maximum(freedom, 1),
        np.sqrt(dispersion * baseline_error),
    )


def _by_era(in_baseline: Array, average: Array, recent_average: Array) -> Array:
    return np.where(in_baseline, np.nan_to_num(average), np.nan_to_num(recent_average))


def _tamed(levels: Array, centre: Array, noise: Array, telling: Array) -> Array:
    """With outliers drawn in."""
    spread = np.fmax(quantile(np.abs(levels - centre) / np.sqrt(noise), telling, ROBUST_QUANTILE), 1)
    reach = OUTLIER_DEVIATIONS * spread * np.sqrt(noise)
    return np.clip(levels, centre - reach, centre + reach)


def quantile(values: Array, mask: Array, share: float) -> Array:
    """Of each column's values where `mask` holds; NaN if it never does. Far quicker than `nanquantile`."""
    return np.add(*middle(values, mask, share)) / 2


def middle(values: Array, mask: Array, share: float = 0.5) -> tuple[Array, Array]:
    """The two values that a quantile lies between."""
    rows = mask.any(axis=1) | (np.arange(len(mask)) == 0)
    ordered = np.sort(np.where(mask[rows], values[rows], np.nan), axis=0)
    place, columns = share * np.maximum(mask.sum(axis=0) - 1, 0), np.arange(values.shape[1])
    return ordered[np.floor(place).astype(int), columns], ordered[np.ceil(place).astype(int), columns]


def _mean(values: Array, weights: Array) -> tuple[Array, Array]:
    """With its variance, in units of the dispersion."""
    total = np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)
    return (values * weights).sum(axis=0) / total, 1 / total


def _trend(residuals: Array, weights: Array) -> Array:
    """By window, the straight line through the residuals. It stands still where there are none."""
    steps = np.cumsum(weights > 0, axis=0)
    steps = steps - np.nan_to_num(_mean(steps, weights)[0])
    spread = (weights * np.square(steps)).sum(axis=0)
    slope = np.nansum(weights * steps * residuals, axis=0) / np.maximum(spread, _TINY)
    # Shrunk towards none by its own uncertainty, as few windows show a slope by chance.
    variance = np.nansum(weights * np.square(residuals - slope * steps), axis=0) / np.maximum(
        (weights > 0).sum(axis=0) - 2, 1
    )
    return (
        steps
        * slope
        * np.maximum(1 - LEAST_WINDOWS * np.maximum(variance, 1) / np.maximum(slope**2 * spread, _TINY), 0)
    )


def _seasonal_medians(values: Array, used: Array, seasons: Array) -> Array:
    """By window, the median of its season. Of two middle values the smaller counts, and one alone is none."""
    turn = (np.tril(seasons[:, None] == seasons).sum(axis=1)) - 1
    by_season = np.full((turn.max() + 1, seasons.max() + 1, values.shape[1]), np.nan)
    by_season[turn, seasons] = np.where(used, values, np.nan)
    by_season.sort(axis=0)
    counts = np.isfinite(by_season).sum(axis=0, keepdims=True)
    low, high = (np.take_along_axis(by_season, place, 0)[0] for place in ((counts - 1) // 2, counts // 2))
    return np.where(counts[0] > 1, np.clip(0, low, high), 0)[seasons]


def _season(
    values: Array, weights: Array, telling: Array, seasons: Array, pooled: Array
) -> tuple[Array, Array]:
    """By window, its season's effect and the variance of that. The `pooled` series share their evidence."""
    members = (np.arange(seasons.max() + 1)[:, None] == seasons).astype(float)
    totals = np.maximum(members @ weights, _TINY)
    means, filled = members @ (weights * values) / totals, totals > _TINY
    freedom = telling.sum(axis=0) - (members @ telling > 0).sum(axis=0)
    squares = (np.square(values - means[seasons]) * weights * telling).sum(axis=0)
    within = np.maximum(squares / np.maximum(freedom, 1), 1)
    means -= (means * totals).sum(axis=0) / totals.sum(axis=0)
    between = ((np.square(means) - within / totals) * totals * filled).sum(axis=0) / totals.sum(axis=0)
    # In windows' worth of weight, which compares across series.
    unit = totals.sum(axis=0) / np.maximum((weights > 0).sum(axis=0), 1)
    strength = np.maximum(between, 0) / within * unit * (freedom >= LEAST_WINDOWS - 2)
    strength = (strength + np.median(strength[pooled])) / 2
    shrinkage = strength * totals / (strength * totals + unit) * filled
    return (shrinkage * means)[seasons], (shrinkage / totals)[seasons]


def _moderated(series: Series, squares: Array, freedom: Array, varied: Array, telling: Array) -> Array:
    """Among many series some look steady by luck, so each borrows from its column's mix (Smyth 2004)."""
    measured = np.maximum(squares / np.maximum(freedom, 1), 1)
    # A share that is none or all of the rows shows no spread, whatever it has.
    evidence = freedom * varied.sum(axis=0) / np.maximum(telling.sum(axis=0), 1)
    follows_mix = series.flag("follows_mix")
    lends, groups = (
        evidence * (follows_mix & ~series.is_feed),
        series.place * len(series.features) + series.columns,
    )
    size = groups.max() + 1
    logs = np.bincount(groups[0], np.log(measured) * lends, size) / np.maximum(
        np.bincount(groups[0], lends, size), 1
    )
    prior = np.where(follows_mix, np.exp(logs[groups].max(axis=0)), 1)
    return np.maximum(
        measured, (measured * evidence + prior * BORROWED_WINDOWS) / (evidence + BORROWED_WINDOWS)
    )
