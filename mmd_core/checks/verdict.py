"""From a window's tests to its check: adjusted p-values, the status, the alert and the message."""

from collections.abc import Mapping
from dataclasses import dataclass

from mmd_core.alerts.messages import column_faults, column_warnings, describe_drift
from mmd_core.alerts.novelty import find_novelty
from mmd_core.alerts.profiles import Explainer, shortened
from mmd_core.alerts.thresholds import Thresholds, Volume
from mmd_core.batches.columns import Feature
from mmd_core.batches.tallies import Segment, Tally
from mmd_core.checks.baseline import Baseline
from mmd_core.checks.due import Inputs
from mmd_core.checks.results import (
    DRIFT,
    INSUFFICIENT_DATA,
    NO_DATA,
    NO_DRIFT_DETECTED,
    Check,
    FeatureDrift,
    SegmentResult,
)
from mmd_core.checks.testing import Tested
from mmd_core.checks.usual import HeldOut
from mmd_core.config.monitors import Monitor
from mmd_core.errors import listing
from mmd_core.sources.time.windows import Window
from mmd_core.stats.analysis import Analysis
from mmd_core.stats.budget import Adjusted, adjust


@dataclass(frozen=True)
class Findings:
    """All that was measured of one window. `tests` gives a segment's test, or why it had none."""

    window: Window
    cause: str
    inputs: Inputs
    features: tuple[Feature, ...]
    reference: Tally
    current: Tally
    usual_rows_by_period: dict[int, int]
    untimed_rows: int
    baseline: Baseline | None
    held_out: HeldOut
    tests: Mapping[Segment | None, Tested | str]


def conclude(monitor: Monitor, found: Findings) -> Check:
    analyses = {segment: test.analysis for segment, test in found.tests.items() if isinstance(test, Tested)}
    series, absent = len(analyses) * (len(found.features) + 1), {name for name, _ in found.reference.faults}
    thresholds = Thresholds(monitor, found.window, found.held_out, series, absent)
    adjusted = _adjust(analyses) if analyses else None
    scales = found.baseline.encoding.scales if found.baseline and analyses else {}
    explainers = {
        feature.name: Explainer(feature, scales[feature.name], found.reference, found.current)
        for feature in found.features
        if scales
    }
    segments = tuple(
        _segment_result(monitor, found, segment, adjusted, thresholds, explainers) for segment in found.tests
    )
    whole = segments[0]
    status = whole.status
    if whole.tested and adjusted:
        status = DRIFT if adjusted.p_value <= monitor.alpha else NO_DRIFT_DETECTED

    volume = thresholds.volume(found.usual_rows_by_period)
    causes = column_faults(found.features, found.current) + _volume_faults(
        monitor, found, volume, segments, thresholds
    )
    if any(segment.alert for segment in segments):
        causes.append(
            ("unusual_drift", describe_drift(segments, status, {name for name, _ in found.current.faults}))
        )
    sentences = [sentence for _, sentence in causes if sentence]
    if not sentences:
        sentences = [whole.reason or describe_drift(segments, status, set())]
    return Check(
        window=found.window,
        cause=found.cause,
        inputs=found.inputs,
        status=status,
        alert_reasons=tuple(dict.fromkeys(reason for reason, _ in causes)),
        message=" ".join(sentences),
        warnings=_warnings(found, whole),
        p_value=adjusted.p_value if adjusted and whole.tested else None,
        usual_rows=volume.usual if volume else None,
        baseline=found.baseline if analyses else None,
        segments=segments,
        profiles=tuple(explainers[name].profile(own) for name, own in analyses[None].features.items())
        if whole.tested
        else (),
    )


def _adjust(analyses: Mapping[Segment | None, Analysis]) -> Adjusted:
    families: dict[str | None, dict[str | None, Analysis]] = {}
    for segment, analysis in analyses.items():
        column, label = (segment.column, segment.label) if segment else (None, None)
        families.setdefault(column, {})[label] = analysis
    return adjust(list(families.values()))


def _segment_result(
    monitor: Monitor,
    found: Findings,
    segment: Segment | None,
    adjusted: Adjusted | None,
    thresholds: Thresholds,
    explainers: dict[str, Explainer],
) -> SegmentResult:
    test, label = found.tests[segment], segment.label if segment else None
    rows = (found.reference.rows_in(segment), found.current.rows_in(segment))
    if isinstance(test, str) or adjusted is None or found.baseline is None:
        return SegmentResult(segment, INSUFFICIENT_DATA if rows[1] else NO_DATA, rows, str(test))
    features, scales = [], found.baseline.encoding.scales
    for name, own in test.analysis.features.items():
        p_adjusted = adjusted.features[label, name]
        drifted = p_adjusted <= monitor.alpha
        change = explainers[name].change(own, whole=segment is None) if drifted else None
        quantiles = found.current.quantiles.get(name) if segment is None else None
        novelty = find_novelty(scales[name], own, quantiles)
        level = thresholds.level(segment, name, own.trend, scales[name].directions, novelty)
        features.append(FeatureDrift(name, own.trend, own.scores.p_value, p_adjusted, drifted, level, change))
    # Strong changes tie at the smallest p-value, so how unusual or how large they are settles their order.
    features.sort(key=lambda own: (-own.alert * own.excess, own.p_adjusted, own.p_value, -own.trend.mmd2))
    status = DRIFT if adjusted.segments[label] <= monitor.alpha else NO_DRIFT_DETECTED
    level = thresholds.level(
        segment, None, test.analysis.trend, sum(own.directions for own in scales.values())
    )
    return SegmentResult(segment, status, rows, None, test, adjusted.segments[label], level, tuple(features))


def _volume_faults(
    monitor: Monitor,
    found: Findings,
    volume: Volume | None,
    segments: tuple[SegmentResult, ...],
    thresholds: Thresholds,
) -> list[tuple[str, str]]:
    rows, whole = found.current.rows, segments[0]
    if volume and rows > volume.most and rows >= monitor.min_rows:
        return [("rows_surged", f"Rows surged to {rows:,}; a usual window has {volume.usual:,.0f}.")]
    if not found.inputs.window_closed:
        return []
    if not whole.tested:
        usually_as_few = (
            volume is not None
            and volume.usual < monitor.min_rows
            and rows >= min(volume.least, round(volume.usual))
        )
        warming_up = bool(monitor.reference.trailing) and found.reference.rows < monitor.min_rows <= rows
        usual = f" A usual window has {volume.usual:,.0f} rows." if volume and rows < monitor.min_rows else ""
        return [] if usually_as_few or warming_up else [(whole.status, f"{whole.reason}{usual}")]
    if volume and rows < volume.least:
        return [("rows_collapsed", f"Rows collapsed to {rows:,}; a usual window has {volume.usual:,.0f}.")]
    gone = [
        shortened(own.segment.label)
        for own in segments
        if own.segment and not own.rows[1] and thresholds.is_expected(own.segment)
    ]
    return [("rows_collapsed", f"No rows in {listing(gone)}, which always had some.")] if gone else []


def _warnings(found: Findings, whole: SegmentResult) -> tuple[str, ...]:
    warnings = (
        [*found.baseline.warnings, *whole.tested.analysis.warnings] if found.baseline and whole.tested else []
    )
    warnings += column_warnings(found.reference, found.current)
    if found.untimed_rows:
        warnings.append(
            f"{found.untimed_rows:,} rows of the source have no time, and so belong to no window."
        )
    if not found.inputs.window_closed:
        warnings.append("The window has not ended; it is checked again when it has.")
    return tuple(warnings)
