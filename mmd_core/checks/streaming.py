"""The tests of one window that is too large to hold: every row goes through sums that add up across tasks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mmd_core.batches.selections import Selection
from mmd_core.batches.tallies import Segment
from mmd_core.checks.baseline import NOTHING_SET_ASIDE
from mmd_core.checks.scanning import Outline, Scan
from mmd_core.checks.sides import chunk_keys, rows_of
from mmd_core.checks.steps import Step, StepRunner, succeeded
from mmd_core.checks.testing import SOURCE_CHANGED, Method, Tested, with_trend
from mmd_core.errors import DataError, InsufficientDataError
from mmd_core.stats.analysis import Analysis, analyse
from mmd_core.stats.arrays import take
from mmd_core.stats.encoding import Encoding
from mmd_core.stats.layout import MIN_UNITS, Cells, Layout, binned, too_few_units
from mmd_core.stats.summaries import Sketch, sketch

Sketches = dict[Segment | None, Sketch]


@dataclass(frozen=True)
class Placement:
    """A row's bin follows from its key alone, so no task needs to know another's rows."""

    segment: Segment | None
    cells: Cells
    units: int


def add_sketches(parts: Iterable[Sketches]) -> Sketches:
    total: Sketches = {}
    for part in parts:
        total |= {segment: total[segment] + own if segment in total else own for segment, own in part.items()}
    return total


class StreamedTests:
    """Keeps the last reference's sums, which the next window of a backfill can usually use again."""

    def __init__(self, method: Method, runner: StepRunner) -> None:
        self._method, self._runner = method, runner
        self._kept: tuple[object, Sketches] = (None, {})

    def run(
        self, window: str, segments: Sequence[Segment | None], reference: Scan, current: Scan
    ) -> dict[Segment | None, Tested | str]:
        first, second = _outline(reference), _outline(current)
        if first.units and len(np.intersect1d(first.units[None], second.units[None])):
            raise DataError(
                "Some entities have rows on both sides, and batches this large are streamed, which cannot "
                "swap rows within an entity. Monitor a sample of the entities, or one row for each."
            )
        baseline = self._method.baseline
        trends = self._analyse(window, segments, reference, current, baseline.encoding, baseline.cutoff)
        if not self._method.fuses:
            return {segment: own if isinstance(own, str) else Tested(own) for segment, own in trends.items()}
        pooled = self._method.procedure.fit((first + second).sample.columns)
        results: dict[Segment | None, Tested | str] = {}
        for segment, own in self._analyse(
            window, segments, reference, current, pooled, NOTHING_SET_ASIDE
        ).items():
            trend = trends[segment]
            if isinstance(own, str) or isinstance(trend, str):
                results[segment] = str(own if isinstance(own, str) else trend)
            else:
                results[segment] = with_trend(own, pooled, trend)
        return results

    def _analyse(
        self,
        window: str,
        segments: Sequence[Segment | None],
        reference: Scan,
        current: Scan,
        encoding: Encoding,
        cutoff: float,
    ) -> dict[Segment | None, Analysis | str]:
        clustered = bool(_outline(reference).units)
        results: dict[Segment | None, Analysis | str] = {}
        placements: list[list[Placement]] = [[], []]
        for segment in segments:
            units = [
                _outline(scan).unit_count(segment) if clustered else scan.tally.rows_in(segment)
                for scan in (reference, current)
            ]
            if min(units) < MIN_UNITS:
                results[segment] = str(too_few_units(*units))
                continue
            movable = [round(count * (1 - max(cutoff, 0))) for count in units]
            for side, cells, count in zip(placements, binned(*movable), movable, strict=True):
                side.append(Placement(segment, cells, count))

        key = (reference.selection.key, encoding, placements[0])
        if self._kept[0] != key:
            self._kept = key, self._sum(f"{window}, reference", reference, placements[0], encoding, cutoff)
        sums = self._sum(window, current, placements[1], encoding, cutoff)
        for first, second in zip(*placements, strict=True):
            segment, seed = first.segment, self._method.permutation_seed(window, first.segment)
            layout, permutations = (
                Layout(first.cells, second.cells, clustered),
                self._method.procedure.permutations,
            )
            try:
                results[segment] = analyse(
                    encoding, layout, self._kept[1][segment], sums[segment], permutations, seed
                )
            except InsufficientDataError as error:
                results[segment] = str(error)
        return results

    def _sum(
        self, subject: str, scan: Scan, placements: list[Placement], encoding: Encoding, cutoff: float
    ) -> Sketches:
        subject = f"{self._method.monitor.name} {subject}"
        steps = (
            Step(
                "sketch",
                f"{subject}, piece {number}",
                partial(_sketch_piece, self._method, piece, placements, encoding, cutoff),
            )
            for number, piece in enumerate(scan.selection.pieces() if placements else [], 1)
        )
        total: Sketches = {}
        checksum = 0
        for sums, own_checksum in map(succeeded, self._runner(steps)):
            total, checksum = add_sketches([total, sums]), checksum + own_checksum
        if placements and checksum % 2**64 != scan.tally.checksum:
            raise DataError(SOURCE_CHANGED)
        return total


def _sketch_piece(
    method: Method, piece: Selection, placements: list[Placement], encoding: Encoding, cutoff: float
) -> tuple[Sketches, int]:
    total: Sketches = {}
    checksum, floor = 0, max(cutoff, 0.0)
    for batch, hashes in piece.chunks():
        checksum += int(batch.hashes.sum())
        all_keys = chunk_keys(batch, hashes, method.monitor)[1]
        for placement in placements:
            rows, cells = rows_of(batch, placement.segment), placement.cells
            if len(keys := all_keys[rows]):
                bins = ((keys - floor) / (1 - floor) * placement.units / cells.units_per_bin).astype(np.int64)
                placed = cells.place(keys, keys <= cutoff, bins)
                own = sketch(encoding, take(batch.columns, rows), placed, len(cells), method.monitor.seed)
                total = add_sketches([total, {placement.segment: own}])
    return total, checksum


def _outline(scan: Scan) -> Outline:
    assert scan.outline is not None, "both sides of a streamed check are scanned in pieces"
    return scan.outline
