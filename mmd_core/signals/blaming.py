"""One fault moves many signals. This finds the one that says it best, and the column and segment at fault."""

from collections import Counter
from collections.abc import Sequence

from mmd_core.signals.kinds import KINDS, UNUSUAL_VALUES, Signal

# A fault is confined to a segment that has this part of the rows in excess, and less of all rows.
_CONFINED = 0.85
# Of a column's unusual signals, a plainer one leads if it counts this part of the rows that any does.
_MOST_OF_THEM = 0.6
# A fault of whole rows leads unless a column's is this many times as strong, and so more likely its cause.
_WHOLE_ROWS_LEAD = 3
# Faults that take values away, and the part of their rows that may then equal a row of the window before.
_ERASING, _ALIKE_BY_CHANCE = ("nulls", "lone_nulls", "spike", "rounded"), 0.5


def blame_pairs(signals: list[Signal]) -> list[Signal]:
    """A broken pair stays unusual for the column with a fault of its own, or else more broken pairs."""
    unusual = [own for own in signals if own.unusual]
    if not any(own.signal == "mismatch" for own in unusual):
        return signals
    faulty = {own.feature for own in unusual if KINDS[own.signal].reason == UNUSUAL_VALUES}
    pairs = [own for own in signals if own.signal == "mismatch"]
    broken = Counter((own.segment, own.feature) for own in pairs if own.unusual)
    sound = Counter((own.segment, own.feature) for own in pairs if (own.score or 0) < 2)

    def is_cleared(own: Signal) -> bool:
        first, second = (
            (name in faulty, broken[own.segment, name], -sound[own.segment, name])
            for name in (own.feature, own.value)
        )
        return first < second

    return [
        own._replace(unusual=False) if own.unusual and own.signal == "mismatch" and is_cleared(own) else own
        for own in signals
    ]


def leading_signals(signals: Sequence[Signal]) -> list[Signal]:
    """One for each column at fault and each fault of whole rows, or for each segment that it is confined to.

    Changes of mix come last, as other faults bring them about.
    """
    groups: dict[tuple[str | None, str], list[Signal]] = {}
    for own in signals:
        if own.unusual:
            groups.setdefault((own.feature, "" if own.feature else KINDS[own.signal].reason), []).append(own)
    leading = [own for group in groups.values() for own in _by_place(group)]
    leading = [own for own in leading if not _made_alike(own, leading)]
    return sorted(
        leading, key=lambda own: (not own.broken, -_strength(own) * (1 if own.feature else _WHOLE_ROWS_LEAD))
    )


def _made_alike(signal: Signal, leading: Sequence[Signal]) -> bool:
    """Rows that a column's fault has made alike are no second fault."""
    if signal.signal == "replayed":
        return any(
            not own.segment and own.signal in _ERASING and signal.share < _ALIKE_BY_CHANCE * own.share
            for own in leading
        )
    return signal.signal in ("copies", "recurring") and any(own.feature for own in leading)


def _by_place(group: list[Signal]) -> list[Signal]:
    first = _plainest([own for own in group if own.segment is None] or group)
    if first.segment is None:
        confined = [
            own
            for own in group
            if own[2:4] == first[2:4] and own.rows < _CONFINED * first.rows
            if _excess(own) / _excess(first) > _CONFINED
        ]
        if not confined:
            return [first]
        first = min(confined, key=lambda own: own.rows)
    assert first.segment is not None
    column = first.segment.column
    others = sorted({own.segment for own in group if own.segment and own.segment.column == column})
    rest = [segment for segment in others if segment != first.segment]
    return [first, *(_plainest([own for own in group if own.segment == segment]) for segment in rest)]


def _plainest(group: list[Signal]) -> Signal:
    if not (broken := [own for own in group if own.broken]):
        return max(group, key=_strength)
    least, order = _MOST_OF_THEM * max(abs(_excess(own)) for own in broken), list(KINDS)
    large = [own for own in broken if abs(_excess(own)) >= least]
    return min(large, key=lambda own: (order.index(own.signal), -_strength(own)))


def _strength(signal: Signal) -> float:
    return abs(signal.score or 0)


def _excess(signal: Signal) -> float:
    return signal.hits - signal.usual_share * signal.rows or 1e-9
