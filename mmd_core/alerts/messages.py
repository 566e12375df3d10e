"""Sentences on what the tests found and on the state of the columns."""

import shlex
from collections.abc import Collection, Sequence

from mmd_core.alerts.profiles import shortened
from mmd_core.alerts.results import DRIFT, Cause, FeatureDrift, SegmentResult
from mmd_core.batches.batch import NEW_COLUMN
from mmd_core.batches.columns import MISSING_COLUMN, Feature
from mmd_core.batches.tallies import Segment, Tally
from mmd_core.errors import listing
from mmd_core.stats.budget import joint_change

_FEATURES_NAMED = 3
_DRIFT = "unusual_drift"


def describe_drift(segments: Sequence[SegmentResult], status: str, told_already: Collection[str]) -> str:
    if status != DRIFT:
        return "No drift detected."
    alerting = [segment for segment in segments if segment.alert]
    unlearned = any(own.threshold and own.threshold.usual is None for own in alerting or segments[:1])
    basis = " No usual level could be learned, so min_effect is the threshold." if unlearned else ""
    if changes := _feature_alerts(alerting):
        named = [text for feature, _, text in changes if feature not in told_already]
        more = f"; and {len(named) - _FEATURES_NAMED} more" if len(named) > _FEATURES_NAMED else ""
        return f"{'; '.join(named[:_FEATURES_NAMED])}{more}.{basis}" if named else ""

    changed = next((own for own in (*alerting, *segments) if own.tested and own.status == DRIFT), segments[0])
    assert changed.tested is not None
    drifted = [own for own in changed.features if own.drifted]
    where = _place(changed)
    if not drifted:
        what = joint_change(changed.tested.analysis)
    elif alerting:
        what = "; ".join(f"{own.feature}: {own.change}" for own in drifted[:_FEATURES_NAMED])
    else:
        what = listing((own.feature for own in drifted), _FEATURES_NAMED)
    if alerting:
        return f"Unusual drift over all features{where}: {what}.{basis}"
    return f"Drift{where} {'below min_effect' if unlearned else 'within the usual level'}: {what}."


def drift_causes(segments: Sequence[SegmentResult]) -> list[Cause]:
    """One for each feature that alerts; with none, one for the features jointly."""
    alerting = [segment for segment in segments if segment.alert]
    causes = [Cause(_DRIFT, f"{text}.", name, segment) for name, segment, text in _feature_alerts(alerting)]
    joint = [Cause(_DRIFT, describe_drift(segments, DRIFT, ()), None, own.segment) for own in alerting[:1]]
    return causes or joint


def column_faults(features: Sequence[Feature], current: Tally) -> list[Cause]:
    """One for each column that is gone or of another type. Past the first few, one sentence counts them."""
    types, causes = {feature.name: feature.type_name for feature in features}, []
    for index, (name, now) in enumerate(current.faults):
        before = types.get(name, "a plain value")
        reason, sentence = "column_retyped", f"Column {name} changed type from {before} to {now}."
        if now == MISSING_COLUMN:
            reason, sentence = "column_vanished", f"Column {name} has vanished (it was {before})."
        if index >= _FEATURES_NAMED:
            sentence = f"{len(current.faults) - index} more vanished or changed type." * (
                index == _FEATURES_NAMED
            )
        causes.append(Cause(reason, sentence, name, broken=True))
    return causes


def new_columns(current: Tally) -> list[str]:
    new = sorted(name for name, what in current.notes if what == NEW_COLUMN)
    return [f"New columns, not tested: {listing(new)}."] if new else []


def lacking_features(monitor: str, names: Sequence[str]) -> list[str]:
    return [
        f"{name} is not tested, as the reference lacks it. Give it a reference of its own with `mmd-monitor "
        f"accept CONFIG --monitor {shlex.quote(monitor)} --feature {shlex.quote(name)} --since DAY --reason "
        "new`, or move `reference` to data that has it."
        for name in names
    ]


def column_warnings(reference: Tally, current: Tally) -> list[str]:
    warnings = []
    if faults := [f"{name} is {what}" for name, what in reference.faults]:
        warnings.append(
            f"In part of the reference, {listing(faults)}. That blunts the test: move `reference`."
        )
    for side, counted in (("reference", reference), ("current", current)):
        odd = [
            f"{name} ({count:,} {what})"
            for name, column in counted.columns.items()
            for what, count in (("NaN", column.nans), ("infinite", column.infinite))
            if count
        ]
        if odd:
            warnings.append(f"Some {side} values are not finite: {listing(odd)}.")
        bad = [
            f"{name} ({cells.total():,}: {listing((repr(text) for text, _ in cells.most_common()), 3)})"
            for name, column in counted.columns.items()
            if (cells := column.unreadable)
        ]
        if bad:
            warnings.append(f"Some {side} cells are not numbers, and count as nulls: {listing(bad)}.")
    return warnings


def _feature_alerts(alerting: Sequence[SegmentResult]) -> list[tuple[str, Segment | None, str]]:
    """Each alerting feature once, the most unusual first. A fault confined to one segment names it."""
    places: dict[str, list[tuple[SegmentResult, FeatureDrift]]] = {}
    for segment in alerting:
        for own in segment.features:
            if own.alert:
                places.setdefault(own.feature, []).append((segment, own))
    chosen = []
    for found in places.values():
        columns = [segment.segment.column for segment, _ in found if segment.segment]
        widespread = found[0][0].segment is None and all(columns.count(column) > 1 for column in columns)
        chosen.append(
            found[0]
            if widespread
            else max(found, key=lambda entry: (entry[0].segment is not None, entry[1].excess))
        )
    chosen.sort(key=lambda entry: -entry[1].excess)
    return [
        (own.feature, segment.segment, f"{own.feature}{_place(segment)}: {own.change}")
        for segment, own in chosen
    ]


def _place(result: SegmentResult) -> str:
    return f" in {shortened(result.segment.label)}" if result.segment else ""
