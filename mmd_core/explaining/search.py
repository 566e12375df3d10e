"""Looking for the one or two conditions under which a symptom is most concentrated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mmd_core.explaining.axes import Axis, Cut, finer, rows_in
from mmd_core.explaining.lenses import Lens
from mmd_core.explaining.pool import Pool, cross_count
from mmd_core.stats.arrays import Array

# A slice of two columns may show only faintly along either, so several first conditions are followed up.
_FOLLOWED = 4
# The reference's rate in a slice is drawn towards its overall rate, as if by this many rows.
_PRIOR_ROWS = 2.0
# In many rows, any second condition trims a little. It must add this share to the evidence.
_LEAST_GAIN = 0.03

# The rows with a symptom, and all rows. The two broadcast against each other.
Counts = tuple[Array, Array]


@dataclass(frozen=True)
class Lead:
    """A slice worth following. `evidence` is in nats."""

    lens: Lens
    symptom: int
    cuts: tuple[Cut, ...]
    evidence: float

    @property
    def merit(self) -> float:
        return self.evidence * (1 - _LEAST_GAIN) ** (len(self.cuts) - 1) - sum(c.axis.cost for c in self.cuts)

    @property
    def rows(self) -> Array:
        return rows_in(self.cuts)


def concentration(inside: Counts, window: Counts, inside_before: Counts, reference: Counts) -> Array:
    """The log likelihood ratio of "the symptom struck this slice harder" to "it struck all rows alike".

    Both start from the reference's rates, inside the slice and outside it. A slice that takes in healthy
    rows is diluted and one that leaves out struck rows loses them, so the ratio peaks at the true one.
    """
    prior = (reference[0] + 0.5) / (reference[1] + 1)
    usual = (inside_before[0] + _PRIOR_ROWS * prior) / (inside_before[1] + _PRIOR_ROWS)
    # One standard error on top, or the search would favour slices that the reference happens to lack.
    usual = np.minimum(usual + np.sqrt(usual * (1 - usual) / (inside_before[1] + _PRIOR_ROWS)), 1 - 1e-9)
    # Most slices are within noise of the reference, and are spared the logarithms.
    expected = inside[1] * usual
    gained = np.nonzero(inside[0] - expected > 1 + np.sqrt(expected * (1 - usual)))
    hits, rows, all_hits, all_rows, rate, *before = (
        np.broadcast_to(own, expected.shape)[gained]
        for own in (*inside, *window, usual, *inside_before, *reference)
    )
    rate_outside = (before[2] - before[0] + 0.5) / (before[3] - before[1] + 1)
    sides = [(hits, rows, rate), (all_hits - hits, all_rows - rows, rate_outside)]
    excess = [np.maximum(hits - rows * rate, 0) for hits, rows, rate in sides]
    room = [np.maximum(rows * (1 - rate), 1e-9) for _, rows, rate in sides]
    alike = (excess[0] + excess[1]) / (room[0] + room[1])
    ratio = np.zeros(len(alike))
    for (hits, rows, rate), gain, space in zip(sides, excess, room, strict=True):
        own, shared = (
            np.clip(rate + (1 - rate) * struck, 1e-9, 1 - 1e-9) for struck in (gain / space, alike)
        )
        ratio += hits * np.log(own / shared) + (rows - hits) * np.log((1 - own) / (1 - shared))
    result = np.zeros(expected.shape)
    result[gained] = ratio * (excess[0] / room[0] > alike)
    return result


class Search:
    """Over some of the pool's rows. The bins of all axes are numbered on, so one count serves them all."""

    def __init__(self, pool: Pool, axes: Sequence[Axis], rows: Array) -> None:
        self._pool, self._axes, self._rows = pool, axes, rows
        self._sides = [np.flatnonzero(rows & side) for side in (pool.current, ~pool.current)]
        starts = np.cumsum([0, *(axis.size for axis in axes)])
        self._size = int(starts[-1])
        self._bins = [np.array([axis.bins[side] for axis in axes]).T + starts[:-1] for side in self._sides]
        self._runs = np.vstack([axis.runs + start for axis, start in zip(axes, starts, strict=False)])
        self._firsts = np.cumsum([0, *(len(axis.runs) for axis in axes)])

    def best(self, lens: Lens) -> Lead | None:
        singles = self._extended(lens, ())
        # Ranges fit noise more readily, and would crowd out every category.
        categories = [lead for lead in singles if lead.cuts[0].axis.kind == "category"]
        followed = {id(lead): lead for lead in singles[: _FOLLOWED // 2] + categories[: _FOLLOWED - 1]}
        pairs = [pair for lead in followed.values() for pair in self._extended(lens, lead.cuts)[:1]]
        if pairs:
            # The second condition may be the telling one, and have a better partner than the first.
            pairs += self._extended(lens, _first(pairs).cuts[1:])[:1]
        return _first(singles + pairs) if singles else None

    def sharpened(self, lead: Lead) -> Lead:
        """With each range placed among finer bins, where another column may turn out to draw it better."""
        if not (ranges := [cut for cut in lead.cuts if cut.axis.kind != "category"]):
            return lead
        axes = [finer(axis, self._pool) for axis in self._axes if axis.kind != "category"]
        search, lead = (
            Search(self._pool, axes, self._rows),
            replace(lead, lens=lead.lens.only(lead.symptom), symptom=0),
        )
        for cut in ranges:
            lead = _first(
                [lead, *search._extended(lead.lens, tuple(own for own in lead.cuts if own is not cut))]
            )
        return lead

    def _extended(self, lens: Lens, given: tuple[Cut, ...]) -> list[Lead]:
        """The best further condition on each axis, best first."""
        counts = []
        for side, bins in zip(self._sides, self._bins, strict=True):
            levels, n_levels = lens.levels[side], len(lens.members)
            kept = rows_in(given)[side] if given else slice(None)
            table = cross_count(bins[kept], self._size, levels[kept, None], n_levels)
            running = np.zeros((self._size + 1, lens.members.shape[1] + 1))
            np.cumsum(np.column_stack([table @ lens.members, table.sum(axis=1)]), axis=0, out=running[1:])
            inside = running[self._runs[:, 1]] - running[self._runs[:, 0]]
            overall = np.bincount(levels, minlength=n_levels) @ lens.members
            counts += [(inside[:, :-1], inside[:, -1:]), (overall, np.array(len(side)))]
        evidence = concentration(*counts)
        taken = {lens.feature, *(cut.axis.column for cut in given)}
        leads = []
        for axis, first, after in zip(self._axes, self._firsts, self._firsts[1:], strict=False):
            run, symptom = divmod(int(evidence[first:after].argmax()), evidence.shape[1])
            if axis.column not in taken and (most := float(evidence[first + run, symptom])) > 0:
                leads.append(Lead(lens, symptom, (*given, Cut(axis, *axis.runs[run].tolist())), most))
        return sorted(leads, key=lambda lead: -lead.merit)


def _first(leads: list[Lead]) -> Lead:
    return max(leads, key=lambda lead: lead.merit)
