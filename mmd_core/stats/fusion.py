"""Combining many statistics over the same permutations, and sharing one false-alarm budget among them.

A score array holds the observed value first and then the permuted ones. Each step here treats all
of them alike, which is what keeps the p-values exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmd_core.stats.arrays import Array

_NO_EVIDENCE = -1e3


@dataclass(frozen=True)
class Scores:
    """Roughly -log(p) for each labelling. Values within `tolerance` are ties."""

    values: Array
    tolerance: float

    @property
    def p_value(self) -> float:
        return float(np.mean(self.values >= self.values[0] - self.tolerance))


def band_pass(statistics: Array, overlaps: Sequence[float]) -> Array:
    """Take from each kernel of a ladder what the next wider one sees, leaving the detail at its own scale.

    A narrow Gaussian responds to every coarser scale as well, which is only noise when the change is fine.
    """
    bands = statistics.copy()
    bands[1 : len(overlaps) + 1] -= np.reshape(overlaps, (-1, 1)) * statistics[: len(overlaps)]
    return bands


def fuse_kernels(statistics: Array, null_draws: Array, weights: Array, tolerance: Array) -> Scores:
    """Put each kernel's statistics on one scale by the exponential tail of its null, then average them.

    Ranks would tie at 1 / (permutations + 1) and could never single out one feature of 500. The null
    draws leave out the rows with fixed labels, so a kernel that those rows favour keeps its head start:
    this is how the selection rows weigh the kernels and features.
    """
    count = null_draws.shape[1]
    tail = max(1, count // 5)
    top = np.sort(null_draws, axis=1)[:, -tail - 1 :]
    # The largest draw is left out, as under real drift it is the observed one.
    excess = (top[:, 1:-1] - top[:, :1]).sum(axis=1) / max(1, tail - 1)
    alive = np.ptp(statistics, axis=1) > tolerance
    if not alive.any():
        return Scores(np.full(count, _NO_EVIDENCE), 0.0)
    slope = np.maximum(excess, statistics.std(axis=1) / 4)[alive]
    scores = (statistics[alive] - top[alive, :1]) / slope[:, None] + np.log(count / tail)
    return Scores(_log_mean_exp(scores, weights[alive]), float((tolerance[alive] / slope).max()))


def fuse(parts: Sequence[Scores], weights: Sequence[float] | None = None) -> Scores:
    """The harmonic mean of the parts' rough p-values, so many weak signs add up."""
    return Scores(
        _log_mean_exp(np.array([part.values for part in parts]), weights),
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


def _log_mean_exp(scores: Array, weights: Array | Sequence[float] | None) -> Array:
    peak = scores.max(axis=0)
    return peak + np.log(np.average(np.exp(scores - peak), axis=0, weights=weights))
