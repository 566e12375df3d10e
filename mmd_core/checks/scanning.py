"""The first pass over a side: its tally and, for a streamed check, what laying out its bins will need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self

import numpy as np

from mmd_core.batches.batch import Batch, concatenate, empty_batch
from mmd_core.batches.selections import Selection
from mmd_core.batches.tallies import Segment, Tally, tally
from mmd_core.checks.sides import chunk_keys, rows_of
from mmd_core.checks.steps import Step, StepRunner, as_monitor_error, succeeded
from mmd_core.config.monitors import Monitor
from mmd_core.errors import MonitorError, TransientError
from mmd_core.limits import Limits
from mmd_core.stats.arrays import Array
from mmd_core.stats.encoding import FIT_ROWS

_SAMPLE_VALUES = 2_000_000
_UNITS_KEPT = 2**18
_BUCKETS = 4096
_BUNDLE_ROWS = 30_000


@dataclass(frozen=True)
class Outline:
    """The set-aside rows and the units with the smallest keys, and how the rows' hashes fall in buckets."""

    sample: Batch
    sample_keys: Array
    capacity: int
    units: dict[Segment | None, Array]
    buckets: Array

    def __add__(self, other: Self) -> "Outline":
        keys = np.concatenate([self.sample_keys, other.sample_keys])
        kept = np.argsort(keys, kind="stable")[: self.capacity]
        units = self.units | other.units
        for segment in self.units.keys() & other.units.keys():
            units[segment] = np.union1d(self.units[segment], other.units[segment])[: _units_kept(segment)]
        sample = concatenate([self.sample, other.sample]).subset(kept)
        return Outline(sample, keys[kept], self.capacity, units, self.buckets + other.buckets)

    @property
    def has_many_equal_rows(self) -> bool:
        """Distinct rows fill the buckets as evenly as chance allows; copies of a row pile up in one."""
        return bool(self.buckets.var() > 1.15 * self.buckets.mean())

    def unit_count(self, segment: Segment | None) -> int:
        keys = self.units.get(segment, np.empty(0))
        return len(keys) if len(keys) < _units_kept(segment) else round((len(keys) - 1) / keys[-1])


@dataclass(frozen=True)
class Scan:
    selection: Selection
    tally: Tally
    outline: Outline | None


def scan_all(
    sides: Sequence[tuple[Selection, str]], monitor: Monitor, limits: Limits, runner: StepRunner
) -> dict[object, Scan | MonitorError]:
    """Each side's scan or error, under its selection's key. A side comes with a name for its steps."""
    bundles = _bundles([(side, name) for side, name in sides if not side.streamed])
    steps = (
        Step(
            "scan",
            f"{monitor.name} {' to '.join(dict.fromkeys([bundle[0][1], bundle[-1][1]]))}",
            partial(_scan_in_memory, [side for side, _ in bundle], limits),
        )
        for bundle in bundles
    )
    scans: dict[object, Scan | MonitorError] = {}
    for bundle, outcome in zip(bundles, runner(steps), strict=True):
        outcomes = [outcome] * len(bundle) if isinstance(outcome, MonitorError) else outcome
        for (side, _), own in zip(bundle, outcomes, strict=True):
            scans[side.key] = own if isinstance(own, MonitorError) else Scan(side, own, None)
    for side, name in sides:
        if side.streamed:
            try:
                scans[side.key] = scan_in_pieces(side, monitor, limits, runner, name)
            except MonitorError as error:
                scans[side.key] = error
    return scans


def _bundles(sides: Sequence[tuple[Selection, str]]) -> list[list[tuple[Selection, str]]]:
    """Small sides that are read together share a step, as a task costs more than scanning one of them."""
    bundles: list[list[tuple[Selection, str]]] = []
    for side, name in sides:
        last = [own for own, _ in bundles[-1]] if bundles else []
        read_together = bool(last) and last[0].extract.token == side.extract.token
        if not read_together or sum(own.rows for own in last) + side.rows > _BUNDLE_ROWS:
            bundles.append([])
        bundles[-1].append((side, name))
    return bundles


def _scan_in_memory(selections: Sequence[Selection], limits: Limits) -> list[Tally | MonitorError]:
    """An error fails its own side only. A transient one is of the read that they share, and is retried."""
    tallies: list[Tally | MonitorError] = []
    for selection in selections:
        try:
            batch = selection.load()
            tallies.append(tally(batch, selection.extract.reading, limits).with_quantiles(batch.columns))
        except TransientError:
            raise
        except Exception as error:
            tallies.append(as_monitor_error(error))
    return tallies


def scan_in_pieces(
    selection: Selection, monitor: Monitor, limits: Limits, runner: StepRunner, subject: str
) -> Scan:
    steps = (
        Step(
            "scan", f"{monitor.name} {subject}, piece {number}", partial(_scan_piece, piece, monitor, limits)
        )
        for number, piece in enumerate(selection.pieces(), 1)
    )
    total, outline = reduce(_merged, map(succeeded, runner(steps)))
    if selection.streamed and not selection.salted and outline.has_many_equal_rows:
        return scan_in_pieces(replace(selection, salted=True), monitor, limits, runner, subject)
    return Scan(selection, total.with_quantiles(outline.sample.columns), outline)


def _scan_piece(piece: Selection, monitor: Monitor, limits: Limits) -> tuple[Tally, Outline]:
    reading = piece.extract.reading
    capacity = min(FIT_ROWS, max(1000, _SAMPLE_VALUES // reading.width))

    def scan_chunk(batch: Batch, hashes: Array | None) -> tuple[Tally, Outline]:
        counted = tally(batch, reading, limits)
        own, keys = chunk_keys(batch, hashes, monitor)
        held = np.flatnonzero(keys <= monitor.selection_fraction)
        held = held[np.argsort(own[held], kind="stable")[:capacity]]
        segments = () if keys is own else (None, *counted.segments)
        units = {
            segment: np.unique(keys[rows_of(batch, segment)])[: _units_kept(segment)] for segment in segments
        }
        buckets = np.bincount((own * _BUCKETS).astype(np.intp), minlength=_BUCKETS)
        return counted, Outline(replace(batch.subset(held), names={}), own[held], capacity, units, buckets)

    return reduce(
        _merged, (scan_chunk(*chunk) for chunk in piece.chunks()), scan_chunk(empty_batch(reading), None)
    )


def _merged(first: tuple[Tally, Outline], second: tuple[Tally, Outline]) -> tuple[Tally, Outline]:
    return first[0] + second[0], first[1] + second[1]


def _units_kept(segment: Segment | None) -> int:
    # The whole side's also serve to find units on both sides; a segment's only to count them.
    return _UNITS_KEPT if segment is None else _UNITS_KEPT // 128
