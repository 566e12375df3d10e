"""One false-alarm budget over all rows, every segment, every feature and every pair."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from mmd_core.errors import ConfigError, listing
from mmd_core.stats import tuning
from mmd_core.stats.analysis import Analysis
from mmd_core.stats.fusion import Scores, fuse, step_down

Pair = tuple[str, str]

# More partners than this are counted, not named.
_PARTNERS_NAMED = 3


@dataclass(frozen=True)
class Adjusted:
    """Keyed by segment (None: all rows), by segment and feature, and by segment and pair."""

    p_value: float
    segments: dict[str | None, float]
    features: dict[tuple[str | None, str], float]
    pairs: dict[tuple[str | None, Pair], float] = field(default_factory=dict)


def require_enough_permutations(permutations: int, alpha: float, families: int = 1) -> None:
    if families / (permutations + 1) > alpha:
        shared = f", which {families - 1} segment columns share with the whole" * (families > 1)
        raise ConfigError(
            f"{permutations} permutations cannot give a p-value as small as alpha = {alpha}{shared}; "
            "raise `permutations`"
        )


def adjust(families: Sequence[Mapping[str | None, Analysis]]) -> Adjusted:
    """A family is the whole, or the segments of one column.

    Those segments share no rows, so their permutations line up into one joint null. Families overlap,
    and split the budget evenly. Nothing is significant unless the check as a whole is.
    """
    shares = len(families)
    overall = min(1.0, shares * min(map(_family_p_value, families)))

    def stepped(family: Mapping[str | None, Analysis], parts: list[Scores], budget: float = 1) -> list[float]:
        bounded = (_allowing_for_units(family, p) for p in step_down(parts))
        return [min(1.0, max(overall, shares * p / budget)) for p in bounded]

    adjusted = Adjusted(overall, {}, {}, {})
    for family in families:
        parts = family.items()
        adjusted.segments.update(
            zip(family, stepped(family, [part.overall for _, part in parts]), strict=True)
        )
        own = {(segment, name): own.scores for segment, part in parts for name, own in part.features.items()}
        adjusted.features.update(zip(own, stepped(family, list(own.values())), strict=True))
        paired = {(segment, pair): own.scores for segment, part in parts for pair, own in part.pairs.items()}
        unnamed = [part.weaker_pairs for _, part in parts if part.weaker_pairs]
        p_values = stepped(family, [*paired.values(), *unnamed], tuning.PAIR_BUDGET)
        adjusted.pairs.update(zip(paired, p_values, strict=False))
    return adjusted


def _may_share_units(family: Mapping[str | None, Analysis]) -> bool:
    return len(family) > 1 and any(part.layout.clustered for part in family.values())


def _family_p_value(family: Mapping[str | None, Analysis]) -> float:
    """Weak signs in many segments add up only where the segments are independent."""
    parts = [part.overall for part in family.values()]
    return (
        _allowing_for_units(family, min(step_down(parts)))
        if _may_share_units(family)
        else fuse(parts).p_value
    )


def _allowing_for_units(family: Mapping[str | None, Analysis], p_value: float) -> float:
    """A cluster or a time block may have rows in several segments, which are permuted apart.

    If the best of independent parts passes a mark with chance p, the parts' own chances sum to at most
    -log(1 - p). That sum bounds the chance however the parts depend on one another.
    """
    if not _may_share_units(family):
        return p_value
    return -math.log1p(-p_value) if p_value < 1 else 1.0


def changed_pairs(analysis: Analysis, alpha: float = 0.05) -> list[Pair]:
    """Within this one analysis, strongest first."""
    return [pair for (_, pair), p_value in adjust([{None: analysis}]).pairs.items() if p_value <= alpha]


def describe_pairs(analysis: Analysis, pairs: Sequence[Pair], shown: Callable[[str], str] = str) -> str:
    """`pairs` come strongest first. A feature that several of them share is the likely cause, and leads."""
    lead = max(pairs[0], key=lambda name: sum(name in pair for pair in pairs))
    partners = [shown(pair[pair[0] == lead]) for pair in pairs if lead in pair]
    strongest = analysis.pairs[pairs[0]]
    figures = f"{strongest.reference_correlation:z.2f} → {strongest.current_correlation:z.2f}"
    about = "correlation" if len(partners) == 1 else f"correlation with {partners[0]}"
    what = f"{shown(lead)} with {listing(partners, _PARTNERS_NAMED)} ({about} {figures})"
    others = [" with ".join(map(shown, pair)) for pair in pairs if lead not in pair]
    also = f", and {listing(others, _PARTNERS_NAMED)}" if others else ""
    return f"a change in how features move together: {what}{also}"


def joint_change(analysis: Analysis, alpha: float = 0.05) -> str:
    """Describe a significant change that no single feature accounts for."""
    if pairs := changed_pairs(analysis, alpha):
        return describe_pairs(analysis, pairs)
    together = min(own.p_value for own in (analysis.joint, analysis.dependence) if own)
    if len(analysis.features) > 1 and analysis.marginal.p_value > max(0.02, 2 * together):
        return "a change in how features move together (their dependence), with no feature changed on its own"
    return "a small change that no single feature accounts for"
