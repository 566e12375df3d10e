"""One false-alarm budget over all rows, every segment and every feature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mmd_core.errors import ConfigError
from mmd_core.stats.analysis import Analysis
from mmd_core.stats.fusion import fuse, step_down


@dataclass(frozen=True)
class Adjusted:
    """Keyed by segment (None: all rows), and by segment and feature."""

    p_value: float
    segments: dict[str | None, float]
    features: dict[tuple[str | None, str], float]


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
    overall = min(
        1.0, shares * min(fuse([part.overall for part in family.values()]).p_value for family in families)
    )
    segments: dict[str | None, float] = {}
    features: dict[tuple[str | None, str], float] = {}
    for family in families:
        whole = step_down([part.overall for part in family.values()])
        segments |= {name: min(1.0, max(overall, shares * p)) for name, p in zip(family, whole, strict=True)}
        scores = {
            (segment, name): feature.scores
            for segment, part in family.items()
            for name, feature in part.features.items()
        }
        own = step_down(list(scores.values()))
        features |= {key: min(1.0, max(overall, shares * p)) for key, p in zip(scores, own, strict=True)}
    return Adjusted(overall, segments, features)


def joint_change(analysis: Analysis) -> str:
    """Describe a significant change that no single feature accounts for."""
    if len(analysis.features) > 1 and analysis.marginal.p_value > max(0.02, 2 * analysis.joint.p_value):
        return "a change in how features move together (their dependence), with no feature changed on its own"
    return "a small change that no single feature accounts for"
