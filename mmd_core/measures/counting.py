"""A window's counts. Those of its chunks add up, in any order."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mmd_core.batches.batch import Batch, content_hashes
from mmd_core.batches.tallies import Segment
from mmd_core.judging.constants import COMMON_CATEGORY
from mmd_core.measures.columns import FLAGS, ColumnFit, Distinct, counted_values
from mmd_core.measures.fitting import SignalFit
from mmd_core.measures.kinds import number_text
from mmd_core.measures.places import Places, by_places
from mmd_core.measures.repeats import HashSample
from mmd_core.measures.spikes import CANDIDATES, Spikes, surplus
from mmd_core.measures.timing import SLOTS
from mmd_core.stats.arrays import Array
from mmd_core.stats.bands import is_null
from mmd_core.stats.hashing import mix
from mmd_core.stats.threads import in_parallel
from mmd_core.stats.tuning import LEAST_STRETCH_ROWS

_IS_MARKED = np.array([[0.0], [1.0]])
_IS_CANDIDATE = np.eye(2 * CANDIDATES + 1)[:, :-1]


@dataclass(frozen=True)
class SignalCounts:
    """`rows` and `hits` go by place: all rows, then each of `segments`. `hits` is as `Places.count` gives it.

    `hours` holds the rows of each hour of the day, and `slots` of each time slot, NaN where the clock skips
    it. By column and slot, `heights` sums the numbers and `extremes` counts those outside their usual span.
    `events` is that of `Places`. `contents` samples whole rows, and `timed` rows with their times.
    """

    segments: tuple[Segment, ...]
    rows: Array
    hits: Array
    spikes: Spikes
    slots: Array
    hours: Array
    heights: Array
    extremes: Array
    events: Array
    contents: HashSample
    timed: HashSample

    def __add__(self, other: Self) -> "SignalCounts":
        segments = tuple(sorted({*self.segments, *other.segments}))
        (rows, hits, spiked), (more_rows, more_hits, more_spiked) = (
            self.placed(segments),
            other.placed(segments),
        )
        spikes, more_spikes = replace(self.spikes, counts=spiked), replace(other.spikes, counts=more_spiked)
        return SignalCounts(
            segments,
            rows + more_rows,
            hits + more_hits,
            spikes.merged(more_spikes, int(rows[0] + more_rows[0])),
            self.slots + other.slots,
            self.hours + other.hours,
            self.heights + other.heights,
            self.extremes + other.extremes,
            self.events + other.events,
            self.contents + other.contents,
            self.timed + other.timed,
        )

    def placed(self, segments: tuple[Segment, ...]) -> list[Array]:
        """Its rows, hits and spikes by other places: all rows, then these `segments`."""
        return [
            by_places(it, self.segments, segments, 0) for it in (self.rows, self.hits, self.spikes.counts)
        ]


class _ColumnCounts(NamedTuple):
    """Candidates for a spike come in two lists, of new values and of ordinary ones."""

    hits: Array
    bins: Array
    heights: Array
    extremes: Array
    candidates: list[tuple[str, ...]]
    shares: Array
    spiked: Array


def count_signals(fit: SignalFit, batch: Batch, segments: tuple[Segment, ...], edges: Array) -> SignalCounts:
    """`batch` is part of one window, whose time slots have these `edges`. `segments` are all that it has."""
    period, slot = int(edges[0]), np.searchsorted(edges[1:-1], batch.times, "right")
    units = (
        batch.groups[unit] if (unit := fit.reading.unit_column) else batch.times if fit.exact_times else None
    )
    places = Places(batch, segments, units)
    # Rows mostly come in order of time, and adding up a run is far quicker than counting each of its rows.
    runs = np.flatnonzero(np.diff(slot, prepend=-1))

    def count_column(column: ColumnFit) -> _ColumnCounts:
        distinct = column.distinct(batch, period)
        cells = distinct.cells[distinct.of_row]
        rank = np.full(len(distinct.values), 2 * CANDIDATES, np.uint8)
        shares, texts = np.zeros((2, CANDIDATES)), []
        for known, best in enumerate(_candidates(column, distinct, len(batch))):
            texts.append(tuple(value_text(value, batch, column) for value in distinct.values[best]))
            shares[known, : len(best)] = distinct.shares[best]
            rank[best] = known * CANDIDATES + np.arange(len(best))
        spiked = np.zeros((len(places.rows), 2 * CANDIDATES, 2))
        if any(texts):
            spiked = places.count(rank[distinct.of_row], _IS_CANDIDATE)
        heights = column.heights(distinct.values)[distinct.of_row]
        return _ColumnCounts(
            places.count(cells, column.members),
            column.bins[cells // FLAGS] if column.name in fit.paired else cells[:0],
            np.bincount(slot[runs], np.add.reduceat(heights, runs), SLOTS),
            np.bincount(slot[np.abs(heights) > 500], minlength=SLOTS),
            texts,
            shares,
            spiked.reshape(-1, 2, CANDIDATES, 2),
        )

    each = in_parallel if len(batch) >= LEAST_STRETCH_ROWS else map
    columns = list(each(count_column, fit.columns))
    bins = {column.name: counts.bins for column, counts in zip(fit.columns, columns, strict=True)}
    marks = [pair.hits(bins, fit.halves_for(period)) for pair in fit.pairs]
    marks += [repeated_texts(batch, name) for name in fit.texts]
    marks += [batch.nulls[name] for name in fit.reading.left_out]
    contents = content_hashes(batch.columns, batch.groups, np.zeros(len(batch), np.uint64))
    return SignalCounts(
        segments,
        places.rows,
        np.hstack([*(it.hits for it in columns), *(places.count(marked, _IS_MARKED) for marked in marks)]),
        Spikes(
            tuple(texts for it in columns for texts in it.candidates),
            np.vstack([it.shares for it in columns]),
            np.hstack([it.spiked for it in columns]),
        ),
        np.where(np.diff(edges) > 0, np.bincount(slot, minlength=SLOTS), np.nan),
        np.bincount((batch.times - period) // 3_600_000_000 % SLOTS, minlength=SLOTS),
        np.array([it.heights for it in columns]),
        np.array([it.extremes for it in columns]),
        places.events,
        HashSample.of(contents),
        HashSample.of(mix(batch.times - period, contents)),
    )


def repeated_texts(batch: Batch, name: str) -> Array:
    """The rows whose text an earlier row of the batch has, unless it is null or empty."""
    repeated = counted_values(batch, name) > 0
    repeated[np.unique(batch.groups[name], return_index=True)[1]] = False
    return repeated


def value_text(value: np.uint64 | np.float64, batch: Batch, column: ColumnFit) -> str:
    return batch.names[int(value)] if isinstance(value, np.uint64) else number_text(value, column.feature)


def _candidates(column: ColumnFit, distinct: Distinct, rows: int) -> list[Array]:
    if not len(repeated := np.flatnonzero(distinct.counts > 1)):
        return [repeated, repeated]
    # More of a common category is a change of mix, which its own share shows.
    is_common = (distinct.shares >= COMMON_CATEGORY) & (distinct.values.dtype == np.uint64)
    is_known = column.is_ordinary(distinct)
    repeated = repeated[(~is_null(distinct.values) & ~is_common)[repeated]]
    excess = surplus(distinct.counts[repeated], distinct.shares[repeated] * rows)
    best = repeated[np.argsort(-excess, kind="stable")[: np.count_nonzero(excess)]]
    return [best[is_known[best] == known][:CANDIDATES] for known in (False, True)]
