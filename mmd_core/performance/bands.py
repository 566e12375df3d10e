"""A feature's values in a few bands, which is all that the estimator knows of it."""

from dataclasses import dataclass

import numpy as np

from mmd_core.stats.arrays import Array

# Fine enough to follow a curve such as age's, while each band keeps enough rows to learn from.
_MOST_BANDS, _ROWS_PER_BAND = 32, 60
_LEAST_CATEGORY_ROWS = 10
# A column of which this share of rows holds a value seen once is expected to bring new values.
_OPEN_SHARE = 0.02
# A value just past the reference's extremes behaves like them. This is a share of their distance.
_MARGIN = 0.05


@dataclass(frozen=True)
class NumberBands:
    """Quantile ranges, then one band for missing values."""

    edges: Array
    low: float
    high: float
    has_missing: bool

    @property
    def count(self) -> int:
        return len(self.edges) + 2

    def of(self, values: Array) -> Array:
        return np.where(np.isnan(values), self.count - 1, np.searchsorted(self.edges, values))

    def outside(self, values: Array) -> Array:
        return (values < self.low) | (values > self.high) | (np.isnan(values) & (not self.has_missing))


@dataclass(frozen=True)
class CategoryBands:
    """The common categories, then one band for all others. `known` is None for an open-ended column."""

    common: Array
    known: Array | None

    @property
    def count(self) -> int:
        return len(self.common) + 1

    def of(self, values: Array) -> Array:
        places = np.searchsorted(self.common, values)
        return np.where(np.append(self.common, np.uint64(0))[places] == values, places, len(self.common))

    def outside(self, values: Array) -> Array:
        return np.zeros(len(values), bool) if self.known is None else ~np.isin(values, self.known)


Bands = NumberBands | CategoryBands


def fit_bands(values: Array) -> Bands:
    if values.dtype == np.uint64:
        codes, counts = np.unique(values, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_BANDS]
        common = np.sort(codes[commonest[counts[commonest] >= _LEAST_CATEGORY_ROWS]])
        return CategoryBands(common, None if np.sum(counts == 1) > _OPEN_SHARE * len(values) else codes)
    finite, has_missing = values[np.isfinite(values)], bool(np.isnan(values).any())
    if not len(finite):
        return NumberBands(finite, np.inf, -np.inf, has_missing)
    count = int(np.clip(len(finite) // _ROWS_PER_BAND, 2, _MOST_BANDS))
    edges = np.unique(finite)
    low, high = float(edges[0]), float(edges[-1])
    if len(edges) > count:
        edges = np.unique(np.quantile(finite, np.arange(1, count) / count, method="lower"))
    margin = _MARGIN * (high - low)
    return NumberBands(edges[edges < high], low - margin, high + margin, has_missing)
