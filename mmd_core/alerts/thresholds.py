"""The estimate above which a change is unusual for this data, and the row counts that are."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mmd_core.alerts.seasons import Seasons
from mmd_core.batches.plan import LEAST_WINDOWS
from mmd_core.batches.tallies import Segment
from mmd_core.config.monitors import Monitor
from mmd_core.reference.usual import Usual
from mmd_core.sources.time.windows import Window
from mmd_core.stats.patterns import LEAST_PER_SEASON, length_reach, length_variance, t_quantile
from mmd_core.stats.uncertainty import Estimate

# The share of ordinary windows that may alert, spread over all features and segments.
_ALERT_BUDGET = 0.005
# However steady the counts, nobody wants to be woken for less than half or twice the usual rows.
_LEAST_VOLUME_FACTOR = 2.0


@dataclass(frozen=True)
class Threshold:
    value: float
    usual: float | None
    basis: str


@dataclass(frozen=True)
class Volume:
    usual: float
    least: float
    most: float


@dataclass(frozen=True)
class Thresholds:
    """For one window. `series` counts the estimates that share the budget."""

    monitor: Monitor
    window: Window
    usual: Usual
    series: int

    @cached_property
    def seasons(self) -> Seasons:
        return Seasons.of(self.monitor, self.window, self.usual.periods)

    def threshold(
        self, segment: Segment | None, feature: str | None, estimate: Estimate, directions: float
    ) -> Threshold:
        """`directions` is roughly the number of independent ways in which the series can move."""
        settings, values = self.monitor.alert, self.usual.estimates.get((segment, feature))
        usable = np.zeros(0, bool)
        if values is not None:
            full = self.usual.rows[segment] >= min(self.monitor.min_rows, estimate.n_current / 2)
            usable = np.isfinite(values) & full & ~self.seasons.holidays
        if values is None or usable.sum() < LEAST_WINDOWS:
            why = f"fewer than {LEAST_WINDOWS} reference windows"
            if self.monitor.reference.source:
                why = f"a training set without times, and fewer than {LEAST_WINDOWS} windows since"
            return Threshold(
                settings.min_effect, None, f"min_effect, as no usual level can be learned: {why}"
            )
        # U is a squared length less what sampling alone adds to it. Put that back, and its root is
        # close enough to normal for a mean and a deviation to describe.
        noise, sampled = estimate.null_deviation / math.sqrt(2), self.usual.sampled[segment]
        inverse_size = 1 / np.median(sampled[usable]) + 1 / sampled.sum()
        usual_noise = min(noise * inverse_size / (1 / estimate.n_current + 1 / estimate.n_reference), 1.0)
        pattern, season = self.seasons.pattern(np.sqrt(np.maximum(values[usable] + usual_noise, 0)), usable)
        deviation = math.sqrt(
            length_variance(pattern, usual_noise, directions) + max(0.0, noise - usual_noise)
        )
        deviations = (
            length_reach(pattern, deviation, _ALERT_BUDGET / self.series, directions) / settings.sensitivity
        )
        # A window lies no further from a training set than from the usual windows, plus their own distance.
        standing = math.sqrt(self.usual.standing.get((segment, feature), 0.0))
        learned = float((standing + pattern.centre + deviations * deviation) ** 2 - usual_noise)
        usual = float(standing**2 + pattern.centre**2 - usual_noise)
        windows = f"{pattern.windows} {'production' if self.usual.standing else 'reference'} windows"
        if learned < settings.min_effect:
            return Threshold(settings.min_effect, usual, f"min_effect, above the level of {windows}")
        return Threshold(
            learned, usual, f"the usual level of {windows}{season}, plus {deviations:.1f} deviations"
        )

    def volume(self, rows_by_period: Mapping[int, int]) -> Volume | None:
        """On a log scale. Empty windows at either end are from before the source began, or an outage."""
        counts = np.array(list(rows_by_period.values()))
        seasons = Seasons.of(self.monitor, self.window, tuple(rows_by_period))
        begun = (np.cumsum(counts) > 0) & (np.cumsum(counts[::-1])[::-1] > 0) & ~seasons.holidays
        if begun.sum() < LEAST_PER_SEASON:
            return None
        pattern, _ = seasons.pattern(np.log1p(counts[begun]), begun)
        usual = math.expm1(pattern.centre)
        deviation = max(pattern.deviation, 1 / math.sqrt(usual + 1))
        reach = t_quantile(_ALERT_BUDGET / 2, pattern.freedom) * deviation / self.monitor.alert.sensitivity
        factor = max(_LEAST_VOLUME_FACTOR, math.exp(min(reach, 20)))
        return Volume(usual, (usual + 1) / factor - 1, (usual + 1) * factor)

    def expected(self, segments: Sequence[Segment]) -> list[Segment]:
        """Those that had enough rows for a test in every ordinary window that had any."""
        filled = self.usual.rows.get(None, np.zeros(len(self.usual.periods))) * ~self.seasons.holidays > 0
        return [
            own
            for own in segments
            if filled.sum() >= LEAST_WINDOWS
            and own in self.usual.rows
            and (self.usual.rows[own][filled] >= self.monitor.min_rows).all()
        ]
