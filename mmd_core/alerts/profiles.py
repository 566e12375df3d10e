"""What changed in a feature, in numbers for SQL and in a few words for people."""

from dataclasses import dataclass

import numpy as np

from mmd_core.batches.columns import Feature
from mmd_core.batches.tallies import ColumnTally, Tally, commonest
from mmd_core.errors import listing
from mmd_core.stats.analysis import FeatureAnalysis
from mmd_core.stats.arrays import Array
from mmd_core.stats.hashing import text_hash
from mmd_core.stats.scales import CategoryScale, EmbeddingScale, NumberScale, Scale

NULLS = "nulls"
_BARS = 12
_LISTED = 10
_LONGEST_NAME = 80
_NOTABLE = 0.05


@dataclass(frozen=True)
class Region:
    """Values from `start` up to `below`, a category, or the nulls; and each side's share of rows there."""

    label: str
    start: float | None
    below: float | None
    share_reference: float
    share_current: float

    def __str__(self) -> str:
        return f"{self.label} {percent(self.share_reference)} → {percent(self.share_current)}"

    @property
    def change(self) -> float:
        return abs(self.share_current - self.share_reference)


@dataclass(frozen=True)
class Profile:
    feature: Feature
    reference: ColumnTally
    current: ColumnTally
    rows: tuple[int, int]
    quantiles: tuple[list[float] | None, list[float] | None]
    top_categories: list[tuple[str, int]]
    new_categories: list[str]
    gained: Region | None
    lost: Region | None
    histogram: list[Region]


def percent(share: float) -> str:
    if share in (0, 1) or 0.0095 <= share <= 0.995:
        return f"{share:.0%}"
    return f"{100 * share:.2g}%" if share < 0.5 else ">99%"


def shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


class Explainer:
    """For one feature of one window. The tallies cover all rows; an analysis may be a segment's."""

    def __init__(self, feature: Feature, scale: Scale, reference: Tally, current: Tally) -> None:
        self._feature, self._tallies = feature, (reference, current)
        self._scale = scale.lengths if isinstance(scale, EmbeddingScale) else scale
        self._before, self._now = (side.columns[feature.name] for side in self._tallies)
        unseen = (
            self._now.categories.keys() - self._before.categories.keys() if self._before.complete else set()
        )
        self._new = [
            name for name, _ in commonest(self._now.categories, len(self._now.categories)) if name in unseen
        ]
        self._members = self._categories_by_level()

    def profile(self, analysis: FeatureAnalysis) -> Profile:
        (reference, current), name = self._tallies, self._feature.name
        shares = _shares(analysis)
        return Profile(
            self._feature,
            self._before,
            self._now,
            (reference.rows, current.rows),
            (reference.quantiles.get(name), current.quantiles.get(name)),
            [(shortened(name), count) for name, count in commonest(self._now.categories, _LISTED)],
            [shortened(name) for name in self._new[:_LISTED]],
            self._peak(shares, 1),
            self._peak(shares, -1),
            self._histogram(shares),
        )

    def change(self, analysis: FeatureAnalysis, *, whole: bool) -> str:
        shares = _shares(analysis)
        last = shares.shape[1] - 1
        odd_levels = [last] if isinstance(self._scale, CategoryScale) else [last, 0, last - 1]
        if shares[1, last] < shares[0, last] and self._feature.name in dict(self._tallies[0].faults):
            # The reference's nulls are from before the column was added, so losing them is no news.
            shares = shares * (np.arange(last + 1) < last)
            shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
        peaks = [peak for peak in (self._peak(shares, 1), self._peak(shares, -1)) if peak]
        largest = max((peak.change for peak in peaks), default=0.0)
        odd = max((self._region(shares, [level]) for level in odd_levels), key=lambda region: region.change)
        if odd.change and odd.change >= largest / 2:
            return str(odd) if odd.label == NULLS else self._ordinary_change([odd], largest, whole)
        words = self._ordinary_change(peaks, largest, whole)
        # Nulls and wild values may be why it alerts, even where the ordinary values moved more.
        return f"{odd}, {words}" if odd.change >= _NOTABLE and not _covers(peaks[0], odd) else words

    def _ordinary_change(self, peaks: list[Region], largest: float, whole: bool) -> str:
        if isinstance(self._scale, CategoryScale):
            share = sum(self._now.categories[name] for name in self._new) / self._tallies[1].rows
            if self._new and share >= largest / 3:
                names = listing((repr(shortened(name)) for name in self._new), 3)
                noun = "category" if len(self._new) == 1 else "categories"
                return f"new {noun} {names} ({percent(share)} of rows)"
            return ", ".join(map(str, peaks))
        words = ", ".join(map(str, peaks[:1]))
        if self._feature.kind == "embedding":
            return (
                f"vectors of length {words}"
                if largest > 0.2
                else "the vectors moved, with lengths much as before"
            )
        before, now = (side.quantiles.get(self._feature.name) for side in self._tallies)
        if whole and before and now:
            if now[0] == now[-1] and before[0] < before[-1]:
                return f"stuck at {now[0]:g}"
            if before[0] == before[-1] and now[0] < now[-1]:
                return f"was constant at {before[0]:g}, now runs from {now[0]:g} to {now[-1]:g}"
            if abs(now[3] - before[3]) > (before[4] - before[2]) / 10:
                return "median {} → {}, ".format(*_apart(before[3], now[3])) + words
        return words

    def _peak(self, shares: Array, sign: int) -> Region | None:
        """Where the witness function, the kernel-smoothed gain in share, is highest (or lowest)."""
        gain = sign * (shares[1] - shares[0])
        witness = self._scale.kernels[0].table @ gain
        if not (gain > 0).any():
            return None
        top = int(np.where(gain > 0, witness, -np.inf).argmax())
        if isinstance(self._scale, CategoryScale) or top == len(gain) - 1:
            return self._region(shares, [top])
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
        return self._region(shares, list(range(low, high + 1)))

    def _histogram(self, shares: Array) -> list[Region]:
        weight = shares[:, :-1].mean(axis=0)
        used = np.flatnonzero(weight)
        if isinstance(self._scale, CategoryScale):
            order = used[np.argsort(-weight[used], kind="stable")].tolist()
            groups = [[level] for level in order[:_BARS]] + [order[_BARS:]]
        elif len(used) <= _BARS:
            groups = [[level] for level in used.tolist()]
        else:
            bars = np.minimum((np.cumsum(weight) - weight / 2) / weight.sum() * _BARS, _BARS - 1).astype(int)
            groups = [np.flatnonzero(bars == bar).tolist() for bar in np.unique(bars[used])]
        nulls = [shares.shape[1] - 1] if shares[:, -1].any() else []
        return [self._region(shares, levels) for levels in (*groups, nulls) if levels]

    def _region(self, shares: Array, levels: list[int]) -> Region:
        start = below = None
        if levels == [shares.shape[1] - 1]:
            label = NULLS
        elif isinstance(self._scale, CategoryScale):
            names = self._members.get(levels[0], [])
            others = " and other rare categories" * (len(names) > 1)
            label = repr(shortened(names[0])) + others if names and len(levels) == 1 else "other categories"
        else:
            start, below = _bounds(self._scale, levels[0], levels[-1], shares)
            label = _range_words(start, below)
        return Region(label, start, below, *shares[:, levels].sum(axis=1).tolist())

    def _categories_by_level(self) -> dict[int, list[str]]:
        members: dict[int, list[str]] = {}
        if isinstance(self._scale, CategoryScale):
            names = [name for name, _ in commonest(self._before.categories | self._now.categories, 500)]
            levels = self._scale.levels(np.array([text_hash(name) for name in names], np.uint64))
            for name, level in zip(names, levels.tolist(), strict=True):
                members.setdefault(level, []).append(name)
        return members


