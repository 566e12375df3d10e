"""Finding slices on one half of the rows, and keeping those that the other half bears out."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from mmd_core.explaining.axes import Axis, rows_in
from mmd_core.explaining.changes import UNUSUAL, Changes
from mmd_core.explaining.explanation import Count, Slice
from mmd_core.explaining.pool import Pool, is_present
from mmd_core.explaining.search import Lead, Search
from mmd_core.explaining.yardsticks import CHANCE, Precedents, exact_p_value, is_new
from mmd_core.stats.arrays import Array

_MOST_SLICES = 4
# The chance that sampling noise alone gets any slice confirmed.
_LEVEL = 0.01
# How many times an ordinary window's evidence a slice needs. Its columns and symptom were picked from many,
# which takes a margin, unless an alert has shown that the feature changed, or the windows never differ.
_MARGIN = 3.0
# Where windows differ at all, seasons shift values a little in ways that no reference has seen. Without an
# alert, a symptom must then have gained this share of the slice's rows, and multiplied by this factor.
_STARK_GAIN, _STARK_FACTOR = 0.25, 5.0
# Rows whose change is under this share of a slice's are not part of the same fault.
_FAINT = 1 / 3
_LEAST_OUTSIDE = 15
# A slice is clear-cut if its symptom gained this share of its rows, and this many times less elsewhere.
_MOST_ROWS_STRUCK, _CLEAR_CUT = 0.6, 12


@dataclass(frozen=True)
class Found:
    """A slice, the pool's rows in it, and the pool's rows that have its symptom."""

    slice: Slice
    inside: Array
    hits: Array


class SliceFinder:
    def __init__(self, pool: Pool, axes: list[Axis], changes: Changes, alerted: Collection[str]) -> None:
        self._pool, self._changes, self._alerted = pool, changes, set(alerted)
        # Cutting along a broken number only finds the broken rows again, and blames their other columns.
        self._axes = {
            own.column: own for own in axes if own.kind != "number" or own.column not in changes.broken
        }
        self._precedents = Precedents(pool, self._axes)

    def find(self, features: Collection[str]) -> list[Found]:
        """Each slice's rows are set aside before the next is looked for, so no fault is told twice."""
        pool, axes = self._pool, list(self._axes.values())
        lenses = [g.lens for g in self._changes.gauges if {g.lens.feature, g.lens.partner} & {*features}]
        left = np.ones(len(pool), bool)
        found: list[Found] = []
        while axes and lenses and len(found) < _MOST_SLICES:
            search = Search(pool, axes, left & pool.finding)
            leads = [lead for lead in map(search.best, lenses) if lead and lead.merit > 0]
            tested = [(lead, len(leads) * exact_p_value(pool, lead, left & ~pool.finding)) for lead in leads]
            search = Search(pool, axes, left)
            confirmed = [(self._refitted(search, lead), p) for lead, p in tested if p <= _LEVEL]
            confirmed.sort(key=lambda entry: -entry[0].merit)
            judged = (self._judged(search, lead, p, left) for lead, p in confirmed)
            if (best := next(filter(None, judged), None)) is None:
                break
            found.append(best)
            left &= ~best.inside
            # This slice accounts for the alert, so a further one must stand out on its own.
            self._alerted -= {*best.slice.features}
            lenses = [lead.lens for lead, _ in confirmed]
        return sorted(self._local(found), key=lambda own: -own.slice.strength)

    def _refitted(self, search: Search, lead: Lead) -> Lead:
        """All rows draw the outline better than half of them, as long as it is the same rows' outline."""
        struck = self._pool.current & lead.rows & lead.lens.hits(lead.symptom)
        again = search.best(lead.lens)
        return again if again and again.rows[struck].mean() >= 0.5 else lead

    def _judged(self, search: Search, lead: Lead, p_value: float, left: Array) -> Found | None:
        pool, lens = self._pool, lead.lens
        alerted = bool({lens.feature, lens.partner} & self._alerted)
        trusted = alerted or (pool.dated and self._changes.steady)
        margin = 1.0 if trusted else _MARGIN
        if lead.evidence < margin * CHANCE:
            return None
        if (strength := lead.evidence / (CHANCE + self._precedents.evidence(lead))) < margin:
            return None
        symptom, hits = lens.symptoms[lead.symptom], lens.hits(lead.symptom)
        lead = self._widened(search.sharpened(lead), left)
        inside = lead.rows
        if is_new(pool, inside):
            # A category that was only renamed has values of its own too, but leaves the whole as it was.
            if lens.feature not in self._changes.overall or lead.cuts[0].condition(pool).kind == "null":
                return None
            compared = inside | ~pool.current
        else:
            compared = inside
        now, earlier = (hits[compared & side].mean() for side in (pool.current, ~pool.current))
        gain, stark = now - earlier, now - earlier >= _STARK_GAIN and now >= _STARK_FACTOR * earlier
        if gain <= 0 or not (trusted or stark):
            return None

        columns = {cut.axis.column for cut in lead.cuts}
        changed = self._changes.within(compared, gain / 2) if compared is inside else []
        features = [name for name in changed if name not in columns]
        if not {lens.feature, lens.partner} & {*features}:
            features.insert(0, lens.feature)
        if not symptom.is_plain:
            shifts = self._changes.shifts(compared, features)
            plain = next((own for own in shifts if own.lens.symptoms[own.symptom].is_plain), None)
            if plain and plain.deviations >= UNUSUAL:
                symptom, hits = plain.lens.symptoms[plain.symptom], plain.lens.hits(plain.symptom)
        # A reference without times has no stretch to match the slice's.
        timed = not np.isnan(pool.offsets[0])
        before = rows_in([cut for cut in lead.cuts if timed or cut.axis.kind != "time"]) & ~pool.current
        current, reference, elsewhere = (
            Count(int(hits[rows].sum()), int(rows.sum()))
            for rows in (inside & pool.current, before, ~inside & pool.current)
        )
        conditions = tuple(sorted((cut.condition(pool) for cut in lead.cuts), key=lambda own: own.column))
        return Found(
            Slice(conditions, tuple(features), symptom, current, reference, elsewhere, p_value, strength),
            inside,
            hits,
        )

    def _widened(self, lead: Lead, left: Array) -> Lead:
        """Without a condition that only marks where one symptom shows, in a fault that goes beyond it."""
        feature = [lead.lens.feature]
        for kept in lead.cuts if len(lead.cuts) > 1 else ():
            inside, around, rest = (
                self._changes.shifts(left & rows, feature)[0]
                for rows in (lead.rows, kept.rows & ~lead.rows, ~kept.rows)
            )
            if around.deviations >= UNUSUAL and around.size - rest.size >= _FAINT * inside.size:
                return replace(lead, cuts=(kept,))
        return lead

    def _local(self, found: list[Found]) -> list[Found]:
        """Those that are more than the worst part of a change that is everywhere."""
        current, local = self._pool.current, []
        taken = np.logical_or.reduce([np.zeros(len(current), bool), *(own.inside for own in found)])
        for own in found:
            # Slices that cover most rows between them must not vouch for each other.
            rest = ~taken if taken[current].mean() < 0.5 else ~own.inside
            if own.slice.symptom.kind not in ("null", "present"):
                # A null cannot show that its value would have been sound.
                rest = rest & is_present(self._pool.columns[own.slice.symptom.feature])
            if (rest & current).sum() < _LEAST_OUTSIDE:
                continue
            features = own.slice.features[:1]
            outside = self._changes.shifts(rest, features)[0]
            inside = max(self._changes.shifts(own.inside, features)[0].size, _gain(own.slice))
            if outside.deviations < UNUSUAL:
                stands_out = outside.size < 2 * _FAINT * inside
            elif _is_clear_cut(own, rest & current, rest & ~current):
                # The season may have moved the other rows as well, but not in this way.
                stands_out = outside.size < inside / 2
            else:
                rows = min(own.slice.current.rows / (rest & current).sum(), 1.0)
                stands_out = outside.size < _FAINT * inside * rows
            if stands_out:
                local.append(own)
        return local


def _is_clear_cut(found: Found, now: Array, before: Array) -> bool:
    """`now` and `before` are each side's other rows."""
    gain, elsewhere = (
        _gain(found.slice),
        found.hits[now].mean() - found.hits[before].sum() / max(before.sum(), 1),
    )
    return bool(gain >= _MOST_ROWS_STRUCK and elsewhere <= gain / _CLEAR_CUT)


def _gain(found: Slice) -> float:
    return found.current.share - (found.reference if found.reference.rows else found.elsewhere).share
