"""Small descriptions of rows, which any task can turn into batches by reading the source itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from uuid import uuid4

import numpy as np

from mmd_core.batches.batch import NEW_COLUMN, Batch, Reading, concatenate, empty_batch, to_batch
from mmd_core.batches.columns import MISSING_COLUMN
from mmd_core.batches.memo import remembered
from mmd_core.errors import DataError
from mmd_core.sources.reading import TIME, Part, Span, read_part
from mmd_core.stats.arrays import Array
from mmd_core.stats.hashing import mix, text_hash

_PIECE_ROWS, _PIECE_PARTS = 500_000, 64


class Stretch(NamedTuple):
    """All or some of one window, in microseconds. `period` is that window's start."""

    start: int
    end: int
    period: int


# A training set: every row, whatever its time.
EVERYTHING = (Stretch(-(2**62), 2**62, 0),)
Stretches = tuple[Stretch, ...]


@dataclass(frozen=True)
class Extract:
    """Rows that are read in one go, and that a process keeps under `token`."""

    reading: Reading
    parts: tuple[Part, ...]
    stretches: Stretches
    token: str = field(default_factory=lambda: uuid4().hex)


@dataclass(frozen=True)
class Selection:
    """One side of a check. A streamed one is too large to hold, and is read a chunk at a time.

    `salted` tells equal rows apart by their place in their file, which a stream cannot do by counting.
    """

    extract: Extract
    stretches: Stretches
    rows: int
    streamed: bool = False
    salted: bool = False

    @property
    def key(self) -> tuple[str, Stretches]:
        return self.extract.token, self.stretches

    def pieces(self) -> list["Selection"]:
        """Selections that tasks can read side by side, and that together hold these rows."""
        if not self.streamed:
            return [self]
        shares = share_out(overlapping(self.extract.parts, self.stretches))
        return [replace(self, extract=replace(self.extract, parts=parts)) for parts in shares or [()]]

    def load(self) -> Batch:
        """The rows in time order, and within one time as the source has them."""
        pool, errors = remembered(self.extract.token, "rows", lambda: _read_whole(self.extract))
        for part, error in errors:
            if part.overlaps(spans_of(self.stretches)):
                raise DataError(error)
        bounds = np.searchsorted(pool.times, np.array(_joined(self.stretches), np.int64).reshape(-1, 2))
        if len(bounds) == 1:
            batch = pool.subset(slice(*bounds[0]))
        else:
            batch = pool.subset(np.concatenate([np.arange(0), *(np.arange(*bound) for bound in bounds)]))
        periods = {stretch.period for stretch in self.stretches}
        return replace(batch, notes=frozenset(note for note in batch.notes if note.period in periods))

    def chunks(self) -> Iterator[tuple[Batch, Array | None]]:
        """Each chunk, and the hashes that key its rows: None where the chunk is the whole selection."""
        if not self.streamed:
            yield self.load(), None
            return
        for part in self.extract.parts:
            position = text_hash(repr((part.name.rpartition("/")[2], part.rows, part.first))) >> 1
            for batch in _read(part, self.extract.reading, self.stretches):
                salts = mix(np.arange(len(batch)), position) if self.salted else np.uint64(0)
                position += len(batch)
                yield batch, batch.hashes + salts


def spans_of(stretches: Stretches) -> list[Span] | None:
    return None if stretches == EVERYTHING else _joined(stretches)


def overlapping(parts: Sequence[Part], stretches: Stretches) -> tuple[Part, ...]:
    spans = spans_of(stretches)
    return tuple(part for part in parts if stretches and part.overlaps(spans))


def share_out(parts: Sequence[Part]) -> list[tuple[Part, ...]]:
    """Runs of parts, each enough work for one task."""
    shares: list[list[Part]] = []
    for part in parts:
        if (
            not shares
            or len(shares[-1]) == _PIECE_PARTS
            or sum(p.rows or 0 for p in shares[-1]) >= _PIECE_ROWS
        ):
            shares.append([])
        shares[-1].append(part)
    return [tuple(share) for share in shares]


def count_rows_by_stretch(parts: Sequence[Part], stretches: Stretches) -> Array:
    """Rows in each stretch, and last the rows with no time. A broken part's reader reports it."""
    counts = np.zeros(len(stretches) + 1, np.int64)
    for part in parts:
        try:
            columns = list(part.schema)[:1] if stretches == EVERYTHING else []
            for frame in () if part.error else read_part(part, columns, spans_of(stretches), untimed=True):
                if stretches == EVERYTHING:
                    counts[0] += frame.height
                    continue
                counts[-1] += frame[TIME].null_count()
                places = place_in(stretches, frame[TIME].drop_nulls().to_numpy())
                counts[:-1] += np.bincount(places, minlength=len(stretches))
        except DataError:
            continue
    return counts


def place_in(stretches: Stretches, times: Array) -> Array:
    return np.searchsorted([stretch.start for stretch in stretches], times, "right") - 1


def _joined(stretches: Stretches) -> list[Span]:
    spans: list[Span] = []
    for start, end, _ in stretches:
        spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
    return spans


def _read(part: Part, reading: Reading, stretches: Stretches) -> Iterator[Batch]:
    if part.error:
        raise DataError(part.error)
    periods = np.array([stretch.period for stretch in stretches])
    for frame in read_part(part, reading.columns, spans_of(stretches)):
        if frame.height:
            times = frame[TIME].to_numpy() if TIME in frame.columns else np.zeros(frame.height, np.int64)
            own = periods[place_in(stretches, times)]
            batch = to_batch(frame, reading, times, own, list(part.schema))
            if all(note.found in (MISSING_COLUMN, NEW_COLUMN) for note in batch.notes):
                yield batch
                continue
            # One odd value is a fault of its own window, and not of all that were read with it.
            for rows in map(np.flatnonzero, (own == period for period in np.unique(own))):
                yield to_batch(frame[rows], reading, times[rows], own[rows], list(part.schema))


def _read_whole(extract: Extract) -> tuple[Batch, list[tuple[Part, str]]]:
    """A broken part's error is kept, to fail only the windows that the part may belong to."""
    batches, errors = [], []
    for part in extract.parts:
        try:
            batches += list(_read(part, extract.reading, extract.stretches))
        except DataError as error:
            errors.append((part, str(error)))
    pool = concatenate(batches or [empty_batch(extract.reading)])
    batches.clear()
    in_order = (pool.times[1:] >= pool.times[:-1]).all()
    return pool if in_order else pool.subset(np.argsort(pool.times, kind="stable")), errors
