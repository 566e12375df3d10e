"""Which pairs of features the test follows, and the sums that it needs of them.

A contrast gives each level of one feature a score. Two features move together as far as their contrasts
are correlated. Scores are small whole numbers, so the sums of their products are exact in any order.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from mmd_core.stats import tuning
from mmd_core.stats.arrays import Array, Columns
from mmd_core.stats.scales import CategoryScale, NumberScale

_TOP_SCORE = 32
# Float32 holds every whole number up to 2²⁴.
_EXACT_ROWS = 2**24 // _TOP_SCORE**2
# Picking out one product takes as long as so many entries of a matrix product, and starting one as many.
_PICKING_COST, _MATRIX_START = 100, 400_000


@dataclass(frozen=True)
class Contrast:
    feature: str
    scores: tuple[int, ...]


@dataclass(frozen=True)
class Pairing:
    """`pairs` come in the order of their strength in the fitted rows, which is also their weight's."""

    contrasts: tuple[Contrast, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()

    @cached_property
    def products(self) -> Array:
        """For each product of two contrasts: the number of its pair, and those of the contrasts."""
        own: dict[str, list[int]] = {}
        for index, contrast in enumerate(self.contrasts):
            own.setdefault(contrast.feature, []).append(index)
        found = [(n, *both) for n, (a, b) in enumerate(self.pairs) for both in product(own[a], own[b])]
        return np.array(found, np.intp).reshape(-1, 3).T

    @cached_property
    def tables(self) -> tuple[Array, ...]:
        return tuple(np.array(contrast.scores, np.float32) for contrast in self.contrasts)

    def product_sums(self, levels: Columns, cells: Array, n_cells: int) -> Array:
        """By cell and product, for rows in order of their cell."""
        _, left, right = self.products
        sums = np.zeros((n_cells, len(left)))
        if not self.pairs:
            return sums
        scores = np.empty((len(self.contrasts), len(cells)), np.float32)
        for row, contrast, table in zip(scores, self.contrasts, self.tables, strict=True):
            table.take(levels[contrast.feature], out=row, mode="clip")
        # Picking out each product costs more for each row, and a matrix product more for each cell.
        picks = len(left) * _PICKING_COST < len(scores) ** 2 + _MATRIX_START * n_cells / max(1, len(cells))
        step = min(_EXACT_ROWS, 1 + tuning.TILE_VALUES // len(left)) if picks else _EXACT_ROWS
        for top in range(0, len(cells), step):
            block, placed = scores[:, top : top + step], cells[top : top + step]
            starts = np.flatnonzero(np.diff(placed, prepend=-1))
            if picks:
                sums[placed[starts]] += np.add.reduceat(block[left] * block[right], starts, axis=1).T
            else:
                for cell, run in zip(placed[starts], np.split(block, starts[1:], axis=1), strict=True):
                    sums[cell] += (run @ run.T)[left, right]
        return sums


def fit_pairing(scales: Mapping[str, NumberScale | CategoryScale], levels: Columns) -> Pairing:
    """From the fitted rows' levels. A feature that is constant there is in no pair."""
    if len(scales) < 2:
        return Pairing()
    most = max(1, tuning.MOST_CONTRASTS // len(scales))
    plain = {name: _plain_scores(scale, levels[name])[:most] for name, scale in scales.items()}
    contrasts = [own for name in scales for own in _contrasts(name, plain[name], levels[name])]
    if len({contrast.feature for contrast in contrasts}) < 2:
        return Pairing()
    if most > 1:
        contrasts += _fitted_contrasts(scales, contrasts, levels)
    contrasts.sort(key=lambda contrast: contrast.feature)
    pairs = _shortlist(contrasts, levels)
    paired = {name for pair in pairs for name in pair}
    return Pairing(tuple(contrast for contrast in contrasts if contrast.feature in paired), pairs)


def _plain_scores(scale: NumberScale | CategoryScale, levels: Array) -> list[Array]:
    """A number's normal scores and whether it is missing; whether a category is in each of a few groups."""
    counts = np.bincount(levels, minlength=len(scale.shares))
    if isinstance(scale, NumberScale):
        missing = np.arange(len(counts)) == len(counts) - 1
        often = counts[-1] >= tuning.LEAST_MISSING_SHARE * len(levels)
        return [scale.normal_scores, missing] if often else [scale.normal_scores]
    groups, sizes = np.zeros(len(counts), int), np.zeros(tuning.CATEGORY_GROUPS)
    for level in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        groups[level] = sizes.argmin()
        sizes[groups[level]] += counts[level]
    # The first group is whatever the others leave.
    return [groups == group for group in range(1, np.count_nonzero(sizes))]


def _fitted_contrasts(
    scales: Mapping[str, NumberScale | CategoryScale], plain: list[Contrast], levels: Columns
) -> list[Contrast]:
    """For ties that plain scores miss: a number's square, and an order for a category of many levels."""
    values, owners = _standardised(plain, levels), np.array([contrast.feature for contrast in plain])
    chance, found = tuning.CLEAR_CORRELATION / np.sqrt(values.shape[1]), []
    squares = {
        name: square
        for name in dict.fromkeys(owners.tolist())
        if isinstance(scale := scales[name], NumberScale)
        for square in _contrasts(name, [np.square(scale.normal_scores)], levels[name])
    }
    straight = np.abs(values @ values.T)
    curved = np.abs(_standardised([*squares.values()], levels) @ values.T) if squares else []
    bent = dict(zip(squares, curved, strict=True))
    for name in dict.fromkeys(owners.tolist()):
        scale, own, others = scales[name], levels[name], owners != name
        if isinstance(scale, NumberScale):
            if name in bent and (bent[name] > np.maximum(straight[others.argmin()], chance))[others].any():
                found.append(squares[name])
        elif len(np.unique(own)) > tuning.CATEGORY_GROUPS:
            members = (np.arange(len(scale.shares))[:, None] == own).astype(np.float64)
            sums = (members @ values.T)[:, others]
            # One more row in each level draws the means of rare ones towards 0.
            means = sums / (members.sum(axis=1, keepdims=True) + 1)
            best = (sums * means).sum(axis=0).round(6).argmax()
            found += _contrasts(name, [means[:, best]], own)
    return found


def _contrasts(feature: str, all_scores: list[Array], levels: Array) -> list[Contrast]:
    """Centred and rounded, and only those that vary in the fitted rows."""
    found = []
    for scores in all_scores:
        centred = scores - scores[levels].mean()
        whole = np.rint(centred * (_TOP_SCORE / max(np.abs(centred).max(), 1e-9))).astype(int)
        if np.ptp(whole[levels]):
            found.append(Contrast(feature, tuple(whole.tolist())))
    return found


def _standardised(contrasts: list[Contrast], levels: Columns) -> Array:
    """Each contrast's scores in the fitted rows, scaled so that the product of two is their correlation."""
    values = np.array([np.take(own.scores, levels[own.feature]) for own in contrasts], np.float64)
    values -= values.mean(axis=1, keepdims=True)
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def _shortlist(contrasts: list[Contrast], levels: Columns) -> tuple[tuple[str, str], ...]:
    """All pairs that there is room for: each feature with its best partner, then the strongest others."""
    features = [contrast.feature for contrast in contrasts]
    names = list(dict.fromkeys(features))
    starts = np.searchsorted(np.cumsum([0, *(a != b for a, b in pairwise(features))]), range(len(names)))
    widths = np.diff(starts, append=len(features))
    values = _standardised(contrasts, levels)
    strength = np.maximum.reduceat(np.maximum.reduceat(np.abs(values @ values.T), starts), starts, axis=1)
    # Rounded, so that the last bits of a matrix product do not reorder equal pairs.
    strength = strength.round(6) - 2 * np.eye(len(names))
    best = strength.argmax(axis=1)
    first, second = np.triu_indices(len(names), 1)
    strength = strength[first, second]
    order = np.argsort(-strength - 2 * ((best[first] == second) | (best[second] == first)), kind="stable")
    kept = order[np.cumsum((widths[first] * widths[second])[order]) <= tuning.MOST_PRODUCTS]
    kept = kept[np.argsort(-strength[kept], kind="stable")]
    return tuple((names[a], names[b]) for a, b in zip(first[kept], second[kept], strict=True))
