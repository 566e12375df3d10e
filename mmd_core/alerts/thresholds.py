"""The level above which a change is unusual for this data, and the row counts that are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmd_core.alerts.novelty import Novelty
from mmd_core.batches.tallies import Segment
from mmd_core.checks.usual import LEAST_WINDOWS, HeldOut
from mmd_core.config.monitors import Monitor
from mmd_core.sources.time.windows import Calendar, Window, from_micros
from mmd_core.stats.arrays import Array
from mmd_core.stats.patterns import (
    LEAST_PER_SEASON,
    fit_pattern,
    length_reach,
    length_variance,
    skewed_quantile,
    t_quantile,
)
from mmd_core.stats.uncertainty import Estimate

# The share of ordinary windows that may alert, spread over all features and segments.
_ALERT_BUDGET = 0.005
_CHURN_MARGIN = 4.0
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


class Thresholds:
    """The thresholds for one window."""

    def __init__(
        self, monitor: Monitor, window: Window, held_out: HeldOut, series: int, partly_absent: set[str]
    ) -> None:
        self._partly_absent = partly_absent
        self._monitor, self._held_out, self._series = monitor, held_out, series
        self._calendar = Calendar(monitor.window, monitor.timezone)
        self._start = window.span[0]
        self._reference_seasons, self._season = self._seasons(held_out.periods)

    def level(
        self,
        segment: Segment | None,
        feature: str | None,
        estimate: Estimate,
        directions: float,
        novelty: Novelty | None = None,
    ) -> Level:
        """`directions` is roughly the number of independent ways in which the series can move."""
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
        pattern = fit_pattern(
            np.sqrt(np.maximum(values[usable] + usual_noise, 0)),
            self._reference_seasons[usable],
            self._season,
        )
        deviation = math.sqrt(
            length_variance(pattern, usual_noise, directions) + max(0.0, noise - usual_noise)
        )
        reach = length_reach(pattern, deviation, _ALERT_BUDGET / self._series, directions)
        deviations = reach / settings.sensitivity
        learned = float((pattern.centre + deviations * deviation) ** 2 - usual_noise)
        usual = float(pattern.centre**2 - usual_noise)
        if learned < settings.min_effect:
            return Level(
                usual,
                settings.min_effect,
                f"min_effect, above the level of {pattern.windows} reference windows",
            )
        if novelty and feature:
            nulls = self._held_out.null_rates[segment, feature]
            # Windows from before a column was added do not make its nulls usual.
            present = usable & ((nulls < 1) | (feature not in self._partly_absent))
            null_change = self._null_change(
                nulls, present if present.sum() > 1 else usable, novelty.nulls, estimate.n_current
            )
            if (lowered := self._for_novelty(feature, novelty, null_change, usual)) < learned:
                return Level(usual, lowered, "values that the reference lacks")
        season = (
            {"day": " for this weekday", "hour": " for this hour"}[self._monitor.window]
            if pattern.seasonal
            else ""
        )
        basis = f"the usual level of {pattern.windows} reference windows{season}"
        return Level(usual, learned, f"{basis}, plus {deviations:.1f} deviations")

    def _null_change(self, rates: Array, usable: Array, now: float, rows: int) -> float:
        """How far the null rate is from its usual one; 0 while reference windows stray as far."""
        # On this scale sampling noise is the same at every rate.
        pattern = fit_pattern(
            np.arcsin(np.sqrt(rates[usable])), self._reference_seasons[usable], self._season
        )
        deviations = (
            skewed_quantile(_ALERT_BUDGET / self._series, pattern.freedom) / self._monitor.alert.sensitivity
        )
        reach = deviations * max(pattern.deviation, 0.5 / math.sqrt(rows))
        unusual = abs(math.asin(math.sqrt(now)) - pattern.centre) > reach
        return (now - math.sin(pattern.centre) ** 2) * unusual

    def _for_novelty(self, feature: str, novelty: Novelty, null_change: float, usual: float) -> float:
        """Rows that move to a value of their own add about their share, squared, to U."""
        settings = self._monitor.alert
        stuck = novelty.constant and feature not in self._held_out.sometimes_constant
        if stuck or null_change**2 + novelty.wild**2 > settings.min_effect:
            return settings.min_effect
        # Where every window brings categories of its own, the usual level already holds them.
        threshold = max(settings.min_effect, _CHURN_MARGIN * usual / settings.sensitivity)
        return threshold if novelty.new_categories**2 > threshold else math.inf

    def volume(self, rows_by_period: dict[int, int]) -> Volume | None:
        """On a log scale. Empty windows at either end are from before the source began, or an outage."""
        counts = np.array(list(rows_by_period.values()))
        begun = (np.cumsum(counts) > 0) & (np.cumsum(counts[::-1])[::-1] > 0)
        if begun.sum() < LEAST_PER_SEASON:
            return None
        seasons, season = self._seasons(list(rows_by_period))
        pattern = fit_pattern(np.log1p(counts[begun]), seasons[begun], season)
        usual = math.expm1(pattern.centre)
        deviation = max(pattern.deviation, 1 / math.sqrt(usual + 1))
        reach = t_quantile(_ALERT_BUDGET / 2, pattern.freedom) * deviation / self._monitor.alert.sensitivity
        factor = max(_LEAST_VOLUME_FACTOR, math.exp(min(reach, 20)))
        return Volume(usual, (usual + 1) / factor - 1, (usual + 1) * factor)

    def is_expected(self, segment: Segment) -> bool:
        """Whether the segment had enough rows for a test in every reference window that had any."""
        rows, whole = self._held_out.rows.get(segment), self._held_out.rows.get(None)
        if rows is None or whole is None or np.count_nonzero(whole) < LEAST_WINDOWS:
            return False
        return bool((rows[whole > 0] >= self._monitor.min_rows).all())

    def _seasons(self, periods: Sequence[int]) -> tuple[Array, int]:
        """Those of `periods`, and the window's own."""
        if self._monitor.window not in ("day", "hour"):
            return np.zeros(len(periods), int), 0
        moments = [self._calendar.local(from_micros(period)) for period in (*periods, self._start)]
        # Weekend hours stand apart once there are enough of them.
        apart = len(periods) >= 14 * 24
        *seasons, own = (
            moment.weekday()
            if self._monitor.window == "day"
            else moment.hour + 24 * (apart and moment.weekday() >= 5)
            for moment in moments
        )
        return np.array(seasons, int), own