def _covers(outer: Region, inner: Region) -> bool:
    """Whether `outer` takes in the nulls, or the open end of the range, that `inner` stands for."""
    if NULLS in (outer.label, inner.label):
        return outer.label == inner.label
    return outer.start is None if inner.start is None else outer.below is None


def _shares(analysis: FeatureAnalysis) -> Array:
    counts = np.array([analysis.reference_counts, analysis.current_counts])
    return counts / counts.sum(axis=1, keepdims=True)


def _bounds(scale: NumberScale, first: int, last: int, shares: Array) -> tuple[float | None, float | None]:
    """An end with no rows beyond it is left open, unless the range is one value."""
    start = scale.edges[first - 1] if first else None
    below = scale.edges[last] if last < len(scale.edges) else None
    if start is not None and below == np.nextafter(start, np.inf):
        return start, below
    open_below, open_above = not shares[:, :first].any(), not shares[:, last + 1 : -1].any()
    if open_below and open_above:
        return start, below
    return None if open_below else start, None if open_above else below


def _range_words(start: float | None, below: float | None) -> str:
    if start is None or below is None:
        if start is None and below is None:
            return "all values"
        edge = start if below is None else below
        assert edge is not None
        value, just_past = _marked(edge)
        relation = ("≥>" if below is None else "<≤")[just_past]
        return f"values {relation} {_apart(value, value)[0]}"
    (low, low_past), (high, high_past) = _marked(start), _marked(below)
    first, second = _apart(low, high)
    if below == np.nextafter(start, np.inf):
        return f"value {first}"
    return f"values in {'(' if low_past else '['}{first}, {second}{']' if high_past else ')'}"


def _marked(edge: float) -> tuple[float, bool]:
    """An edge that sits one float above a common value stands for "more than that value"."""
    before = float(np.nextafter(edge, -np.inf))
    return (before, True) if len(repr(before)) + 3 < len(repr(edge)) or before == 0 else (edge, False)


def _apart(first: float, second: float) -> tuple[str, str]:
    """Both numbers, with enough digits to tell them apart."""
    for digits in range(4, 18):
        texts = [f"{value:.{max(digits, 7) if value.is_integer() else digits}g}" for value in (first, second)]
        if texts[0] != texts[1] or first == second:
            break
    return texts[0], texts[1]
