"""Combining many statistics over the same permutations, and sharing one false-alarm budget among them.

A score array holds the observed value first and then the permuted ones. Each step here treats all
of them alike, which is what keeps the p-values exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mmd_core.stats import tuning
from mmd_core.stats.arrays import Array

_NO_EVIDENCE = -1e3


@dataclass(frozen=True)
class Scores:
    """Roughly -log(p) for each labelling. Values within `tolerance` are ties."""

    values: Array
    tolerance: float

    @property
    def p_value(self) -> float:
        return int(np.count_nonzero(self.values >= self.values[0] - self.tolerance)) / len(self.values)


@dataclass(frozen=True)
class Tails:
    """For each statistic, an exponential tail fitted to its null draws, which puts them all on one scale.

    Ranks would tie at 1 / (permutations + 1) and could never single out one feature of 500.
    """

    starts: Array
    slopes: Array
    share: float

    @classmethod
    def fit(cls, null_draws: Array, least_slope: Array | float) -> Self:
        count = null_draws.shape[1]
        tail = max(1, count // tuning.TAIL_PART)
        top = np.partition(null_draws, -tail - 1)[:, -tail - 1 :]
        # The largest draw is left out, as under real drift it is the observed one.
        excess = top - top[:, :1]
        slopes = (excess.sum(axis=1) - excess.max(axis=1)) / max(1, tail - 1)
        return cls(top[:, :1], np.maximum(slopes, least_slope)[:, None], tail / count)

    def scores(self, statistics: Array) -> Array:
        return (statistics - self.starts) / self.slopes - np.log(self.share)


def band_pass(statistics: Array, overlaps: Sequence[float]) -> None:
    """Take from each kernel of a ladder what the next wider one sees, leaving the detail at its own scale.

    A narrow Gaussian responds to every coarser scale as well, which is only noise when the change is fine.
    """
    if overlaps:
        statistics[1:] -= np.reshape(overlaps, (-1, 1)) * statistics[:-1]


def fuse_kernels(
    statistics: Array, null_draws: Array, tolerance: Array, groups: Sequence[tuple[slice, Sequence[float]]]
) -> list[Scores]:
    """The weighted average of each group of kernels' scores.

    The null draws leave out the rows with fixed labels, so a kernel that those rows favour keeps its head
    start: this is how the selection rows weigh the kernels and features.
    """
    alive = np.ptp(statistics, axis=1) > tolerance
    tails = Tails.fit(null_draws, np.where(alive, statistics.std(axis=1) / 4, 1.0))
    scores, ties = tails.scores(statistics), tolerance / tails.slopes[:, 0]
    fused = []
    for kernels, weights in groups:
        if (own := alive[kernels]).any():
            values = log_mean_exp(scores[kernels][own], np.array(weights)[own])
            fused.append(Scores(values, float(ties[kernels][own].max())))
        else:
            fused.append(Scores(np.full(scores.shape[1], _NO_EVIDENCE), 0.0))
    return fused


def fuse(parts: Sequence[Scores], weights: Sequence[float] | None = None) -> Scores:
    """The harmonic mean of the parts' rough p-values, so many weak signs add up."""
    return Scores(
        log_mean_exp(np.array([part.values for part in parts]), weights),
        max(part.tolerance for part in parts),
    )


def step_down(parts: Sequence[Scores]) -> list[float]:
    """Westfall and Young's adjusted p-values: each part against the best of those no stronger than it."""
    order = np.argsort([part.values[0] for part in parts], kind="stable")
    best = np.full(len(parts[0].values), -np.inf) if parts else np.empty(0)
    rising = []
    for index in order:
        best = np.maximum(best, parts[index].values)
        rising.append(Scores(best, parts[index].tolerance).p_value)
    adjusted = np.empty(len(parts))
    adjusted[order] = np.maximum.accumulate(rising[::-1])[::-1]
    return adjusted.tolist()


def log_mean_exp(scores: Array, weights: Array | Sequence[float] | None) -> Array:
    shares = np.ones(len(scores)) if weights is None else np.asarray(weights)
    peak = scores.max(axis=0)
    return peak + np.log(shares @ np.exp(scores - peak) / shares.sum())
