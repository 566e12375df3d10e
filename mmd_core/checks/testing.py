"""The test of one segment of one window, where both sides fit in memory."""

from dataclasses import dataclass, replace

import numpy as np

from mmd_core.batches.memo import remembered
from mmd_core.batches.selections import Selection
from mmd_core.batches.tallies import Segment
from mmd_core.checks.baseline import Baseline
from mmd_core.checks.sides import side_of
from mmd_core.config.monitors import Monitor
from mmd_core.errors import DataError, InsufficientDataError
from mmd_core.stats.analysis import Analysis, analyse
from mmd_core.stats.encoding import Encoding
from mmd_core.stats.hashing import derive_seed
from mmd_core.stats.layout import lay_out
from mmd_core.stats.procedure import AUTO_EXACT_ROWS, AUTO_EXACT_ROWS_PER_WINDOW, Procedure
from mmd_core.stats.splitting import Side
from mmd_core.stats.summaries import Summary

SOURCE_CHANGED = "The source changed while it was being read. The next run checks this window again."


@dataclass(frozen=True)
class Method:
    """What every test of one monitor shares."""

    monitor: Monitor
    procedure: Procedure
    baseline: Baseline

    @property
    def fuses(self) -> bool:
        return self.procedure.selection == "fused" and not self.procedure.fits_nothing

    def permutation_seed(self, window: str, segment: Segment | None) -> int:
        return derive_seed(self.monitor.seed, "permutations", window, segment and segment.label)


@dataclass(frozen=True)
class Tested:
    """`pooled` is the encoding behind a fused test's p-values; its trend estimates are the baseline's."""

    analysis: Analysis
    pooled: Encoding | None = None


@dataclass(frozen=True)
class Sample:
    """A side's rows, and the checksum that they had when they were fingerprinted."""

    selection: Selection
    checksum: int


def run_segment_test(
    method: Method, window: str, segment: Segment | None, reference: Sample, current: Sample, *, reused: bool
) -> Tested | str:
    """The test, or why there are too few rows for one. A `reused` reference's sums are kept."""
    procedure, encoding = method.procedure, method.baseline.encoding
    first, second = (_side(method, sample, segment) for sample in (reference, current))
    most_exact = AUTO_EXACT_ROWS if reused else AUTO_EXACT_ROWS_PER_WINDOW
    path = procedure.method_for(len(first) + len(second), most_exact)
    seed = method.permutation_seed(window, segment)
    try:
        layout, reference_cells, current_cells = lay_out(first, second)

        def sum_reference() -> Summary:
            return procedure.summarise(encoding, first, reference_cells, layout.reference, path)

        token, stretches = reference.selection.key
        key = ("sums", stretches, segment, layout.reference, path)
        sums = (
            remembered(token, key, sum_reference)
            if reused and not layout.reference.swaps
            else sum_reference()
        )
        own = procedure.summarise(encoding, second, current_cells, layout.current, path)
        analysis = analyse(encoding, layout, sums, own, procedure.permutations, seed)
        if not method.fuses:
            return Tested(analysis)
        unsplit = (side.holding(np.zeros(len(side), bool)) for side in (first, second))
        pooled, first, second = procedure.prepare(*unsplit)
        return with_trend(replace(procedure, seed=seed).run(pooled, first, second, path), pooled, analysis)
    except InsufficientDataError as error:
        return str(error)


def with_trend(fused: Analysis, pooled: Encoding, trend: Analysis) -> Tested:
    features = {
        name: replace(own, scores=fused.features[name].scores) for name, own in trend.features.items()
    }
    return Tested(replace(fused, trend=trend.trend, features=features), pooled)


def _side(method: Method, sample: Sample, segment: Segment | None) -> Side:
    def order_rows() -> tuple[Side, dict[str, np.ndarray]]:
        batch = sample.selection.load()
        if int(batch.hashes.sum()) != sample.checksum:
            raise DataError(SOURCE_CHANGED)
        side = side_of(batch, method.monitor, method.baseline.block_rows, method.baseline.cutoff)
        return side, {name: values[side.positions] for name, values in batch.groups.items()}

    token, stretches = sample.selection.key
    side, groups = remembered(token, ("side", stretches), order_rows)
    return side if segment is None else side.subset(groups[segment.column] == segment.code)
