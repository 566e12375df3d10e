"""A check is one strand of features, and one more for each that a mute or an accept sets apart.

So a feature that is known to have changed can neither alert nor hide anything through the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mmd_core.alerts.results import DRIFT, NO_DRIFT_DETECTED, SegmentResult, Verdict
from mmd_core.batches.plan import Plan
from mmd_core.checks.decisions import Decision
from mmd_core.checks.history import Recorded
from mmd_core.config.monitors import Reference
from mmd_core.config.settings import content_id
from mmd_core.reference.loading import select_reference
from mmd_core.reference.periods import accepted_stretches
from mmd_core.sources.time.windows import Window


@dataclass(frozen=True)
class Strand:
    """`accept` is the decision behind the plan's reference, if it is not the config's."""

    plan: Plan
    accept: Decision | None = None
    muted: bool = False

    def alerted(self, recorded: Recorded | None) -> frozenset[str | None]:
        """What alerted before it was accepted is the new normal."""
        judged_so = (
            recorded and recorded.inputs and (not self.accept or self.accept in recorded.inputs.decisions)
        )
        return recorded.alerted if recorded and judged_so else frozenset()


def strands_of(
    plan: Plan, window: Window, decisions: Sequence[Decision], past: Mapping[int, Recorded]
) -> list[Strand]:
    """The first strand speaks for the rows as a whole. `past` goes by period."""
    accepts = {own.feature: own for own in decisions if own.kind == "accept"}
    mutes = {own.feature for own in decisions if own.kind == "mute"}

    def strand(feature: str | None) -> Strand:
        own = Strand(plan, accepts.get(feature, accepts.get(None)), bool(mutes & {feature, None}))
        return replace(own, plan=_accepted(own, own.accept, window, feature, past)) if own.accept else own

    def narrowed(own: Strand, names: set[str], keep: bool) -> list[Strand]:
        found = {feature.name for feature in select_reference(own.plan, window)[0].reading.features}
        only = frozenset(found & names if keep else found - names)
        plan = replace(own.plan, only=only, apart=tuple(apart), reads_model=False)
        return [replace(own, plan=plan)] if only else []

    if not (apart := sorted(filter(None, {*accepts, *mutes}))):
        return [strand(None)]
    strands = narrowed(strand(None), set(apart), keep=False)
    return strands + [own for name in apart for own in narrowed(strand(name), {name}, keep=True)]


def _accepted(
    strand: Strand, accept: Decision, window: Window, feature: str | None, past: Mapping[int, Recorded]
) -> Plan:
    """The first windows since, up to a fortnight's, less any that has alerted against the earlier ones."""
    plan = strand.plan
    stretches = tuple(
        own
        for own in accepted_stretches(plan, accept.since, window)
        if not (alerted := strand.alerted(past.get(own.period))) or (feature and feature not in alerted)
    )
    reference = Reference(
        first=accept.since, through=accept.since, exceptions=plan.monitor.reference.exceptions
    )
    monitor = plan.monitor.model_copy(update={"reference": reference, "usual": None})
    return replace(plan, monitor=monitor, reference_parts=plan.parts, given=stretches, reads_model=False)


def joined(verdicts: Sequence[Verdict], alpha: float) -> Verdict:
    """Strands are tested apart, so they split the false-alarm budget evenly."""
    first, count = verdicts[0], len(verdicts)
    if count == 1:
        return first
    p_values = [min(1.0, count * own.p_value) for own in verdicts if own.p_value is not None]
    p_value = None if first.p_value is None else min(p_values)
    # The rows are the same in every strand, so only the first one's causes may be about them.
    causes = [first.causes, *([cause for cause in own.causes if cause.feature] for own in verdicts[1:])]

    def segment(result: SegmentResult) -> SegmentResult:
        others = [own for verdict in verdicts for own in verdict.segments if own.segment == result.segment]
        features = [
            replace(own, p_adjusted=(p := min(1.0, count * own.p_adjusted)), drifted=p <= alpha or own.alert)
            for other in others
            for own in other.features
        ]
        if result.p_adjusted is None:
            return result
        p_adjusted = min(1.0, *(count * own.p_adjusted for own in others if own.p_adjusted is not None))
        return replace(
            result,
            status=DRIFT if p_adjusted <= alpha else NO_DRIFT_DETECTED,
            p_adjusted=p_adjusted,
            features=tuple(sorted(features, key=lambda own: own.order)),
        )

    return replace(
        first,
        status=first.status if p_value is None else DRIFT if p_value <= alpha else NO_DRIFT_DETECTED,
        causes=tuple(cause for found in causes for cause in found),
        evidence=tuple(found for own in verdicts for found in own.evidence),
        remarks=tuple(dict.fromkeys(remark for own in verdicts for remark in own.remarks)),
        excused=any(own.excused for own in verdicts),
        p_value=p_value,
        recent_fingerprint=content_id([own.recent_fingerprint for own in verdicts])[:16],
        segments=tuple(map(segment, first.segments)),
        profiles=tuple(profile for own in verdicts for profile in own.profiles),
        signals=(
            *first.signals,
            *(signal for own in verdicts[1:] for signal in own.signals if signal.feature),
        ),
    )
