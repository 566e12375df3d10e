"""What is counted in every window, chosen once from the reference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mmd_core.batches.batch import Batch
from mmd_core.batches.columns import Feature
from mmd_core.batches.tallies import Tally
from mmd_core.signals.column_fitting import fit_category, fit_number
from mmd_core.signals.columns import ColumnFit, levels_of, narrowed
from mmd_core.signals.kinds import Probe
from mmd_core.signals.pairs import BOTH_HALVES, Pair, fit_pairs
from mmd_core.signals.texts import counted_values
from mmd_core.stats.hashing import text_hash


@dataclass(frozen=True)
class SignalFit:
    """`periods` are the reference's windows in order. They belong to its two halves in turn."""

    columns: tuple[ColumnFit, ...]
    pairs: tuple[Pair, ...]
    periods: tuple[int, ...]
    texts: tuple[str, ...] = ()

    @cached_property
    def probes(self) -> tuple[Probe, ...]:
        by_column = (probe for column in self.columns for probe in column.probes)
        repeats = (Probe(name, "repeated_text") for name in self.texts)
        return (*by_column, *(pair.probe for pair in self.pairs), *repeats)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {column.name: number for number, column in enumerate(self.columns)}

    def halves_for(self, period: int) -> int:
        return 2 - self.periods.index(period) % 2 if period in self.periods else BOTH_HALVES


def fit_signals(sample: Batch, tally: Tally, features: tuple[Feature, ...]) -> SignalFit:
    """`sample` holds some or all of the reference's rows, and `tally` counts all of them."""
    periods, window_of_row = np.unique(sample.periods, return_inverse=True)
    if len(periods) < 2:
        # With no windows to tell apart, each row stands for one.
        periods, window_of_row = periods[:0], np.arange(len(sample))
    period_of_row = sample.periods if len(periods) else window_of_row
    columns, bins = [], {}
    for feature in features:
        name, values = feature.name, counted_values(sample, feature.name)
        if values.dtype == np.uint64:
            counted = tally.columns[name]
            others = [text_hash(text) for text in counted.categories] if counted.complete else []
            column = fit_category(name, values, period_of_row, sample.names, others)
        else:
            column = fit_number(feature, values, period_of_row)
        columns.append(column)
        bins[name] = column.bins[levels_of(narrowed(values, column.edges.dtype), column.edges)]
    sizes = {column.name: int(column.bins[-1]) + 1 for column in columns}
    texts = tuple(feature.name for feature in features if feature.is_text)
    return SignalFit(
        tuple(columns), fit_pairs(bins, sizes, window_of_row % 2), tuple(periods.tolist()), texts
    )
