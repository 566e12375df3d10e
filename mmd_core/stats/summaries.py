"""What a test needs to know of one side: sums over its cells."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from mmd_core.stats import tuning
from mmd_core.stats.arrays import Array, Columns, take
from mmd_core.stats.encoding import Encoding
from mmd_core.stats.fourier import feature_sums
from mmd_core.stats.hashing import derive_seed
from mmd_core.stats.splitting import Side
from mmd_core.stats.threads import in_parallel
from mmd_core.stats.tiles import Points, pair_sums


@dataclass(frozen=True)
class Sketch:
    """Sums by cell, whose size does not depend on the rows. Sketches of parts add up to the whole's.

    `products` holds the sums of the products that `Encoding.pairing` lists.
    """

    sizes: Array
    counts: dict[str, Array]
    features: tuple[Array, ...]
    self_terms: tuple[Array, ...]
    products: Array

    def __add__(self, other: Self) -> "Sketch":
        return Sketch(
            self.sizes + other.sizes,
            {name: counts + other.counts[name] for name, counts in self.counts.items()},
            tuple(map(np.add, self.features, other.features)),
            tuple(map(np.add, self.self_terms, other.self_terms)),
            self.products + other.products,
        )


@dataclass(frozen=True)
class ExactSummary:
    """For each space, the side's points and the kernel sums between its own cells."""

    sizes: Array
    counts: dict[str, Array]
    points: tuple[Points, ...]
    own_sums: tuple[Array, ...]
    products: Array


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
    products = encoding.pairing.product_sums(levels, cells, n_cells)
    return ExactSummary(sizes, _level_counts(encoding, levels, cells, n_cells), points, own_sums, products)


def sketch(
    encoding: Encoding, columns: Columns, cells: Array, n_cells: int, seed: int, *, trend_only: bool = False
) -> Sketch:
    def sketch_stretch(rows: slice) -> Sketch:
        # NumPy sorts short integers by radix, five times as fast.
        order = np.argsort(cells[rows].astype(np.min_scalar_type(n_cells)), kind="stable")
        values, placed = take(take(columns, rows), order), cells[rows][order]
        levels = encoding.levels(values)
        features, self_terms = zip(
            *(
                feature_sums(
                    space,
                    trend_only,
                    encoding.coordinates(space.feature, values, levels, np.float32),
                    placed,
                    n_cells,
                    derive_seed(seed, "frequencies", space.feature),
                )
                for space in encoding.spaces
            ),
            strict=True,
        )
        counts = _level_counts(encoding, levels, placed, n_cells)
        products = encoding.pairing.product_sums(levels, placed, n_cells)
        return Sketch(np.bincount(placed, minlength=n_cells), counts, features, self_terms, products)

    shared = max(tuning.LEAST_STRETCH_ROWS, -(-len(cells) // tuning.SHARED_STRETCHES))
    step = max(1, min(shared, tuning.STRETCH_VALUES // len(encoding.spaces[0].origin)))
    stretches = [slice(top, top + step) for top in range(0, max(1, len(cells)), step)]
    return reduce(Sketch.__add__, in_parallel(sketch_stretch, stretches))


def _level_counts(encoding: Encoding, levels: Columns, cells: Array, n_cells: int) -> dict[str, Array]:
    counts = {}
    for name, scale in encoding.scales.items():
        n_levels = len(scale.shares)
        flat = np.bincount(cells * n_levels + levels[name], minlength=n_cells * n_levels)
        counts[name] = flat.reshape(n_cells, n_levels).astype(np.int32)
    return counts
