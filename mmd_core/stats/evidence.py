"""From two summaries to kernel sums between their cells: all that estimates and permutations need."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mmd_core.stats import tuning
from mmd_core.stats.arrays import Array
from mmd_core.stats.encoding import Encoding, Space
from mmd_core.stats.fourier import sketched_space
from mmd_core.stats.grams import DenseGram, Gram, LevelGram
from mmd_core.stats.kernels import Linear
from mmd_core.stats.layout import Layout
from mmd_core.stats.level_kernels import LevelKernel
from mmd_core.stats.summaries import ExactSummary, Sketch, Summary
from mmd_core.stats.tiles import pair_sums

# What rounding can do to a mean of a kernel's values, relative to them: through distances, and otherwise.
_DISTANCE_ROUNDING, _ROUNDING = 1e-11, 1e-14
# Its sums count the pairs of rows.
_CONSTANT = LevelKernel("constant", None, "diagonal", np.ones(1))


@dataclass(frozen=True)
class Subject:
    """One feature (None: all jointly), and which of a gram's kernels are its own."""

    feature: str | None
    kernels: slice
    trend: int
    weights: tuple[float, ...]
    overlaps: tuple[float, ...] = ()


@dataclass(frozen=True)
class Evidence:
    """The kernel sums of one subject or a few, and the counts of the pairs of rows behind them."""

    subjects: tuple[Subject, ...]
    gram: Gram
    pairs: Gram
    # By kernel. One relative to U would miss exact ties.
    tolerance: Array
    # The sums of random features, by kernel and cell, where the gram comes from them.
    waves: Array | None = None


def gather_evidence(
    encoding: Encoding, layout: Layout, reference: Summary, current: Summary
) -> Iterator[Evidence]:
    """The joint evidence, then the features'."""
    sizes = np.concatenate([reference.sizes, current.sizes]).astype(np.float64)
    pairs = _level_gram(layout, sizes[:, None], ((_CONSTANT, slice(None)),))
    for index, space in enumerate(encoding.spaces):
        if isinstance(reference, ExactSummary) and isinstance(current, ExactSummary):
            origin = np.array(space.origin)
            across = pair_sums(space.kernels, origin, reference.points[index], current.points[index])
            layers = np.block([[reference.own_sums[index], across], [across.mT, current.own_sums[index]]])
            sums, pair_counts = np.split(layers, [len(space.kernels)])
            counted = DenseGram(pair_counts) if layout.clustered else pairs
            sizable = np.abs(sums) if isinstance(space.kernels[0], Linear) else sums
            tolerance = _DISTANCE_ROUNDING * sizable.sum(axis=(1, 2)) / sizes.sum() ** 2
            yield Evidence((_subject(space),), DenseGram(sums), counted, tolerance)
        elif isinstance(reference, Sketch) and isinstance(current, Sketch):
            features = np.concatenate([reference.features[index], current.features[index]], axis=1)
            own = np.concatenate([reference.self_terms[index], current.self_terms[index]])
            gram = _feature_gram(layout, features, own)
            tolerance = np.full(len(features), _ROUNDING * own.sum() / sizes.sum())
            waves = None if isinstance(space.kernels[0], Linear) else features
            yield Evidence((_subject(sketched_space(space)),), gram, pairs, tolerance, waves)

    scales = list(encoding.level_features.items())
    for top in range(0, len(scales), tuning.FEATURE_BATCH):
        kernels: list[tuple[LevelKernel, slice]] = []
        subjects, all_counts, width = [], [], 0
        for name, scale in scales[top : top + tuning.FEATURE_BATCH]:
            counts = np.concatenate([reference.counts[name], current.counts[name]], dtype=np.float64)
            used, first = np.flatnonzero(sizes @ counts), len(kernels)
            weights = tuple(kernel.weight for kernel in scale.kernels)
            subjects.append(Subject(name, slice(first, first + len(weights)), first, weights))
            kernels += [(kernel.on_levels(used), slice(width, width + len(used))) for kernel in scale.kernels]
            all_counts.append(counts.take(used, axis=1))
            width += len(used)
        tolerance = _ROUNDING * np.array([kernel.diagonal.max() for kernel, _ in kernels])
        gram = _level_gram(layout, np.hstack(all_counts), tuple(kernels))
        yield Evidence(tuple(subjects), gram, pairs, tolerance)


def _subject(space: Space) -> Subject:
    return Subject(space.feature, slice(None), space.trend, space.weights, space.overlaps)


def _feature_gram(layout: Layout, features: Array, self_terms: Array) -> Gram:
    """Leave out each row's pairing with itself or, as sums cannot tell units apart, each cell's own pairs."""
    sums = features @ features.mT
    if layout.clustered:
        return _between_groups(layout, sums)
    np.einsum("kii->ki", sums)[:] -= self_terms
    return DenseGram(sums)


def _level_gram(layout: Layout, counts: Array, kernels: tuple[tuple[LevelKernel, slice], ...]) -> Gram:
    """Leaves out the same."""
    by_kernel = [(kernel, counts[:, span]) for kernel, span in kernels]
    if layout.reference.swaps:
        return _between_groups(layout, np.array([kernel.times(own) @ own.T for kernel, own in by_kernel]))
    left_out = [
        kernel.quadratic(own.T) if layout.clustered else own @ kernel.diagonal for kernel, own in by_kernel
    ]
    return LevelGram(counts, kernels, np.array(left_out))


def _between_groups(layout: Layout, sums: Array) -> DenseGram:
    sums *= layout.unit_groups[:, None] != layout.unit_groups
    return DenseGram(sums)
