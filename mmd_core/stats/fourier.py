"""Random Fourier features: a finite stand-in for a kernel, whose sums add up across files and machines."""

from functools import lru_cache

import numpy as np

from mmd_core.stats.arrays import Array
from mmd_core.stats.encoding import Space
from mmd_core.stats.kernels import Kernel, Laplace, Linear
from mmd_core.stats.tiles import cell_indicator, centred

_MOST_KERNELS = 4
_BLOCK_ROWS = 256


def sketched_kernels(space: Space) -> tuple[Kernel, ...]:
    """The trend kernel and the next narrower ones. A wider one would add little but cost."""
    return space.kernels[space.trend : space.trend + _MOST_KERNELS]


def feature_count(space: Space) -> int:
    width = len(space.origin)
    if isinstance(space.kernels[0], Linear):
        return width
    return 2 * (64 if width <= 2 else min(max(256, width), 1024))


def feature_sums(
    space: Space, n_kernels: int, points: Array, cells: Array, seed: int
) -> tuple[Array, Array, Array]:
    """For rows in order of their cell: the cells, their sums of features by kernel, and of k(row, row)."""
    kernel = space.kernels[space.trend]
    origin = np.array(space.origin)
    present, firsts, sizes = np.unique(cells, return_index=True, return_counts=True)
    if isinstance(kernel, Linear):
        offsets = centred(points, origin, kernel)
        lengths = np.einsum("ij,ij->i", offsets, offsets)
        return present, np.add.reduceat(offsets, firsts)[None], np.add.reduceat(lengths, firsts)

    count = feature_count(space) // 2
    live = points.any(axis=0) | (origin != 0)
    frequencies = _frequencies(points.shape[1], count, isinstance(kernel, Laplace), seed)[live]
    near = centred(points[:, live], origin[live], kernel, 1e4).astype(np.float32)
    sums = np.zeros((n_kernels, 2, len(present), count))
    for top in range(0, len(near), _BLOCK_ROWS):
        block_cells, summing = cell_indicator(cells[top : top + _BLOCK_ROWS])
        rows, summing = np.searchsorted(present, block_cells), summing.astype(np.float32)
        phases = near[top : top + _BLOCK_ROWS] @ frequencies
        waves = np.empty((2, *phases.shape), np.float32)
        cosine, sine = np.cos(phases, out=waves[0]), np.sin(phases, out=waves[1])
        for index in range(n_kernels):
            if index:
                # Half the bandwidth doubles every phase, and the double-angle formulas beat a sine.
                np.multiply(sine, cosine, out=phases)
                np.subtract(np.square(cosine, out=cosine), np.square(sine, out=sine), out=cosine)
                np.add(phases, phases, out=sine)
            sums[index][:, rows] += summing @ waves
    return present, np.concatenate([sums[:, 0], sums[:, 1]], axis=2) / np.sqrt(count), sizes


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
