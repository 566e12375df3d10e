"""From unusual signals and broken rules to the causes of an alert."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from mmd_core.alerts.results import Cause, Verdict
from mmd_core.alerts.wording.signals import expectation_sentence, signal_sentence
from mmd_core.batches.columns import Feature
from mmd_core.config.expectations import Expectation
from mmd_core.signals.blaming import leading_signals
from mmd_core.signals.kinds import EXPECTATION_FAILED, KINDS, ROWS_MISSING, Signal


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
            "" if _mirrors(own, leading) else signal_sentence(own, by_name.get(own.feature or "")),
            own.feature,
            own.segment,
            # On a holiday, hours without rows are a change of volume.
            own.broken and not (excused and reason == ROWS_MISSING),
            symptom=_symptom(own, by_name.get(own.feature or "")),
        )
        for own in leading
    ]


def with_sentences(signals: Sequence[Signal], features: Sequence[Feature]) -> tuple[Signal, ...]:
    """Every unusual signal is stored with its words, also where another of its column is the cause."""
    by_name: dict[str | None, Feature] = {own.name: own for own in features}
    return tuple(
        own._replace(sentence=signal_sentence(own, by_name.get(own.feature))) if own.unusual else own
        for own in signals
    )


def with_expectations(
    verdict: Verdict,
    signals: Sequence[Signal],
    rules: Mapping[str, Expectation],
    muted: Collection[str | None],
) -> Verdict:
    """Hard rules stand beside all else that a check finds. `muted` holds None if the whole monitor is."""
    signals = [
        own._replace(sentence=expectation_sentence(own, rules[str(own.feature)])) if own.unusual else own
        for own in signals
    ]
    causes = [
        Cause(
            EXPECTATION_FAILED,
            own.sentence,
            own.feature,
            broken=True,
            muted=None in muted or own.feature in muted,
        )
        for own in signals
        if own.sentence
    ]
    return replace(verdict, causes=(*causes, *verdict.causes), signals=(*signals, *verdict.signals))


def _mirrors(signal: Signal, signals: list[Signal]) -> bool:
    """Whether an earlier one tells of the same broken pair, from its other column."""
    mirror = (signal.segment, signal.value, "mismatch", signal.feature)
    return signal.signal == "mismatch" and mirror in [own[:4] for own in signals[: signals.index(signal)]]


def _symptom(signal: Signal, feature: Feature | None) -> str:
    is_new = (
        signal.signal == "spike" and feature and feature.kind == "category" and not signal.reference_share
    )
    return "new_categories" if is_new else signal.signal
