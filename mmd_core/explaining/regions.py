"""A feature's two distributions as regions: ranges or categories, each with both sides' shares."""

from collections.abc import Callable, Collection
from math import fsum, inf, nextafter

import numpy as np

from mmd_core.batches.features import Feature
from mmd_core.batches.tallies import Tally, commonest
from mmd_core.explaining.changes import Region
from mmd_core.formatting import NULLS, OTHER_CATEGORIES, quoted, range_label
from mmd_core.stats.arrays import Array
from mmd_core.stats.hashing import text_hash
from mmd_core.stats.scales import CategoryScale, NumberScale

_BARS = 12
_NAMED = 100


class Ranges:
    """`shares` has a row for each side and a column for each of the scale's levels, the nulls last."""

    def __init__(self, feature: Feature, scale: NumberScale, shares: Array) -> None:
        self._feature, self._scale, self.shares = feature, scale, shares

    def odd(self) -> list[Region]:
        """The nulls, and the values beyond either fence."""
        last = self.shares.shape[1] - 1
        return [self._region(level, level) for level in (last, 0, last - 1)]

    def peak(self, sign: int) -> Region | None:
        """Where the witness function, the kernel-smoothed gain in share, is highest (or lowest)."""
        shares = self.shares
        gain = sign * (shares[1] - shares[0])
        witness = self._scale.kernels[0].table @ gain
        if not (gain > 0).any():
            return None
        top = int(np.where(gain > 0, witness, -np.inf).argmax())
        if top == len(gain) - 1:
            return self._region(top, top)
        low = high = top
        while low > 0 and witness[low - 1] > witness[top] / 4:
            low -= 1
        while high < len(gain) - 2 and witness[high + 1] > witness[top] / 4:
            high += 1
        # Smoothing spreads a sharp change over levels that had no part in it.
        gaining = low + np.flatnonzero(gain[low : high + 1] > gain[low : high + 1].max() / 8)
        low, high = int(gaining[0]), int(gaining[-1])
        # A range that stops just short of the last few rows reads better with that end open.
        rows = shares[:, :-1].sum(axis=0)
        few = rows[low : high + 1].sum() / 50 * (high > low)
        low = 0 if rows[:low].sum() < few else low
        high = len(rows) - 1 if rows[high + 1 :].sum() < few else high
        return self._region(low, high)

    def histogram(self) -> list[Region]:
        weight, nulls = self.shares[:, :-1].mean(axis=0), self.shares.shape[1] - 1
        used = np.flatnonzero(weight)
        spans = [(level, level) for level in used.tolist()]
        if len(used) > _BARS:
            bars = np.minimum((np.cumsum(weight) - weight / 2) / weight.sum() * _BARS, _BARS - 1).astype(int)
            filled = np.unique(bars[used])
            firsts, ends = (bars.searchsorted(filled, side).tolist() for side in ("left", "right"))
            spans = [(first, end - 1) for first, end in zip(firsts, ends, strict=True)]
        return [self._region(*span) for span in [*spans, *[(nulls, nulls)] * bool(self.shares[:, -1].any())]]

    def _region(self, first: int, last: int) -> Region:
        sides = self.shares.tolist()
        shares = [fsum(side[first : last + 1]) for side in sides]
        if first == self.shares.shape[1] - 1:
            return Region("nulls", NULLS, None, None, *shares)
        start, below = _bounds(self._scale, first, last, sides)
        label = range_label(self._feature, start, below, self._scale.edges)
        return Region("range", label, start, below, *shares)


class Categories:
    """`shares` has a column for each of `names`, then one for the other categories and one for the nulls.

    The scale counts its common categories one by one and the rest in buckets. The tallies count every
    category, and serve for the rest if they are of the `same_rows`.
    """

    def __init__(
        self,
        name: str,
        scale: CategoryScale,
        levels: Array,
        tallies: Collection[Tally],
        same_rows: bool,
        shown: Callable[[str], str],
    ) -> None:
        counted = [(side.columns[name].categories, max(side.rows, 1)) for side in tallies]
        level_of = {code: level for level, code in enumerate(scale.known)}
        shares = {}
        for text in dict.fromkeys(text for counts, _ in counted for text, _ in commonest(counts, _NAMED)):
            if (level := level_of.get(text_hash(text))) is not None:
                shares[text] = levels[:, level]
            elif same_rows:
                shares[text] = np.array([counts[text] / rows for counts, rows in counted])
        self.names = [*map(shown, shares)]
        others = 1 - levels[:, -1] - sum(shares.values())
        self.shares = np.column_stack([*shares.values(), others * (others > 1e-12), levels[:, -1]])

    def odd(self) -> list[Region]:
        return [self._region([len(self.names) + 1])]

    def peak(self, sign: int) -> Region | None:
        gain = sign * (self.shares[1] - self.shares[0])
        return self._region([int(gain.argmax())]) if gain.max() > 0 else None

    def histogram(self) -> list[Region]:
        weight, others = self.shares.max(axis=0), len(self.names)
        order = [at for at in np.argsort(-weight[:others], kind="stable").tolist() if weight[at]]
        bars = [*([at] for at in order[:_BARS]), [others, *order[_BARS:]], [others + 1]]
        return [self._region(columns) for columns in bars if weight[columns].any()]

    def _region(self, columns: list[int]) -> Region:
        first, shares = columns[0], self.shares[:, columns].sum(axis=1).tolist()
        if first > len(self.names):
            return Region("nulls", NULLS, None, None, *shares)
        label = quoted(self.names[first], self.names) if first < len(self.names) else OTHER_CATEGORIES
        return Region("category", label, None, None, *shares)


def _bounds(
    scale: NumberScale, first: int, last: int, sides: list[list[float]]
) -> tuple[float | None, float | None]:
    """An end with no rows beyond it is left open, unless the range is one value."""
    start = scale.edges[first - 1] if first else None
    below = scale.edges[last] if last < len(scale.edges) else None
    if start is not None and below == nextafter(start, inf):
        return start, below
    open_below = not any(any(side[:first]) for side in sides)
    open_above = not any(any(side[last + 1 : -1]) for side in sides)
    if open_below and open_above:
        return start, below
    return None if open_below else start, None if open_above else below
