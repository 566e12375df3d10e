"""A lens: one way to look at a feature, as levels of rows. A symptom is a set of levels."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mmd_core.explaining.axes import roundest
from mmd_core.explaining.explanation import Symptom
from mmd_core.explaining.pool import Pool, is_present
from mmd_core.stats.arrays import Array, spread_out
from mmd_core.stats.scales import vector_lengths

_QUANTILES = (0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1)
_SPIKES, _CATEGORIES = 2, 16
_PARTNER_BINS = 40
# Rows times pairs of columns that may go into choosing partners. One with many groups needs many rows.
_PARTNER_WORK = 2_000_000
# A partner must tell at least this share of the variance in a feature's ranks.
_LEAST_TOLD = 0.4
# A group needs this many reference rows before a value can be said to lie outside it.
_LEAST_GROUP = 3
_SECOND_LEVEL = np.array([[0.0], [1.0]])


@dataclass(frozen=True)
class Lens:
    """`members` has a row for each level and a column for each symptom."""

    feature: str
    levels: Array
    members: Array
    symptoms: tuple[Symptom, ...]
    partner: str | None = None

    def hits(self, symptom: int) -> Array:
        return self.members[:, symptom].astype(bool)[self.levels]

    def only(self, symptom: int) -> "Lens":
        levels = self.hits(symptom).view(np.uint8)
        return replace(self, levels=levels, members=_SECOND_LEVEL, symptoms=(self.symptoms[symptom],))


def own_lenses(pool: Pool, name: str) -> list[Lens]:
    values = pool.columns[name]
    if values.ndim > 1:
        lengths = vector_lengths(values)
        return [_numbers(pool, name, lengths), _numbers(pool, name, _along_the_move(pool, values), "moved")]
    plain = _categories(pool, name) if values.dtype == np.uint64 else _numbers(pool, name, values)
    unseen = np.zeros(len(pool), np.uint8)
    present = is_present(values)
    for known, judged in _folds(pool):
        unseen[judged] = present[judged] & ~np.isin(values[judged], values[known])
    if unseen[~pool.current].mean() > 0.5:
        return [plain]
    return [plain, Lens(name, unseen, _SECOND_LEVEL, (Symptom(name, "unseen"),))]


def partner_lenses(pool: Pool, names: list[str]) -> list[Lens]:
    """Each number against the column that best foretells it. A wrong unit or a bad join leaves values that
    are ordinary in themselves, and plainly wrong for their rows."""
    scalars = [name for name in names if pool.columns[name].ndim == 1]
    groups = {name: _groups(pool, pool.columns[name]) for name in scalars}
    reference = np.flatnonzero(~pool.current)
    few = reference[spread_out(len(reference), _PARTNER_WORK // max(1, len(scalars)) ** 2)]
    lenses = []
    for name in scalars:
        values = pool.columns[name]
        rows = few[np.isfinite(values[few])] if values.dtype != np.uint64 else few[:0]
        if len(rows) < 10 * _LEAST_GROUP or len(scalars) < 2:
            continue
        ranks = np.searchsorted(np.sort(values[rows]), values[rows]).astype(float)
        told = {other: _told(ranks, groups[other][rows]) for other in scalars if other != name}
        partner = max(told, key=told.__getitem__)
        if told[partner] >= _LEAST_TOLD:
            lenses.append(_misfits(pool, name, partner, groups[partner]))
    return lenses


def _folds(pool: Pool) -> list[tuple[Array, Array]]:
    """Reference rows to learn from, and the rows that they judge: no window is judged by its own rows."""
    side = np.where(pool.current, np.arange(len(pool)), pool.windows) % 2 == 0
    return [(own & ~pool.current, ~own) for own in (side, ~side)]


def _numbers(pool: Pool, name: str, values: Array, kind: Literal["moved"] | None = None) -> Lens:
    before, now = (np.sort(values[side & np.isfinite(values)]) for side in (~pool.current, pool.current))
    marks = before[np.round(np.multiply(_QUANTILES, len(before) - 1)).astype(int)] if len(before) else before
    distinct, copies = np.unique(now, return_counts=True)
    earlier = np.searchsorted(before, distinct, "right") - np.searchsorted(before, distinct)
    gains = (copies - earlier * len(now) / max(len(before), 1)) / np.sqrt(copies) * (copies > 2)
    spikes = distinct[[index for index in np.argsort(-gains, kind="stable")[:_SPIKES] if gains[index] > 0]]
    # The next value that occurs, so that "more than the most" can be told by a bound that people can read.
    seen = np.union1d(before, distinct)
    following = np.searchsorted(seen, [*marks[-1:], *marks[:1], *spikes], "right")
    edges = np.unique(np.concatenate([marks, spikes, seen[following[following < len(seen)]]]))
    previous = np.append(-np.inf, seen)[np.searchsorted(seen, edges)]
    edges = np.array([*map(roundest, edges.tolist(), previous.tolist())])
    levels = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, "right"))

    level = np.arange(len(edges) + 2)
    present = level <= len(edges)
    members = {Symptom(name, "null"): ~present, Symptom(name, "present"): present}
    for spike in spikes.tolist():
        members[Symptom(name, "equal", spike)] = level == np.searchsorted(edges, spike, "right")
    for index, edge in enumerate(edges.tolist()):
        members[Symptom(name, "at_least", edge)] = present & (level > index)
        members[Symptom(name, "below", edge)] = level <= index
    symptoms = tuple(Symptom(name, kind) if kind else own for own in members)
    return Lens(name, levels.astype(np.uint8), np.array([*members.values()], float).T, symptoms)


def _categories(pool: Pool, name: str) -> Lens:
    codes, index, kept = pool.common_categories(name, _CATEGORIES)
    levels = np.where(codes == 0, len(kept) + 1, len(kept))
    levels[kept] = np.arange(len(kept))

    level = np.arange(len(kept) + 2)
    present = level <= len(kept)
    members = {Symptom(name, "null"): ~present, Symptom(name, "present"): present}
    texts = [pool.names[code] for code in codes[kept].tolist()]
    members |= {Symptom(name, "category", text=text): level == own for own, text in enumerate(texts)}
    for own, text in enumerate(texts[:3]):
        members[Symptom(name, "other_than", text=text)] = present & (level != own)
    return Lens(name, levels[index].astype(np.uint8), np.array([*members.values()], float).T, tuple(members))


def _along_the_move(pool: Pool, vectors: Array) -> Array:
    """Each half's vectors, projected on the direction in which the other half's mean moved."""
    whole = np.isfinite(vectors).all(axis=1)
    projected = np.full(len(pool), np.nan)
    for half in (pool.finding, ~pool.finding):
        before, now = (vectors[whole & ~half & side] for side in (~pool.current, pool.current))
        if len(before) and len(now):
            with np.errstate(all="ignore"):
                centre = before.mean(axis=0)
                move = now.mean(axis=0) - centre
                projected[whole & half] = (vectors[whole & half] - centre) @ move / np.linalg.norm(move)
    return projected


def _groups(pool: Pool, values: Array) -> Array:
    if values.dtype == np.uint64:
        return np.unique(values, return_inverse=True)[1]
    ordered = np.sort(values[~pool.current])
    edges = np.unique(ordered[np.arange(_PARTNER_BINS) * len(ordered) // _PARTNER_BINS])
    return np.searchsorted(edges, values, "right")


def _told(ranks: Array, groups: Array) -> float:
    """The share of the variance that goes when each row is foretold by the others of its group."""
    centred = ranks - ranks.mean()
    others = np.bincount(groups)[groups] - 1
    errors = centred - (np.bincount(groups, centred)[groups] - centred) / np.maximum(others, 1)
    return float(1 - errors @ errors / (centred @ centred)) if centred.any() else 0.0


def _misfits(pool: Pool, name: str, partner: str, groups: Array) -> Lens:
    """Levels: under all of the group's reference values, under 95% of them, among them, and so on above."""
    values = pool.columns[name]
    present = is_present(values) & is_present(pool.columns[partner])
    keys = groups * len(pool) + np.unique(values, return_inverse=True)[1]
    levels = np.full(len(pool), 2, np.uint8)
    for known, judged in _folds(pool):
        ordered, rows = np.sort(keys[known & present]), judged & present
        sizes = np.bincount(groups[known & present], minlength=groups.max() + 1)
        size, after = sizes[groups[rows]], np.cumsum(sizes)[groups[rows]]
        up_to = np.searchsorted(ordered, keys[rows], "right") - (after - size)
        down_to = after - np.searchsorted(ordered, keys[rows])
        cases = [size < _LEAST_GROUP, up_to == 0, down_to == 0, up_to < size / 20, down_to < size / 20]
        levels[rows] = np.select(cases, [2, 0, 4, 1, 3], 2)
    sets = [[0], [4], [0, 1], [3, 4], [0, 4], [0, 1, 3, 4]]
    members = np.array([[level in own for own in sets] for level in range(5)], float)
    return Lens(name, levels, members, (Symptom(name, "misfit", text=partner),) * len(sets), partner)
