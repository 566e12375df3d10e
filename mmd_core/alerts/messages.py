"""Sentences on what the tests found and on the state of the columns."""

from collections.abc import Collection, Sequence

from mmd_core.alerts.profiles import shortened
from mmd_core.batches.batch import NEW_COLUMN
from mmd_core.batches.columns import MISSING_COLUMN, Feature
from mmd_core.batches.tallies import Tally
from mmd_core.checks.results import DRIFT, FeatureDrift, SegmentResult
from mmd_core.errors import listing
from mmd_core.stats.budget import joint_change

_FEATURES_NAMED = 3


def describe_drift(segments: Sequence[SegmentResult], status: str, told_already: Collection[str]) -> str:
    if status != DRIFT:
        return "No drift detected."
    alerting = [segment for segment in segments if segment.alert]
    unlearned = any(own.level and own.level.usual is None for own in alerting or segments[:1])
    basis = " No usual level could be learned, so min_effect is the threshold." if unlearned else ""
    if changes := _feature_alerts(alerting):
        named = [text for feature, text in changes if feature not in told_already]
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


def column_faults(features: Sequence[Feature], current: Tally) -> list[tuple[str, str]]:
    """An alert reason and a sentence for each column that is gone or of another type."""
    types = {feature.name: feature.type_name for feature in features}
    faults = [
        ("column_vanished", f"Column {name} has vanished (it was {types.get(name, 'a plain value')}).")
        if now == MISSING_COLUMN
        else (
            "column_retyped",
            f"Column {name} changed type from {types.get(name, 'a plain value')} to {now}.",
        )
        for name, now in current.faults
    ]
    named, rest = faults[:_FEATURES_NAMED], faults[_FEATURES_NAMED:]
    more = f"{len(rest)} more vanished or changed type."
    return named + [(reason, "" if index else more) for index, (reason, _) in enumerate(rest)]


def column_warnings(reference: Tally, current: Tally) -> list[str]:
    warnings = []
    if new := sorted(name for name, what in current.notes if what == NEW_COLUMN):
        warnings.append(f"New columns, not tested: {listing(new)}.")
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
    return warnings


def _feature_alerts(alerting: Sequence[SegmentResult]) -> list[tuple[str, str]]:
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
    return [(own.feature, f"{own.feature}{_place(segment)}: {own.change}") for segment, own in chosen]


def _place(result: SegmentResult) -> str:
    return f" in {shortened(result.segment.label)}" if result.segment else ""
