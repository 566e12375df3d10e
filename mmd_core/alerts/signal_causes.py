"""From unusual signals and broken rules to the causes of an alert."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from mmd_core.alerts.results import Cause, Verdict
from mmd_core.alerts.wording.signals import expectation_sentence, signal_sentence
from mmd_core.batches.columns import Feature
from mmd_core.config.expectations import Expectation
from mmd_core.signals.blaming import leading_signals
from mmd_core.signals.kinds import EXPECTATION_FAILED, KINDS, ROWS_MISSING, Signal

_TOLD = 3


def signal_causes(
    signals: Sequence[Signal], features: Sequence[Feature], others: Sequence[Cause], excused: bool
) -> list[Cause]:
    """Those that add to the `others`. A change of mix adds nothing to another cause of its column."""
    by_name = {own.name: own for own in features}
    told = {own.feature for own in others if own.broken and own.feature}
    leading = [own for own in leading_signals(signals) if own.feature not in told]
    if others or any(own.broken for own in leading):
        drifting = {own.feature for own in others}
        leading = [own for own in leading if own.broken or (own.feature and own.feature not in drifting)]
    return [
        Cause(
            reason := KINDS[own.signal].reason,
            signal_sentence(own, by_name.get(own.feature or "")),
            own.feature,
            own.segment,
            # On a holiday, hours without rows are a change of volume.
            own.broken and not (excused and reason == ROWS_MISSING),
        )
        for own in leading
    ]


def with_expectations(
    verdict: Verdict,
    signals: Sequence[Signal],
    rules: Mapping[str, Expectation],
    muted: Collection[str | None],
) -> Verdict:
    """Hard rules stand beside all else that a check finds. `muted` holds None if the whole monitor is."""
    causes = [
        Cause(
            EXPECTATION_FAILED,
            expectation_sentence(own, rules[str(own.feature)]),
            own.feature,
            broken=True,
            muted=None in muted or own.feature in muted,
        )
        for own in signals
        if own.unusual
    ]
    live = [own for own in causes if not own.muted]
    sentences = [first_sentences(live), verdict.message if verdict.alert or not live else ""]
    return replace(
        verdict,
        causes=(*causes, *verdict.causes),
        signals=(*signals, *verdict.signals),
        message=" ".join(filter(None, sentences)),
    )


def first_sentences(causes: Sequence[Cause]) -> str:
    more = [f"And {len(causes) - _TOLD} more."] if len(causes) > _TOLD else []
    return " ".join([*(own.sentence for own in causes[:_TOLD]), *more])
