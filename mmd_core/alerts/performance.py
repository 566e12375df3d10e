"""Judging the model: when it does unusually badly, and what a window's drift is expected to do to it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from mmd_core.alerts.performance_wording import drop_sentence, effect_sentence, overdue_sentence
from mmd_core.alerts.results import Cause, Verdict
from mmd_core.batches.tallies import Segment
from mmd_core.config.model import ModelSettings
from mmd_core.errors import listing
from mmd_core.performance.assessing import MetricResult, SegmentPerformance

PERFORMANCE_DROPPED, LABELS_OVERDUE = "performance_dropped", "labels_overdue"
# These say nothing of the features, so a window that has only them still counts as a quiet one.
MODEL_REASONS = (PERFORMANCE_DROPPED, LABELS_OVERDUE)
MODEL_ERROR = "Model performance cannot be fully checked. "
_VOLUME_REASONS = ("no_data", "insufficient_data", "rows_collapsed", "rows_surged")
_SEGMENTS_NAMED = 2


@dataclass(frozen=True)
class ModelFindings:
    """`muted` holds the muted features, and None for the whole monitor.

    `is_relearning` holds just after an accept, while too few windows show the new normal.
    """

    segments: dict[Segment | None, SegmentPerformance] = field(default_factory=dict)
    errors: tuple[str, ...] = ()
    has_bad_outputs: bool = False
    labels_due: bool = False
    muted: frozenset[str | None] = frozenset()
    is_holiday: bool = False
    is_relearning: bool = False


def judge_model(verdict: Verdict, found: ModelFindings, settings: ModelSettings) -> Verdict:
    """The verdict on the drift, with what it means for the model."""
    warnings = [MODEL_ERROR + " ".join(found.errors)] if found.errors else []
    if not found.segments:
        return replace(verdict, warnings=(*warnings, *verdict.warnings))
    segments = {
        segment: replace(own, doubt=_broken_feed(verdict, found) or own.doubt)
        for segment, own in found.segments.items()
    }
    whole, drift = segments[None], [own for own in verdict.causes if own.reason not in _VOLUME_REASONS]
    causes = [*_drops(segments, found, settings)]
    if found.labels_due and whole.lacks_labels:
        causes.append(Cause(LABELS_OVERDUE, overdue_sentence(whole), broken=True, muted=None in found.muted))
    if whole.doubt:
        warnings.append(f"The estimate of performance cannot be trusted: {whole.doubt}.")
    if whole.is_lopsided:
        warnings.append("The labels so far favour one class, so realised performance is not judged yet.")

    harmed = [segment for segment, own in segments.items() if _is_harmed(own, settings)]
    is_doubted = any(segments.get(own.segment, whole).doubt for own in drift) or whole.doubt
    sentences = [verdict.message] if verdict.causes or not causes else []
    if drift and settings.only_harmful_drift and not (harmed or is_doubted):
        kept = tuple(own for own in verdict.causes if own.broken or own not in drift)
        verdict = replace(verdict, causes=kept, segments=tuple(own.silenced() for own in verdict.segments))
        sentences = [verdict.message if kept else f"No alert, as the drift is harmless: {verdict.message}"]
    if drift:
        place = next(iter(harmed), None)
        effect = effect_sentence(place, segments[place], _judged(segments[place], settings))
        # A drop of the estimate is the effect, and is not told twice.
        if not any(own.sentence.endswith(effect.partition(": ")[2] or effect) for own in causes):
            sentences.append(effect)
    sentences += [f"Muted: {own.sentence}" if own.muted else own.sentence for own in causes if own.sentence]
    return replace(
        verdict,
        causes=(*verdict.causes, *causes),
        message=" ".join(sentences),
        warnings=(*warnings, *verdict.warnings),
        performance=segments,
    )


def _broken_feed(verdict: Verdict, found: ModelFindings) -> str | None:
    if found.has_bad_outputs:
        return "some of the model's outputs are invalid"
    if not (broken := [own for own in verdict.causes if own.broken]):
        return None
    features = listing(dict.fromkeys(own.feature for own in broken if own.feature), 3)
    return f"the feed is broken ({features})" if features else "the feed is broken"


def _judged(found: SegmentPerformance, settings: ModelSettings) -> list[MetricResult]:
    return [own for own in found.metrics if settings.metrics is None or own.metric in settings.metrics]


def _is_harmed(found: SegmentPerformance, settings: ModelSettings) -> bool:
    return any(own.dropped for own in _judged(found, settings)) or any(
        own.estimated.moved > 0 for own in _judged(found, settings)[:1]
    )


def _drops(
    segments: dict[Segment | None, SegmentPerformance], found: ModelFindings, settings: ModelSettings
) -> Iterator[Cause]:
    """A drop over all rows speaks for its segments, unless it is confined to one of a column's."""
    dropped = {
        segment: metrics
        for segment, own in segments.items()
        if (metrics := [result for result in _judged(own, settings) if result.dropped])
    }
    columns = [segment.column for segment in dropped if segment]
    if None in dropped:
        dropped = {key: own for key, own in dropped.items() if not key or columns.count(key.column) == 1}
    for place, (segment, metrics) in enumerate(dropped.items()):
        unforeseen = [own for own in metrics if own.realised_dropped and own.below_estimate]
        # What the estimate foresees is a change of mix, which a holiday or a muted feature accounts for.
        if found.is_relearning or (found.is_holiday and not unforeseen):
            continue
        culprit = None if unforeseen else next(iter(segments[segment].harms), None)
        sentence = drop_sentence(segment, segments[segment], (unforeseen or metrics)[0])
        if place >= _SEGMENTS_NAMED:
            sentence = f"It dropped in {len(dropped) - place} more segments." * (place == _SEGMENTS_NAMED)
        yield Cause(PERFORMANCE_DROPPED, sentence, segment=segment, muted=bool(found.muted & {None, culprit}))
