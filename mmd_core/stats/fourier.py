"""Random Fourier features: a finite stand-in for a kernel, whose sums add up across files and machines."""

from functools import lru_cache

import numpy as np

from mmd_core.stats import tuning
from mmd_core.stats.arrays import Array
from mmd_core.stats.encoding import Space
from mmd_core.stats.kernels import Kernel, Laplace, Linear
from mmd_core.stats.tiles import cell_indicator, centred

# In bandwidths. Past it a float32 phase has no digits left.
_FARTHEST = 1e4


def sketched_kernels(space: Space) -> tuple[Kernel, ...]:
    """The trend kernel and the next narrower ones. A wider one would add little but cost."""
    return space.kernels[space.trend : space.trend + tuning.MOST_SKETCHED_KERNELS]


def feature_count(space: Space) -> int:
    width = len(space.origin)
    if isinstance(space.kernels[0], Linear):
        return width
    if width <= 2:
        return 2 * tuning.FREQUENCIES_ON_A_PLANE
    return 2 * min(max(tuning.LEAST_FREQUENCIES, width), tuning.MOST_FREQUENCIES)


def feature_sums(
    space: Space, n_kernels: int, points: Array, cells: Array, n_cells: int, seed: int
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
    live = points.any(axis=0) | (origin != 0)
    frequencies = _frequencies(width, count, isinstance(kernel, Laplace), seed)[live]
    near = centred(points[:, live], origin[live].astype(points.dtype), kernel, _FARTHEST)
    near = near.astype(np.float32, copy=False)
    sums = np.zeros((n_kernels, n_cells, 2, count))
    scratch = np.empty((3, tuning.WAVE_BLOCK, count), np.float32)
    for top in range(0, len(near), tuning.WAVE_BLOCK):
        rows = slice(top, top + tuning.WAVE_BLOCK)
        block_cells, summing = cell_indicator(cells[rows], np.float32)
        waves, phases = scratch[:2, : summing.shape[1]], scratch[2, : summing.shape[1]]
        np.matmul(near[rows], frequencies, out=phases)
        cosine, sine = np.cos(phases, out=waves[0]), np.sin(phases, out=waves[1])
        for index in range(n_kernels):
            if index == 1:
                cosine *= 2
            if index:
                # Half the bandwidth doubles every phase. For twice the cosine, c, that takes s·c and c² - 2.
                sine *= cosine
                np.square(cosine, out=cosine)
                cosine -= 2
            sums[index, block_cells] += (summing @ waves).swapaxes(0, 1)
    sums[1:, :, 0] /= 2
    sums /= np.sqrt(count)
    return sums.reshape(n_kernels, n_cells, -1), np.bincount(cells, minlength=n_cells).astype(np.float64)


@lru_cache(maxsize=16)
def _frequencies(width: int, count: int, laplace: bool, seed: int) -> Array:
    """Draws from the kernel's spectrum. Orthogonal directions and evenly spread lengths cut the error."""
    random = np.random.default_rng(seed)
    blocks = [
        np.linalg.qr(random.standard_normal((width, min(width, count)))).Q for _ in range(-(-count // width))
    ]
    per_stratum = 64
    lengths = np.sqrt(random.chisquare(width, count * per_stratum))
    if laplace:
        lengths /= np.abs(random.standard_normal(len(lengths)))
    lengths = random.permutation(np.sort(lengths)[random.integers(per_stratum) :: per_stratum])
    return (np.hstack(blocks)[:, :count] * lengths).astype(np.float32)
