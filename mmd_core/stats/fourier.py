"""Random Fourier features: a finite stand-in for a kernel, whose sums add up across files and machines."""

import math
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from mmd_core.stats import tuning
from mmd_core.stats.arrays import Array
from mmd_core.stats.encoding import Space
from mmd_core.stats.kernels import Gaussian, Laplace, Linear
from mmd_core.stats.tiles import centred

# In bandwidths. Past it a float32 phase has no digits left.
_FARTHEST = 1e4
# Phases are rounded to this many steps of a turn, as a table gives all kernels' waves in a third of the time
# that one sine and cosine take. It changes a trend by under a ten-thousandth of itself.
_STEPS = 2048
# Adding this to a float32 leaves the nearest whole number in its lowest bits.
_ROUNDER = np.float32(1.5 * 2**23)


def sketched_space(space: Space) -> Space:
    """With the trend kernel first, and the narrower ones that weigh most. A wider one would add only cost."""
    narrower = sorted(range(space.trend + 1, len(space.kernels)), key=lambda index: -space.weights[index])
    kept = [space.trend, *sorted(narrower[: tuning.MOST_SKETCHED_KERNELS - 1])]
    return replace(
        space,
        kernels=tuple(space.kernels[index] for index in kept),
        weights=tuple(space.weights[index] for index in kept),
        trend=0,
        overlaps=tuple(math.prod(space.overlaps[wider:index]) for wider, index in pairwise(kept)),
    )


def feature_count(space: Space) -> int:
    width = len(space.origin)
    if isinstance(space.kernels[0], Linear):
        return width
    if width <= 2:
        return 2 * tuning.FREQUENCIES_ON_A_PLANE
    return 2 * min(max(tuning.LEAST_FREQUENCIES, width), tuning.MOST_FREQUENCIES)


def feature_sums(
    space: Space, trend_only: bool, points: Array, cells: Array, n_cells: int, seed: int
) -> tuple[Array, Array]:
    """For rows in order of their cell: each cell's sums of features by kernel, and of k(row, row)."""
    kernel, width = space.kernels[space.trend], len(space.origin)
    origin = np.array(space.origin)
    if isinstance(kernel, Linear):
        present, firsts = np.unique(cells, return_index=True)
        offsets, linear = centred(points, origin, kernel), np.zeros((1, n_cells, width))
        linear[0, present] = np.add.reduceat(offsets, firsts)
        return linear, np.bincount(cells, np.einsum("ij,ij->i", offsets, offsets), n_cells).astype(np.float64)

    count = feature_count(space) // 2
    live = np.flatnonzero(points.any(axis=0) | (origin != 0))
    frequencies = _frequencies(width, count, isinstance(kernel, Laplace), seed)[live]
    # With the origin's fractions of a step, a row is rounded alike wherever the origin lies.
    moved = np.flatnonzero(origin[live])
    offset = centred(origin[live][moved], np.zeros(1), kernel)
    fractions = (offset @ frequencies[moved] % 1).astype(np.float32)
    kernels = sketched_space(space).kernels[: 1 if trend_only else None]
    waves, n_kernels = _waves(kernels), len(kernels)
    sums = np.zeros((n_cells, count, n_kernels, 2))
    block = max(1, min(len(points), tuning.WAVE_BLOCK // count))
    ones, scratch = np.ones(block, np.float32), np.empty((block, count, n_kernels, 2), np.float32)
    for top in range(0, len(points), block):
        rows = slice(top, top + block)
        near = centred(points[rows, live], origin[live].astype(points.dtype), kernel, _FARTHEST)
        phases = near.astype(np.float32, copy=False) @ frequencies
        if len(moved):
            phases += fractions
        phases += _ROUNDER
        bits = phases.view(np.int32)
        steps = np.bitwise_and(bits, _STEPS - 1, out=bits).astype(np.intp)
        starts = np.flatnonzero(np.diff(cells[rows], prepend=-1)).tolist()
        for start, stop in pairwise([*starts, len(steps)]):
            run = waves.take(steps[start:stop], axis=0, out=scratch[: stop - start], mode="wrap")
            sums[cells[top + start]] += (ones[: len(run)] @ run.reshape(len(run), -1)).reshape(run.shape[1:])
    features = sums.transpose(2, 0, 3, 1).reshape(n_kernels, n_cells, -1) / np.sqrt(count)
    return features, np.bincount(cells, minlength=n_cells).astype(np.float64)


def sketch_error(sums: Array, rows: Array) -> float:
    """The standard error that the draw of frequencies gives U, from each side's sums of features.

    U is a mean over frequencies. This treats them as independent, and so errs on the large side.
    """
    means = (sums / rows[:, None]).reshape(2, 2, -1)
    count = means.shape[2]
    self_pairs = (1 / count - np.square(means).sum(axis=1)) / (rows[:, None] - 1)
    terms = np.square(means[0] - means[1]).sum(axis=0) - self_pairs.sum(axis=0)
    return float(terms.std() * np.sqrt(count))


@lru_cache(maxsize=16)
def _waves(kernels: tuple[Gaussian | Laplace, ...]) -> Array:
    """Cosine and sine by step and kernel. Half the bandwidth doubles every phase."""
    factors = [round(kernels[0].bandwidth / kernel.bandwidth) for kernel in kernels]
    phases = np.outer(np.arange(_STEPS) * (2 * np.pi / _STEPS), factors)
    return np.stack([np.cos(phases), np.sin(phases)], axis=2).astype(np.float32)


@lru_cache(maxsize=16)
def _frequencies(width: int, count: int, laplace: bool, seed: int) -> Array:
    """Draws from the kernel's spectrum, in steps. Orthogonal directions and even lengths cut the error."""
    random = np.random.default_rng(seed)
    blocks = [
        np.linalg.qr(random.standard_normal((width, min(width, count)))).Q for _ in range(-(-count // width))
    ]
    per_stratum = 64
    lengths = np.sqrt(random.chisquare(width, count * per_stratum))
    if laplace:
        lengths /= np.abs(random.standard_normal(len(lengths)))
    lengths = random.permutation(np.sort(lengths)[random.integers(per_stratum) :: per_stratum])
    return (np.hstack(blocks)[:, :count] * (lengths * _STEPS / (2 * np.pi))).astype(np.float32)
