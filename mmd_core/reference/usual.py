"""How far each ordinary window lies from the others: the data's usual level of drift."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from mmd_core.batches.plan import Plan
from mmd_core.batches.scanning import Scanned
from mmd_core.batches.tallies import Segment
from mmd_core.caching.cache import cache_key
from mmd_core.config.monitors import Monitor
from mmd_core.reference.fitting import Fit
from mmd_core.reference.summaries import keys_of_units
from mmd_core.stats.arrays import Array
from mmd_core.stats.encoding import Encoding
from mmd_core.stats.fourier import feature_count
from mmd_core.stats.layout import dealt
from mmd_core.stats.summaries import sketch

# A month of hours. Older windows add little to a mean and a deviation.
MOST_WINDOWS = 744
# Leaving out the pairs within each fold leaves out those within a cluster, at the cost of an eighth of all.
_FOLDS = 8

Series = tuple[Segment | None, str | None]


@dataclass(frozen=True)
class Usual:
    """For each window, by segment: its `rows`, how many were `sampled`, and their U against the rest.

    `standing` is U between these windows and a training set, where they are not its own.
    """

    periods: tuple[int, ...] = ()
    rows: dict[Segment | None, Array] = field(default_factory=dict)
    sampled: dict[Segment | None, Array] = field(default_factory=dict)
    estimates: dict[Series, Array] = field(default_factory=dict)
    standing: dict[Series, float] = field(default_factory=dict)


class _Sums(NamedTuple):
    """By fold: the rows; their features under each trend kernel, side by side; each space's k(row, row)."""

    sizes: Array
    features: Array
    self_terms: Array


def learn_usual(plan: Plan, fit: Fit, windows: Iterable[Scanned], training: Iterable[Scanned] = ()) -> Usual:
    """From the windows' samples: their noise is far below any effect that alerts."""

    def sums(window: Scanned) -> dict[Segment | None, _Sums]:
        key = cache_key("trend", fit.fit_id, window.content_id)
        moves = plan.monitor.reference.trailing is not None
        return plan.cache.fetch(key, partial(_trend_sums, plan.monitor, fit, window), on_disk=moves)

    found = [(own.stretch.period, own.scan.tally, sums(own)) for own in windows]
    trained = [sums(own) for own in training]
    usual = Usual(tuple(period for period, _, _ in found))
    for segment in dict.fromkeys(segment for _, _, own in found for segment in own):
        stacked = _stacked([own for _, _, own in found], segment)
        usual.rows[segment] = np.array([tally.rows_in(segment) for _, tally, _ in found])
        usual.sampled[segment] = stacked.sizes.sum(axis=1)
        for feature, values in _against_the_rest(fit.encoding, stacked).items():
            usual.estimates[segment, feature] = values
        if any(segment in own for own in trained):
            sides = zip(stacked, _stacked(trained, segment), strict=True)
            both = _Sums(*(np.array([first.sum(axis=0), second.sum(axis=0)]) for first, second in sides))
            for feature, values in _against_the_rest(fit.encoding, both).items():
                usual.standing[segment, feature] = max(0.0, float(np.nan_to_num(values[0])))
    return usual


def _trend_sums(monitor: Monitor, fit: Fit, window: Scanned) -> dict[Segment | None, _Sums]:
    sample, keys = window.scan.sample, window.scan.keys
    units = keys_of_units(sample, keys, window, monitor, fit)
    folds = 1 if units is keys else _FOLDS
    found: dict[Segment | None, _Sums] = {}
    for column in (None, *fit.reading.segments) if len(sample) else ():
        codes, places = np.unique(
            sample.groups[column] if column else np.zeros(len(sample)), return_inverse=True
        )
        cells = places * folds + dealt(units, folds)
        own = sketch(fit.encoding, sample.columns, cells, len(codes) * folds, monitor.seed, trend_only=True)
        counts = [own.counts[name] for name in fit.encoding.level_features]
        features = np.hstack([*(sums[0] for sums in own.features), *counts])
        arrays = (own.sizes.astype(np.float64), features, np.column_stack(own.self_terms))
        named = {segment.code: segment for segment in window.scan.tally.segments if segment.column == column}
        for place, code in enumerate(codes.tolist()):
            found[named.get(code)] = _Sums(*(array[place * folds : (place + 1) * folds] for array in arrays))
    return found


def _stacked(windows: Sequence[Mapping[Segment | None, _Sums]], segment: Segment | None) -> _Sums:
    empty = _Sums(*map(np.zeros_like, next(own[segment] for own in windows if segment in own)))
    return _Sums(*map(np.array, zip(*(own.get(segment, empty) for own in windows), strict=True)))


def _against_the_rest(encoding: Encoding, sums: _Sums) -> dict[str | None, Array]:
    """Each window's U against all the others, under each trend kernel."""

    def pair_sums(features: Array, weighted: Array, self_terms: Array) -> Array:
        """Within the window, within the rest and across them."""
        rest, weighted_rest = features.sum(axis=0) - features, weighted.sum(axis=0) - weighted
        pairs = ((weighted, features), (weighted_rest, rest), (weighted, rest))
        totals = np.array([np.vecdot(left.sum(axis=1), right.sum(axis=1)) for left, right in pairs])
        if features.shape[1] > 1:
            return totals - [np.vecdot(left, right).sum(axis=1) for left, right in pairs]
        own = self_terms[:, 0]
        return totals - [own, own.sum() - own, 0 * own]

    counts = pair_sums(sums.sizes[..., None], sums.sizes[..., None], sums.sizes)
    weights = np.array([[1], [1], [-2]]) / np.where(counts > 0, counts, np.nan)
    tables = {name: scale.kernels[0].table for name, scale in encoding.level_features.items()}
    widths = [*map(feature_count, encoding.spaces), *map(len, tables.values())]
    blocks = np.split(sums.features, np.cumsum(widths)[:-1], axis=2)
    found = {
        space.feature: pair_sums(block, block, sums.self_terms[..., index])
        for index, (space, block) in enumerate(zip(encoding.spaces, blocks, strict=False))
    }
    for (name, table), block in zip(tables.items(), blocks[len(encoding.spaces) :], strict=True):
        found[name] = pair_sums(block, block @ table, block @ np.diag(table))
    return {name: (own * weights).sum(axis=0) for name, own in found.items()}
