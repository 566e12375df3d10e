"""How much of a change goes away when the reference is given the window's shares of one column."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from mmd_core.explaining.axes import Axis, Cut
from mmd_core.explaining.explanation import Mix
from mmd_core.explaining.pool import Pool, cross_count
from mmd_core.stats.arrays import Array
from mmd_core.stats.encoding import Encoding
from mmd_core.stats.scales import EmbeddingScale

_LEAST_EXPLAINED = 0.2
_MOST_LISTED = 3
_MOSTLY_ODD = 0.75
# A number with more values than this is a measurement, and not a name for a group.
_MOST_NUMBERED_GROUPS = 24
# U must be this many times what sampling adds to the biased estimate, or there is nothing to explain.
_CLEAR_OF_NOISE = 3.0
# A column that splits the true one's groups explains as much. A doubling of groups must explain this more.
_PRICE_OF_GROUPS = 0.015


@dataclass(frozen=True)
class _Embedded:
    """A feature as points whose inner products are its kernel: one for each level, or for each row."""

    points: Array
    levels: Array | None

    def sums(self, groups: Array, size: int) -> tuple[Array, Array]:
        """For each group, the sum of its rows' points and of their squared lengths."""
        lengths = np.square(self.points).sum(axis=1)
        if self.levels is None:
            sums = np.array([self.points[groups == group].sum(axis=0) for group in range(size)])
            return sums, np.bincount(groups, lengths, size)
        table = cross_count(groups, size, self.levels, len(self.points))
        return table @ self.points, table @ lengths


def find_mix(pool: Pool, axes: list[Axis], encoding: Encoding, changed: Collection[str]) -> list[Mix]:
    """U is summed over the `changed` features, or all if none is. What reweighting adds to the other
    features counts against it: a true change of mix brings every feature closer."""
    embedded = {name: _embed(pool, encoding, name) for name in encoding.scales}
    whole = {name: _estimate(pool, own, np.zeros(len(pool), np.uint8), 1) for name, own in embedded.items()}
    noise = 1 / pool.current.sum() + 1 / (~pool.current).sum()
    ranked = []
    for axis in axes:
        counts = cross_count(pool.current, 2, axis.bins, axis.size)
        before, now = counts / counts.sum(axis=1, keepdims=True)
        counted = [name for name in embedded if name in changed or name == axis.column or not changed]
        total = sum(whole[name] for name in counted)
        if total <= _CLEAR_OF_NOISE * noise * len(counted) ** 0.5 or not _has_groups(
            axis, before, now, embedded
        ):
            continue
        after = {name: _estimate(pool, own, axis.bins, axis.size) for name, own in embedded.items()}
        left = sum(u if name in counted else max(0.0, u - max(whole[name], 0)) for name, u in after.items())
        runs = axis.runs if axis.kind == "time" else axis.runs[np.ptp(axis.runs, axis=1) == 1]
        moves = np.diff(np.cumsum([0, *(now - before)])[runs]).ravel()
        # Of two groups that traded rows, the one that grew.
        first, beyond = runs[(np.abs(moves) + 1e-9 * moves).argmax()].tolist()
        shares = (float(side[first:beyond].sum()) for side in (before, now))
        mix = Mix(axis.column, total, left, Cut(axis, first, beyond).condition(pool), *shares)
        if mix.explained >= _LEAST_EXPLAINED:
            ranked.append((mix.explained - _PRICE_OF_GROUPS * np.log2(counts.any(axis=0).sum()), mix))
    return [mix for _, mix in sorted(ranked, key=lambda entry: -entry[0])[:_MOST_LISTED]]


def _has_groups(axis: Axis, before: Array, now: Array, features: Collection[str]) -> bool:
    """A number that moved would explain itself. So would a feature that gained nulls or new spellings."""
    if axis.kind == "number":
        return axis.column not in features and len(np.unique(axis.values)) <= _MOST_NUMBERED_GROUPS
    gains = np.maximum(now - before, 0)
    odd = gains[:-1][before[:-1] == 0].sum() + gains[-1]
    return axis.column not in features or bool(odd < _MOSTLY_ODD * gains.sum())


def row_weights(pool: Pool, axis: Axis) -> Array:
    """What each reference row counts for under the window's mix."""
    before, now = cross_count(pool.current, 2, axis.bins, axis.size)
    return np.asarray(now / np.maximum(before, 1))[axis.bins]


def _embed(pool: Pool, encoding: Encoding, name: str) -> _Embedded:
    scale, values = encoding.scales[name], pool.columns[name]
    if isinstance(scale, EmbeddingScale):
        return _Embedded(scale.coordinates(values), None)
    spectrum, vectors = np.linalg.eigh(scale.kernels[0].table)
    return _Embedded(vectors * np.sqrt(np.maximum(spectrum, 0)), scale.levels(values))


def _estimate(pool: Pool, feature: _Embedded, groups: Array, size: int) -> float:
    """U with each reference row weighted by its group's rows in the window over those in the reference.

    The squared distance between the weighted means, less what sampling within each group adds to it. With
    one group that is U itself: the sums without self-pairs.
    """
    cells = pool.current * size + groups.astype(np.intp)
    rows = np.bincount(cells, minlength=2 * size).reshape(2, size)
    sums, squares = feature.sums(cells, 2 * size)
    sums, squares = sums.reshape(2, size, -1), squares.reshape(2, size)
    weights = np.array([rows[1] / np.maximum(rows[0], 1) * (rows[0] > 0), np.ones(size)])
    if not weights[0].any():
        weights[0] = 1
    weights /= (weights * rows).sum(axis=1, keepdims=True)
    before, now = np.einsum("sg,sgd->sd", weights, sums)
    scatter = (squares - np.square(sums).sum(axis=2) / np.maximum(rows, 1)) * rows / np.maximum(rows - 1, 1)
    return float(np.square(now - before).sum() - (np.square(weights) * scatter).sum())
