"""What is counted in every window, chosen once from the baseline."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mmd_core.batches.batch import Batch, Reading
from mmd_core.batches.features import Feature
from mmd_core.batches.scans import Scan
from mmd_core.judging.constants import ROWS_PER_CELL
from mmd_core.judging.series import Probe
from mmd_core.measures.column_fitting import fit_category, fit_number
from mmd_core.measures.columns import ColumnFit, counted_values, narrowed
from mmd_core.measures.kinds import probe_of
from mmd_core.measures.pairs import BOTH_HALVES, Pair, fit_pairs
from mmd_core.measures.timing import SLOTS
from mmd_core.stats.arrays import Array
from mmd_core.stats.bands import Bands
from mmd_core.stats.hashing import mix, text_hash


@dataclass(frozen=True)
class SignalFit:
    """`periods` are the windows that the pairs were fitted on. They belong to two halves in turn.

    With `exact_times`, rows that share a time came about together, as the lines of one basket do.
    """

    fit_id: str
    columns: tuple[ColumnFit, ...]
    pairs: tuple[Pair, ...]
    periods: tuple[int, ...]
    reading: Reading
    exact_times: bool

    @cached_property
    def texts(self) -> list[str]:
        return [column.name for column in self.columns if column.feature.is_text]

    @cached_property
    def paired(self) -> set[str | None]:
        return {name for pair in self.pairs for name in (pair.probe.feature, pair.probe.partner)}

    @cached_property
    def probes(self) -> tuple[Probe, ...]:
        return (
            *(probe for column in self.columns for probe in column.probes),
            *(pair.probe for pair in self.pairs),
            *(probe_of(name, "repeated_text") for name in self.texts),
            *(probe_of(name, "nulls") for name in self.reading.left_out),
        )

    @cached_property
    def of_mix(self) -> Array:
        """By probe and column: whether it is one of that column's mix."""
        numbers = {column.name: number for number, column in enumerate(self.columns)}
        owners = [numbers[str(it.feature)] if it.measure.kind == "mix" else -1 for it in self.probes]
        return np.equal.outer(owners, range(len(numbers))).astype(float)

    def halves_for(self, period: int) -> int:
        return 2 - self.periods.index(period) % 2 if period in self.periods else BOTH_HALVES


def fit_signals(fit_id: str, reading: Reading, baseline: Scan, accepted: Mapping[str, Scan]) -> SignalFit:
    """An `accepted` feature has a baseline of its own. They come in order of time, so the last suits all."""
    columns = [_fit_column(feature, accepted.get(feature.name, baseline)) for feature in reading.features]
    # Where most numbers follow their last row, the rows are readings of one thing and every gauge does.
    typical = float(np.median([column.persistence for column in columns]))
    columns = [replace(column, persistence=max(column.persistence, typical)) for column in columns]
    sample = [baseline, *accepted.values()][-1].sample
    periods, window_of_row = _windows(sample)
    bins = {
        it.name: it.bins[Bands(it.edges).of(narrowed(counted_values(sample, it.name), it.edges.dtype))]
        for it in columns
    }
    sizes = {column.name: int(column.bins[-1]) + 1 for column in columns}
    # Windows that have few rows in the sample are shuffled several at a time.
    together = -(-ROWS_PER_CELL * len(periods) // len(sample)) if len(periods) else len(sample) + 1
    shuffle = np.lexsort((mix(np.arange(len(sample))), window_of_row // together))
    pairs = fit_pairs(bins, sizes, window_of_row % 2, shuffle)
    # Times that are finer than the slots tell events apart. A file without times leaves that to each window.
    exact_times = not sample.times.any() or len(np.unique(sample.times - sample.periods)) > 4 * SLOTS
    return SignalFit(fit_id, tuple(columns), pairs, tuple(periods.tolist()), reading, exact_times)


def _fit_column(feature: Feature, scan: Scan) -> ColumnFit:
    values, (periods, window_of_row) = counted_values(scan.sample, feature.name), _windows(scan.sample)
    period_of_row = scan.sample.periods if len(periods) else window_of_row
    if values.dtype != np.uint64:
        return fit_number(feature, values, period_of_row, in_time_order=bool(scan.sample.times.any()))
    counted = scan.tally.columns[feature.name]
    others = [text_hash(text) for text in counted.categories] if counted.complete else []
    return fit_category(feature, values, period_of_row, scan.sample.names, others)


def _windows(sample: Batch) -> tuple[Array, Array]:
    """With no windows to tell apart, each row stands for one."""
    periods, window_of_row = np.unique(sample.periods, return_inverse=True)
    return (periods, window_of_row) if len(periods) > 1 else (periods[:0], np.arange(len(sample)))
