"""An encoding: each feature's scale and the candidate kernels, fitted without seeing any label."""

from dataclasses import dataclass, replace

import numpy as np

from mmd_core.stats.arrays import Array, Columns, spread_out, take
from mmd_core.stats.estimators import middle_row
from mmd_core.stats.kernels import Gaussian, Kernel
from mmd_core.stats.scales import CategoryScale, EmbeddingScale, NumberScale, Scale, unscaled

FIT_ROWS = 20_000
_DISTANCE_ROWS = 400


@dataclass(frozen=True)
class Space:
    """Coordinates that kernels measure distances in: all features jointly, or one on its own."""

    feature: str | None
    kernels: tuple[Kernel, ...]
    trend: int
    origin: tuple[float, ...]


@dataclass(frozen=True)
class Encoding:
    """The first space is the joint one. Features with no space of their own are tested on their levels.

    No scales means no per-feature statistics: the columns go to the joint kernel as they are.
    """

    scales: dict[str, Scale]
    scaled: bool
    spaces: tuple[Space, ...]

    @property
    def level_features(self) -> dict[str, NumberScale | CategoryScale]:
        spaced = {space.feature for space in self.spaces}
        return {
            name: scale
            for name, scale in self.scales.items()
            if name not in spaced and not isinstance(scale, EmbeddingScale)
        }

    def levels(self, columns: Columns) -> Columns:
        return {name: scale.levels(columns[name]) for name, scale in self.scales.items()}

    def coordinates(self, feature: str | None, columns: Columns, levels: Columns) -> Array:
        names = sorted(columns) if feature is None else [feature]
        blocks = [self._block(name, columns, levels) for name in names]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def _block(self, name: str, columns: Columns, levels: Columns) -> Array:
        scale = self.scales.get(name)
        if isinstance(scale, CategoryScale) or (self.scaled and isinstance(scale, NumberScale)):
            return scale.codes.take(levels[name], axis=0)
        if self.scaled and isinstance(scale, EmbeddingScale):
            return scale.coordinates(columns[name])
        return unscaled(columns[name])


def fit_encoding(columns: Columns, *, kernel: Kernel | None, scaled: bool, per_feature: bool = True) -> Encoding:
    """Fit on `columns`, which must be set aside from the test or pooled from both sides.

    With a fixed kernel and no scaling, nothing fitted here changes a statistic, so any rows will do.
    """
    sample = take(columns, spread_out(len(next(iter(columns.values()))), FIT_ROWS))
    fixed = kernel is not None and not scaled
    scales = {name: _fit_scale(sample[name], fixed) for name in sorted(sample)} if per_feature else {}
    encoding = Encoding(scales, scaled, ())
    few = take(sample, spread_out(len(next(iter(sample.values()))), _DISTANCE_ROWS))
    levels = encoding.levels(few)
    own_space = (EmbeddingScale, NumberScale) if fixed else EmbeddingScale
    spaces = []
    for feature in [None, *(name for name, scale in scales.items() if isinstance(scale, own_space))]:
        points = encoding.coordinates(feature, few, levels)
        origin = np.zeros(points.shape[1]) if scaled else middle_row(points)
        kernels, trend = ((kernel,), 0) if kernel else _ladder(points, origin)
        spaces.append(Space(feature, kernels, trend, tuple(origin.tolist())))
    return replace(encoding, spaces=tuple(spaces))


def _fit_scale(values: Array, fixed: bool) -> Scale:
    if values.dtype == np.uint64:
        return CategoryScale.unfitted() if fixed else CategoryScale.fit(values)
    return NumberScale.fit(values) if values.ndim == 1 else EmbeddingScale.fit(values)


def _ladder(points: Array, origin: Array) -> tuple[tuple[Kernel, ...], int]:
    """Halving bandwidths that span the distances between rows, and which one the median gives."""
    offsets = np.clip(points, -1e100, 1e100) - np.clip(origin, -1e100, 1e100)
    lengths = np.einsum("ij,ij->i", offsets, offsets)
    sizes = lengths[:, None] + lengths
    squared = sizes - 2 * offsets @ offsets.T
    distances = np.sqrt(squared[squared > 1e-12 * sizes])
    low, median, high = np.quantile(distances, [0.05, 0.5, 0.95]) if len(distances) else (1.0, 1.0, 1.0)
    # Nine digits, so that the last bits of a matrix product do not make another kernel.
    middle = float(f"{median / np.sqrt(2):.9g}")
    wider = int(np.clip(np.log2(2 * high / middle), 1, 1))
    narrower = int(np.clip(np.round(np.log2(2 * middle / low)), 1, 6))
    return tuple(Gaussian(middle * 2.0**step) for step in range(wider, -narrower - 1, -1)), wider
