"""Kernel sums between the cells of both sides: all that estimates and permutations are made from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mmd_core.stats.arrays import Array
from mmd_core.stats.encoding import Encoding
from mmd_core.stats.layout import Layout
from mmd_core.stats.summaries import ExactSummary, Sketch, Summary
from mmd_core.stats.tiles import pair_sums


@dataclass(frozen=True)
class DenseGram:
    """The sums themselves: kernels by cells by cells."""

    sums: Array

    def times(self, weights: Array) -> Array:
        return self.sums @ weights

    def between(self, weights: Array, kernel: int) -> Array:
        return weights.T @ self.sums[kernel] @ weights

    def quadratic(self, labels: Array, cells: Array) -> Array:
        """For each kernel and row of 0/1 labels on `cells`, the sum over pairs that both carry a 1."""
        return np.array([np.vecdot(labels @ sums[np.ix_(cells, cells)], labels) for sums in self.sums])


@dataclass(frozen=True)
class FactoredGram:
    """features · table · featuresᵀ, less `left_out` on the diagonal: far cheaper than the sums themselves."""

    features: Array
    tables: Array | None
    left_out: Array

    def times(self, weights: Array) -> Array:
        projected = self.features.transpose(0, 2, 1) @ weights
        projected = projected if self.tables is None else self.tables @ projected
        return self.features @ projected - self.left_out[:, :, None] * weights

    def between(self, weights: Array, kernel: int) -> Array:
        merged = weights.T @ self.features[kernel if self.tables is None else 0]
        weighted = merged if self.tables is None else merged @ self.tables[kernel]
        return weighted @ merged.T - np.diag(self.left_out[kernel] @ weights)

    def quadratic(self, labels: Array, cells: Array) -> Array:
        merged = labels @ self.features[:, cells]
        weighted = merged if self.tables is None else merged @ self.tables
        return np.vecdot(weighted, merged) - self.left_out[:, cells] @ labels.T


Gram = DenseGram | FactoredGram


@dataclass(frozen=True)
class Evidence:
    """One feature's kernel sums (None: all features jointly) and the counts of the pairs behind them."""

    feature: str | None
    gram: Gram
    pairs: Gram
    weights: Array
    trend: int
    # What rounding can do to a mean of each kernel's values. One relative to U would miss exact ties.
    tolerance: Array
    overlaps: tuple[float, ...] = ()


def gather_evidence(
    encoding: Encoding, layout: Layout, reference: Summary, current: Summary
) -> Iterator[Evidence]:
    """The joint evidence, then each feature's."""
    sizes = np.concatenate([reference.sizes, current.sizes]).astype(np.float64)
    pairs = _factored(layout, sizes[None, :, None], None, sizes[None])
    for index, space in enumerate(encoding.spaces):
        if isinstance(reference, ExactSummary) and isinstance(current, ExactSummary):
            across = pair_sums(
                space.kernels, np.array(space.origin), reference.points[index], current.points[index]
            )
            sums = np.block([[reference.own_sums[index], across], [across.mT, current.own_sums[index]]])
            magnitude = np.abs(sums[:-1]).sum(axis=(1, 2)) / sums[-1].sum()
            counted = DenseGram(sums[-1:]) if layout.clustered else pairs
            yield Evidence(
                space.feature,
                DenseGram(sums[:-1]),
                counted,
                np.array(space.weights),
                space.trend,
                1e-11 * magnitude,
                space.overlaps,
            )
        elif isinstance(reference, Sketch) and isinstance(current, Sketch):
            features = np.concatenate([reference.features[index], current.features[index]], axis=1)
            own = np.concatenate([reference.self_terms[index], current.self_terms[index]])
            gram = _factored(layout, features, None, np.tile(own, (len(features), 1)))
            weights = np.array(space.weights[space.trend :][: len(features)])
            yield Evidence(
                space.feature,
                gram,
                pairs,
                weights,
                0,
                np.full(len(features), 1e-14 * own.sum() / sizes.sum()),
            )

    for name, scale in encoding.level_features.items():
        counts = np.concatenate([reference.counts[name], current.counts[name]]).astype(np.float64)
        used = np.flatnonzero(counts.any(axis=0))
        counts = counts[:, used]
        tables = np.array([kernel.table[np.ix_(used, used)] for kernel in scale.kernels])
        gram = _factored(layout, counts[None], tables, np.diagonal(tables, axis1=1, axis2=2) @ counts.T)
        weights = np.array([kernel.weight for kernel in scale.kernels])
        yield Evidence(name, gram, pairs, weights, 0, 1e-14 * tables.max(axis=(1, 2)))


def _factored(layout: Layout, features: Array, tables: Array | None, self_terms: Array) -> Gram:
    """Leave out each row's pairing with itself or, as sums cannot tell units apart, each cell's own pairs."""
    if not layout.clustered:
        return FactoredGram(features, tables, self_terms)
    weighted = features if tables is None else features @ tables
    if not layout.reference.swaps:
        return FactoredGram(features, tables, np.vecdot(weighted, features))
    return DenseGram((weighted @ features.mT) * (layout.unit_groups[:, None] != layout.unit_groups))
