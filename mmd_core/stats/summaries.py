"""What a test needs to know of one side: sums over its cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mmd_core.stats.arrays import Array, Columns, take
from mmd_core.stats.encoding import Encoding
from mmd_core.stats.fourier import feature_count, feature_sums, sketched_kernels
from mmd_core.stats.hashing import derive_seed
from mmd_core.stats.splitting import Side
from mmd_core.stats.threads import in_parallel
from mmd_core.stats.tiles import Points, pair_sums

_VALUES_PER_SLICE = 2**19


@dataclass(frozen=True)
class Sketch:
    """Sums by cell, whose size does not depend on the rows. Sketches of parts add up to the whole's."""

    sizes: Array
    counts: dict[str, Array]
    features: tuple[Array, ...]
    self_terms: tuple[Array, ...]

    def __add__(self, other: Self) -> "Sketch":
        return Sketch(
            self.sizes + other.sizes,
            {name: counts + other.counts[name] for name, counts in self.counts.items()},
            tuple(map(np.add, self.features, other.features)),
            tuple(map(np.add, self.self_terms, other.self_terms)),
        )


@dataclass(frozen=True)
class ExactSummary:
    """For each space, the side's points and the kernel sums between its own cells."""

    sizes: Array
    counts: dict[str, Array]
    points: tuple[Points, ...]
    own_sums: tuple[Array, ...]


Summary = Sketch | ExactSummary


def summarise_exactly(encoding: Encoding, side: Side, cells: Array, n_cells: int) -> ExactSummary:
    order = np.argsort(cells, kind="stable")
    columns, cells = take(side.columns, order), cells[order]
    levels = encoding.levels(columns)
    units = side.keys[order] if side.clustered else None
    points = tuple(
        Points(encoding.coordinates(space.feature, columns, levels), cells, n_cells, units)
        for space in encoding.spaces
    )
    own_sums = tuple(
        pair_sums(space.kernels, np.array(space.origin), placed)
        for space, placed in zip(encoding.spaces, points, strict=True)
    )
    sizes = np.bincount(cells, minlength=n_cells)
    return ExactSummary(sizes, _level_counts(encoding, levels, cells, n_cells), points, own_sums)


def sketch(
    encoding: Encoding, columns: Columns, cells: Array, n_cells: int, seed: int, *, trend_only: bool = False
) -> Sketch:
    order = np.argsort(cells, kind="stable")
    n_kernels = [1 if trend_only else len(sketched_kernels(space)) for space in encoding.spaces]
    step = max(256, _VALUES_PER_SLICE // len(encoding.spaces[0].origin))
    slices = [order[top : top + step] for top in range(0, len(order), step)]
    all_levels = list(in_parallel(lambda name: _levels_in_cache(encoding, name, columns), encoding.scales))
    levels = dict(zip(encoding.scales, all_levels, strict=True))

    def sum_slice(rows: Array) -> list[tuple[Array, Array, Array]]:
        values, sliced = take(columns, rows), take(levels, rows)
        return [
            feature_sums(
                space,
                count,
                encoding.coordinates(space.feature, values, sliced),
                cells[rows],
                derive_seed(seed, "frequencies", space.feature),
            )
            for space, count in zip(encoding.spaces, n_kernels, strict=True)
        ]

    features = tuple(
        np.zeros((count, n_cells, feature_count(space)))
        for space, count in zip(encoding.spaces, n_kernels, strict=True)
    )
    self_terms = tuple(np.zeros(n_cells) for _ in encoding.spaces)
    for by_space in in_parallel(sum_slice, slices):
        for index, (present, sums, own) in enumerate(by_space):
            features[index][:, present] += sums
            self_terms[index][present] += own
    sizes = np.bincount(cells, minlength=n_cells)
    return Sketch(sizes, _level_counts(encoding, levels, cells, n_cells), features, self_terms)


def _levels_in_cache(encoding: Encoding, name: str, columns: Columns) -> Array:
    values, step = columns[name], 2**16
    tops = range(0, max(1, len(values)), step)
    return np.concatenate([encoding.scales[name].levels(values[top : top + step]) for top in tops])


def _level_counts(encoding: Encoding, levels: Columns, cells: Array, n_cells: int) -> dict[str, Array]:
    counts = {}
    for name, scale in encoding.scales.items():
        n_levels = len(scale.shares)
        flat = np.bincount(cells * n_levels + levels[name], minlength=n_cells * n_levels)
        counts[name] = flat.reshape(n_cells, n_levels)
    return counts
