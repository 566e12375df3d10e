"""A finished check, as it is handed to the warehouse."""

from dataclasses import dataclass

from mmd_core.alerts.profiles import Profile
from mmd_core.alerts.thresholds import Level
from mmd_core.batches.tallies import Segment
from mmd_core.checks.baseline import Baseline
from mmd_core.checks.due import Inputs
from mmd_core.checks.testing import Tested
from mmd_core.sources.time.windows import Window
from mmd_core.stats.uncertainty import Estimate

DRIFT, NO_DRIFT_DETECTED = "drift", "no_drift_detected"
INSUFFICIENT_DATA, NO_DATA, FAILED = "insufficient_data", "no_data", "failed"


@dataclass(frozen=True)
class FeatureDrift:
    feature: str
    trend: Estimate
    p_value: float
    p_adjusted: float
    drifted: bool
    level: Level
    change: str | None

    @property
    def alert(self) -> bool:
        return self.drifted and self.trend.mmd2 > self.level.threshold

    @property
    def excess(self) -> float:
        return self.trend.mmd2 / max(self.level.threshold, 1e-12)


@dataclass(frozen=True)
class SegmentResult:
    """A segment of None is all rows. `features` come most changed first. `reason` says why it is untested."""

    segment: Segment | None
    status: str
    rows: tuple[int, int]
    reason: str | None = None
    tested: Tested | None = None
    p_adjusted: float | None = None
    level: Level | None = None
    features: tuple[FeatureDrift, ...] = ()

    @property
    def joint_alert(self) -> bool:
        return bool(
            self.tested
            and self.level
            and self.status == DRIFT
            and self.tested.analysis.trend.mmd2 > self.level.threshold
        )

    @property
    def alert(self) -> bool:
        return self.joint_alert or any(feature.alert for feature in self.features)


@dataclass(frozen=True)
class Check:
    """The first of `segments` is all rows. A failed check has none."""

    window: Window
    cause: str
    inputs: Inputs
    status: str
    alert_reasons: tuple[str, ...]
    message: str
    warnings: tuple[str, ...] = ()
    p_value: float | None = None
    usual_rows: float | None = None
    baseline: Baseline | None = None
    segments: tuple[SegmentResult, ...] = ()
    profiles: tuple[Profile, ...] = ()
