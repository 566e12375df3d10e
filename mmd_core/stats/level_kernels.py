"""Kernels on one feature's levels. Most have a form that is much cheaper to work with than their table."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mmd_core.stats.arrays import Array


@dataclass(frozen=True)
class LevelKernel:
    """`values` is the table itself, its diagonal, or the scores whose products it holds.

    `weight` is the kernel's among those of its feature.
    """

    family: str
    bandwidth: float | None
    form: Literal["table", "diagonal", "product"]
    values: Array
    weight: float = 1.0

    @property
    def table(self) -> Array:
        return self.times(np.eye(len(self.values)))

    @property
    def diagonal(self) -> Array:
        if self.form == "table":
            return self.values.diagonal()
        return self.values if self.form == "diagonal" else np.square(self.values)

    def on_levels(self, levels: Array) -> "LevelKernel":
        values = self.values.take(levels, axis=0)
        values = values.take(levels, axis=1) if self.form == "table" else values
        return LevelKernel(self.family, self.bandwidth, self.form, values, self.weight)

    def times(self, counts: Array) -> Array:
        """counts · table"""
        if self.form == "table":
            return counts @ self.values
        return (
            counts * self.values if self.form == "diagonal" else (counts @ self.values)[:, None] * self.values
        )

    def quadratic(self, counts: Array) -> Array:
        """For each column of counts by level, the sum over all pairs of its rows."""
        if self.form == "table":
            return np.einsum("il,il->l", self.values @ counts, counts)
        return self.values @ np.square(counts) if self.form == "diagonal" else np.square(self.values @ counts)
