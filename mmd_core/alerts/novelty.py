"""Signs of a broken feed. How far ordinary windows stray from the reference says little about these."""

from dataclasses import dataclass

from mmd_core.stats.analysis import FeatureAnalysis
from mmd_core.stats.scales import CategoryScale, Scale

# How many times its share in the reference a kind of value must take to be novel.
_RISE = 50
# A trailing reference may have crept up to a fence that was set long ago; values past it are then not wild.
_CROWDED = 0.05


@dataclass(frozen=True)
class Novelty:
    """Shares of the current rows, and whether nearly all of its numbers are one value."""

    nulls: float
    wild: float = 0.0
    new_categories: float = 0.0
    constant: bool = False


def find_novelty(scale: Scale, analysis: FeatureAnalysis, quantiles: list[float] | None) -> Novelty:
    """`quantiles` are the current side's, where they are known."""
    before, now = (counts / counts.sum() for counts in (analysis.reference_counts, analysis.current_counts))
    novel = now * (now > _RISE * before)
    if isinstance(scale, CategoryScale):
        return Novelty(now[-1], new_categories=novel[len(scale.known) : -1].sum())
    wild = sum(novel[outside] for outside, inside in ((0, 1), (-2, -3)) if before[inside] < _CROWDED)
    return Novelty(now[-1], wild, constant=quantiles is not None and quantiles[0] == quantiles[-1])
