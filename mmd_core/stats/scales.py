"""How one feature's values become levels (for its own test) and coordinates (for the joint kernel).

Every scale gives two typical rows a squared distance of about 2, and bounds it, so that no feature
dominates through its units, outliers or width.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Literal, Self

import numpy as np
from numpy.typing import DTypeLike

from mmd_core.stats import tuning
from mmd_core.stats.arrays import Array
from mmd_core.stats.bands import edges_passed
from mmd_core.stats.estimators import middle_row
from mmd_core.stats.hashing import mix
from mmd_core.stats.level_kernels import LevelKernel


def _rare_match(shares: tuple[float, ...]) -> LevelKernel:
    """Matches weighted by rarity, as in Pearson's chi-squared: sees a few rows where there were none."""
    return LevelKernel("rare_match", None, "diagonal", min(shares) / np.array(shares), tuning.RARE_WEIGHT)


def _smoothed_shares(levels: Array, n_levels: int) -> tuple[float, ...]:
    counts = np.bincount(levels, minlength=n_levels) + 1.0
    return tuple((counts / counts.sum()).tolist())


@dataclass(frozen=True)
class NumberScale:
    """Level i holds the values with i edges at or below them; the last level holds the missing ones.

    Levels go by rank, which suits skewed data. The joint coordinate keeps the gaps between values, which
    ranks would lose, so the two kinds of statistic see different things.
    """

    edges: tuple[float, ...]
    ranks: tuple[float, ...]
    shares: tuple[float, ...]
    centre: float
    knee: float
    spread: float
    kind: Literal["number"] = "number"

    @classmethod
    def fit(cls, values: Array) -> Self:
        finite = np.sort(np.clip(values[np.isfinite(values)], -1e307, 1e307))
        finite = finite if len(finite) else np.zeros(1)
        marks = finite[np.round(tuning.LEVEL_QUANTILES * (len(finite) - 1)).astype(int)]
        # A common value gets a level to itself, so that any move away from it shows.
        distinct, times_marked = np.unique(marks, return_counts=True)
        copies = np.searchsorted(finite, distinct, "right") - np.searchsorted(finite, distinct)
        common = distinct[(times_marked > 1) & (copies > 1)]
        # Fences, one range beyond each end, tell a wild value from a mere record.
        reach = max(finite[-1] - finite[0], abs(finite[-1]) * 1e-9, 1e-300)
        fences = [finite[0] - reach, finite[-1] + reach]
        edges = np.unique(np.concatenate([marks, np.nextafter([*common, finite[-1]], np.inf), fences]))

        counts = np.bincount(np.searchsorted(edges, finite, "right"), minlength=len(edges) + 1)
        ranks = (np.cumsum(counts) - counts / 2 + 0.5) / (len(finite) + 1)
        levels = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, "right"))

        centre = finite[(len(finite) - 1) // 2]
        deviations = np.sort(np.abs(finite[finite != centre] - centre))
        knee = 2 * deviations[(len(deviations) - 1) * 3 // 4] if len(deviations) else reach
        spread = _bounded(_squashed(finite, centre, knee)).std() or 1 / tuning.FARTHEST
        shares = _smoothed_shares(levels, len(edges) + 2)
        return cls(
            tuple(edges.tolist()), tuple(ranks.tolist()), shares, float(centre), float(knee), float(spread)
        )

    def coordinates(self, values: Array, dtype: DTypeLike = np.float64) -> Array:
        """Standardised, with tails drawn in like a logarithm's; and a flag for the missing."""
        both = np.zeros((2, len(values)), dtype)
        _bounded(np.divide(_squashed(values, self.centre, self.knee, dtype), self.spread, out=both[0]))
        missing = np.flatnonzero(np.isnan(both[0]))
        both[:, missing] = [[0.0], [tuning.MISSING_DISTANCE]]
        return both.T

    @property
    def directions(self) -> float:
        """Roughly in how many independent ways the feature drifts. A number mostly shifts."""
        return 1.0

    def levels(self, values: Array) -> Array:
        levels = edges_passed(values, np.array(self.edges))
        levels[np.isnan(values)] = len(self.edges) + 1
        return levels

    @cached_property
    def normal_scores(self) -> Array:
        """By level, with 0 for the missing."""
        return np.array([*map(NormalDist().inv_cdf, self.ranks), 0.0])

    @cached_property
    def kernels(self) -> tuple[LevelKernel, ...]:
        """The trend kernel; then ones for a shift, a change in spread, fine structure and rare values."""
        positions = np.array(self.ranks) * np.sqrt(12)
        positions[[0, -1]] += [-tuning.FENCE_DISTANCE, tuning.FENCE_DISTANCE]

        def gaussian(bandwidth: float, weight: float) -> LevelKernel:
            table = np.eye(len(self.shares))
            table[:-1, :-1] = np.exp(-np.square(positions[:, None] - positions) / (2 * bandwidth**2))
            return LevelKernel("gaussian", bandwidth, "table", table, weight)

        squares = np.append(np.square(self.normal_scores[:-1]) - 1, 0.0)
        return (
            gaussian(tuning.TREND_BANDWIDTH, 1.0),
            LevelKernel("normal_scores", None, "product", self.normal_scores, tuning.SHIFT_WEIGHT),
            LevelKernel("squared_normal_scores", None, "product", squares, tuning.SPREAD_WEIGHT),
            gaussian(tuning.FINE_BANDWIDTH, tuning.FINE_WEIGHT),
            _rare_match(self.shares),
        )


@dataclass(frozen=True)
class CategoryScale:
    """A level for each common category, hashed buckets for the rest, and a last level for missing."""

    known: tuple[int, ...]
    buckets: int
    shares: tuple[float, ...]
    kind: Literal["category"] = "category"

    @classmethod
    def fit(cls, values: Array) -> Self:
        hashes, counts = np.unique(values[values != 0], return_counts=True)
        known = tuple(np.sort(hashes[np.argsort(-counts, kind="stable")[: tuning.MOST_CATEGORIES]]).tolist())
        buckets = tuning.TAIL_BUCKETS if len(hashes) > tuning.MOST_CATEGORIES else tuning.NEW_VALUE_BUCKETS
        levels = cls(known, buckets, ()).levels(values)
        return cls(known, buckets, _smoothed_shares(levels, len(known) + buckets + 1))

    @classmethod
    def unfitted(cls) -> Self:
        """Buckets alone, for when no rows are set aside to learn the categories from."""
        n_levels = tuning.UNFITTED_BUCKETS + 1
        return cls((), tuning.UNFITTED_BUCKETS, (1 / n_levels,) * n_levels)

    def levels(self, values: Array) -> Array:
        known = np.array([*self.known, 0], np.uint64)
        levels = edges_passed(values, known[1:-1]).astype(np.intp)
        others = np.flatnonzero(known[levels] != values)
        levels[others] = (values[others] % np.uint64(self.buckets)).astype(np.intp) + len(self.known)
        levels[values == 0] = len(self.known) + self.buckets
        return levels.astype(np.uint8)

    @property
    def directions(self) -> float:
        # Categories often have an order, along which they move as a number does.
        return max(1.0, 0.25 / float(np.square(self.shares).sum()))

    @cached_property
    def codes(self) -> Array:
        """One-hot, or for many levels fixed random signs."""
        if len(self.shares) <= tuning.CODE_WIDTH:
            return np.eye(len(self.shares))
        bits = mix(np.arange(len(self.shares)), 1)[:, None] >> np.arange(tuning.CODE_WIDTH, dtype=np.uint64)
        return np.where(bits & np.uint64(1), 1.0, -1.0) / np.sqrt(tuning.CODE_WIDTH)

    @cached_property
    def kernels(self) -> tuple[LevelKernel, ...]:
        match = LevelKernel("match", None, "diagonal", np.ones(len(self.shares)))
        return (match, _rare_match(self.shares)) if self.known else (match,)


@dataclass(frozen=True)
class EmbeddingScale:
    """Centres the vectors and scales them as a whole. Their lengths give the levels that describe them."""

    centre: tuple[float, ...]
    spread: float
    lengths: NumberScale
    kind: Literal["embedding"] = "embedding"

    @classmethod
    def fit(cls, values: Array) -> Self:
        whole = values[np.isfinite(values).all(axis=1)]
        centre = middle_row(whole) if len(whole) else np.zeros(values.shape[1])
        distances = vector_lengths(whole - centre)
        spread = float(np.median(distances[distances > 0])) if (distances > 0).any() else 1.0
        return cls(tuple(centre.tolist()), spread, NumberScale.fit(vector_lengths(values)))

    @property
    def shares(self) -> tuple[float, ...]:
        return self.lengths.shares

    @property
    def directions(self) -> float:
        return float(len(self.centre))

    def levels(self, values: Array) -> Array:
        return self.lengths.levels(vector_lengths(values))

    def coordinates(self, values: Array, dtype: DTypeLike = np.float64) -> Array:
        missing: Array = np.asarray(~np.isfinite(values).all(axis=1))
        offsets = np.clip(np.where(missing[:, None], 0.0, values - np.array(self.centre)), -1e150, 1e150)
        # Outliers keep their direction and are drawn in.
        offsets /= np.maximum(self.spread, vector_lengths(offsets) / tuning.FARTHEST_VECTOR)[:, None]
        return np.hstack([offsets, missing[:, None] * tuning.MISSING_DISTANCE], dtype=dtype)


Scale = NumberScale | CategoryScale | EmbeddingScale


def _squashed(values: Array, centre: float, knee: float, dtype: DTypeLike = np.float64) -> Array:
    """asinh, by its formula: NumPy's takes three times as long, for digits near 0 that no kernel sees."""
    with np.errstate(over="ignore"):
        offsets = ((values - centre) / knee).astype(dtype, copy=False)
        sizes = np.square(offsets)
        sizes += 1
        np.sqrt(sizes, out=sizes)
        sizes += np.abs(offsets)
        return np.copysign(np.log(sizes, out=sizes), offsets, out=sizes)


def _bounded(values: Array) -> Array:
    return np.clip(values, -tuning.FARTHEST, tuning.FARTHEST, out=values)


def vector_lengths(values: Array) -> Array:
    bounded = np.clip(values, -1e150, 1e150)
    return np.where(np.isinf(values).any(axis=1), np.inf, np.sqrt(np.einsum("ij,ij->i", bounded, bounded)))


def unscaled(values: Array) -> Array:
    """The values themselves, with 0 for NaN or infinity and one more column that counts those."""
    matrix = values.reshape(len(values), 1 if values.ndim == 1 else values.shape[1])
    finite = np.isfinite(matrix)
    result = np.zeros((len(matrix), matrix.shape[1] + 1))
    np.copyto(result[:, :-1], matrix, where=finite)
    if not finite.all():
        result[:, -1] = (~finite).sum(axis=1)
    return result
