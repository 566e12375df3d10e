"""What a calibration found, and what to do about it."""

import math
from dataclasses import dataclass
from typing import Self

from mmd_core.errors import listing

_Z_95 = 1.959964


@dataclass(frozen=True)
class Rate:
    """With its 95% Wilson interval. The rate is None where nothing could be tried."""

    count: int
    trials: int
    rate: float | None
    low: float
    high: float

    @classmethod
    def of(cls, count: int, trials: int) -> Self:
        if not trials:
            return cls(0, 0, None, 0.0, 1.0)
        centre = (count + _Z_95**2 / 2) / (trials + _Z_95**2)
        reach = _Z_95 * math.sqrt(count * (trials - count) / trials + _Z_95**2 / 4) / (trials + _Z_95**2)
        return cls(count, trials, count / trials, max(0.0, centre - reach), min(1.0, centre + reach))

    def __str__(self) -> str:
        if self.rate is None:
            return "not measured"
        return (
            f"{self.count} of {self.trials}, {self.rate:.0%} (95% interval {self.low:.0%} to {self.high:.0%})"
        )


@dataclass(frozen=True)
class DetectableShift:
    """A shift is None where no shift of that kind is noticed, as for a constant column."""

    feature: str
    unit: str
    standard_deviation: float | None
    smallest_detectable_shift: float | None
    smallest_alerting_shift: float | None


@dataclass(frozen=True)
class PlantedFault:
    """`smallest_alerting` is a share of the rows, or for a unit its error. None if no size alerts."""

    feature: str
    fault: str
    smallest_alerting: float | None


@dataclass(frozen=True)
class Calibration:
    monitor: str
    alpha: float
    usual_rows: int
    batch_rows: int
    reference_rows: int
    random_splits: Rate
    held_out_windows: Rate
    held_out_alerts: Rate
    alerting_windows: list[str]
    features: list[DetectableShift]
    warnings: list[str]
    planted_windows: int
    faults: list[PlantedFault]

    @property
    def advice(self) -> list[str]:
        advice = []
        if self.random_splits.low > self.alpha:
            advice.append(
                "Random splits are significant more often than alpha allows. Chance does that in one "
                "calibration of 40; if it stays so with more --repetitions, do not trust these p-values."
            )
        else:
            advice.append("On random splits, false alarms are in line with alpha.")
        if not self.held_out_windows.trials:
            advice.append(
                "The reference has no windows to hold out, so it cannot show how much real windows differ. "
                "Alerts rest on min_effect: set it above the estimates of windows that you know were fine."
            )
        elif self.held_out_windows.low > self.alpha:
            advice.append(
                "Real windows differ from each other by more than sampling noise, or their rows are "
                "dependent. Expect `drift` on many windows, and page on `alert`, never on the p-value."
            )
        else:
            advice.append(
                "Real windows differ no more than random splits do, so `drift` itself is news here."
            )
        if self.alerting_windows:
            advice.append(
                f"These reference windows would have alerted: {listing(self.alerting_windows)}. If they were "
                "fine, lower `sensitivity`; if not, the alerts are working."
            )
        numbers = [own for own in self.features if own.standard_deviation]
        if dull := [own.feature for own in numbers if (own.smallest_alerting_shift or math.inf) > 1]:
            advice.append(
                f"It takes a shift of over one standard deviation to alert on {listing(dull)}. To hear of "
                "less, raise `sensitivity`, or use a longer or calmer reference."
            )
        if not self.planted_windows:
            advice.append("No faults were planted: signals are judged once there are five other windows.")
        elif blind := [
            own.feature for own in self.faults if own.fault == "nulls" and (own.smallest_alerting or 1) > 0.1
        ]:
            advice.append(
                f"It takes over 10% more nulls to alert on {listing(blind)}. For a firm limit, set "
                "`max_nulls` under `[monitor.expect.COLUMN]`."
            )
        if self.batch_rows < 0.8 * self.usual_rows:
            advice.append(
                f"The splits had {self.batch_rows:,} rows where a usual window has {self.usual_rows:,}, so "
                f"real checks detect shifts about {math.sqrt(self.usual_rows / self.batch_rows):.1f} times "
                "smaller."
            )
        return [*advice, *self.warnings]
