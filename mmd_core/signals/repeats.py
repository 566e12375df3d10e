"""Repeated rows in bounded memory: equal rows hash alike, so the smallest hashes are a fair sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mmd_core.stats.arrays import Array

# Enough to measure a share to within three points.
MOST_HASHES = 1024


@dataclass(frozen=True)
class HashSample:
    """The smallest distinct hashes in order, and the rows that have each."""

    hashes: Array
    counts: Array

    @classmethod
    def of(cls, hashes: Array) -> Self:
        distinct, counts = np.unique(hashes, return_counts=True)
        return cls(distinct[:MOST_HASHES].copy(), counts[:MOST_HASHES].copy())

    def __add__(self, other: Self) -> "HashSample":
        distinct, place = np.unique(np.concatenate([self.hashes, other.hashes]), return_inverse=True)
        counts = np.bincount(place, np.concatenate([self.counts, other.counts])).astype(np.int64)
        return HashSample(distinct[:MOST_HASHES], counts[:MOST_HASHES])

    @property
    def repeated(self) -> tuple[int, int]:
        """The rows that repeat another, and all rows."""
        rows = int(self.counts.sum())
        return rows - len(self.hashes), rows

    def shared_with(self, other: Self) -> tuple[int, int]:
        """The distinct rows that `other` has too, and all those that it could have shown."""
        own = self.hashes if len(other.hashes) < MOST_HASHES else self.hashes[self.hashes <= other.hashes[-1]]
        return len(np.intersect1d(own, other.hashes, assume_unique=True)), len(own)
