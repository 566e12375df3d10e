"""The level above which a change is unusual for this data, and the row counts that are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from mmd_core.batches.tallies import Segment
from mmd_core.batches.windows import Calendar, Window, from_micros
from mmd_core.checks.config import Monitor
from mmd_core.checks.usual import LEAST_WINDOWS, HeldOut
from mmd_core.stats.arrays import Array
from mmd_core.stats.uncertainty import Estimate

# The share of ordinary windows that may alert, spread over all features and segments.
_ALERT_BUDGET = 0.005
_BAD_WINDOW_DEVIATIONS = 3.5
_NOVELTY_MARGIN = 4.0
_LEAST_PER_SEASON = 3
_LEAST_VOLUME_FACTOR = 2.0


@dataclass(frozen=True)
class Level:
    usual: float | None
    threshold: float
    basis: str


@dataclass(frozen=True)
class Volume:
    usual: float
    least: float
    most: float


@dataclass(frozen=True)
class _Pattern:
    """Where a window of the current season is expected, and how far the reference's windows stray."""

    centre: float
    deviation: float
    freedom: int
    windows: int
    seasonal: bool


class Thresholds:
    """The thresholds for one window."""

    def __init__(self, monitor: Monitor, window: Window, held_out: HeldOut, series: int) -> None:
        self._monitor, self._held_out, self._series = monitor, held_out, series
        self._calendar = Calendar(monitor.window, monitor.timezone)
        self._season = self._seasons([window.span[0]])[0]
        self._reference_seasons = self._seasons(held_out.periods)

    def level(
        self, segment: Segment | None, feature: str | None, estimate: Estimate, novel_share: float = 0.0
    ) -> Level:
        settings = self._monitor.alert
        values = self._held_out.estimates.get((segment, feature), np.empty(0))
        rows = self._held_out.rows.get(segment, np.empty(0))
        usable = np.isfinite(values) & (rows >= min(self._monitor.min_rows, estimate.n_current / 2))
        if usable.sum() < LEAST_WINDOWS:
            why = (
                "a training set has no windows"
                if self._monitor.reference.source
                else f"fewer than {LEAST_WINDOWS} reference windows"
            )
            return Level(None, settings.min_effect, f"min_effect, as no usual level can be learned: {why}")

        # U is a squared length less what sampling alone adds to it. Put that back, and its root is
        # close enough to normal for a mean and a deviation to describe.
        noise = estimate.null_deviation / math.sqrt(2)
        inverse_size = 1 / np.median(rows[usable]) + 1 / estimate.n_reference
        usual_noise = min(noise * inverse_size / (1 / estimate.n_current + 1 / estimate.n_reference), 1.0)
        pattern = _pattern(
            np.sqrt(np.maximum(values[usable] + usual_noise, 0)),
            self._reference_seasons[usable],
            self._season,
        )
        deviation = math.sqrt(max(pattern.deviation**2, 0.36 * usual_noise) + max(0.0, noise - usual_noise))
        deviations = _skewed_quantile(_ALERT_BUDGET / self._series, pattern.freedom) / settings.sensitivity
        learned = float((pattern.centre + deviations * deviation) ** 2 - usual_noise)
        usual = float(pattern.centre**2 - usual_noise)
        if learned < settings.min_effect:
            return Level(
                usual,
                settings.min_effect,
                f"min_effect, above the level of {pattern.windows} reference windows",
            )
        # The deviations allow for familiar values that come and go. They say nothing of novel ones, which
        # need only outweigh the usual level on their own.
        for_novelty = max(settings.min_effect, _NOVELTY_MARGIN * usual / settings.sensitivity)
        if for_novelty < min(learned, novel_share**2):
            return Level(usual, for_novelty, "values that the reference lacks")
        season = (
            {"day": " for this weekday", "hour": " for this hour"}[self._monitor.window]
            if pattern.seasonal
            else ""
        )
        basis = f"the usual level of {pattern.windows} reference windows{season}"
        return Level(usual, learned, f"{basis}, plus {deviations:.1f} deviations")

    def volume(self, rows_by_period: dict[int, int]) -> Volume | None:
        """On a log scale. Windows before the first with rows are from before the source began."""
        counts = np.array(list(rows_by_period.values()))
        begun = np.cumsum(counts) > 0
        if begun.sum() < _LEAST_PER_SEASON:
            return None
        pattern = _pattern(np.log1p(counts[begun]), self._seasons(list(rows_by_period))[begun], self._season)
        usual = math.expm1(pattern.centre)
        deviation = max(pattern.deviation, 1 / math.sqrt(usual + 1))
        reach = _t_quantile(_ALERT_BUDGET / 2, pattern.freedom) * deviation / self._monitor.alert.sensitivity
        factor = max(_LEAST_VOLUME_FACTOR, math.exp(min(reach, 20)))
        return Volume(usual, (usual + 1) / factor - 1, (usual + 1) * factor)

    def is_expected(self, segment: Segment) -> bool:
        """Whether the segment had enough rows for a test in every reference window that had any."""
        rows, whole = self._held_out.rows.get(segment), self._held_out.rows.get(None)
        if rows is None or whole is None or np.count_nonzero(whole) < LEAST_WINDOWS:
            return False
        return bool((rows[whole > 0] >= self._monitor.min_rows).all())

    def _seasons(self, periods: Sequence[int]) -> Array:
        if self._monitor.window not in ("day", "hour"):
            return np.zeros(len(periods), int)
        moments = [self._calendar.local(from_micros(period)) for period in periods]
        if self._monitor.window == "day":
            return np.array([moment.weekday() for moment in moments], int)
        # Weekend hours stand apart once the reference holds enough of them.
        apart = len(self._held_out.periods) >= 14 * 24
        return np.array([moment.hour + 24 * (apart and moment.weekday() >= 5) for moment in moments], int)


def _pattern(values: Array, seasons: Array, season: int) -> _Pattern:
    """Seasons count only where they clearly explain the values; else they would just add noise."""
    kept = _ordinary(values - np.median(values))
    pooled = _Pattern(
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
    kept = _ordinary(values - medians[groups]) | (counts[groups] < _LEAST_PER_SEASON)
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
    return _Pattern(means[own], deviation, freedom, len(values), True)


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


def _t_quantile(tail: float, freedom: int) -> float:
    """Student's t by Wallace's approximation: a deviation from few windows may be well short of the truth."""
    z, nu = -NormalDist().inv_cdf(tail), max(freedom, 4)
    return math.sqrt(nu * math.expm1(z**2 * (nu - 1.5) / (nu - 1) ** 2))


def _skewed_quantile(tail: float, freedom: int) -> float:
    """In deviations above the mean of |t|: a length along one direction, the most skewed that one can be."""
    return (_t_quantile(tail / 2, freedom) - math.sqrt(2 / math.pi)) / math.sqrt(1 - 2 / math.pi)
