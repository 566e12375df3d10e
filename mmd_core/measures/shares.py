"""Series of shares: the rows that each probe counts, and those of each column's largest spike."""

from collections.abc import Mapping, Sequence

import numpy as np

from mmd_core.batches.features import Feature
from mmd_core.batches.tallies import Segment
from mmd_core.judging.constants import (
    MOVE_PER_ROOT_EFFECT,
    OPEN_VOCABULARY,
    SLOW_OR_LOCAL_FACTOR,
    SMALL_EFFECT,
    WANDERING_DISPERSION,
)
from mmd_core.judging.points import Point
from mmd_core.judging.series import Probe, Series
from mmd_core.measures.columns import FEW_VALUES, ColumnFit
from mmd_core.measures.counting import SignalCounts
from mmd_core.measures.fitting import SignalFit
from mmd_core.measures.kinds import probe_of
from mmd_core.measures.spikes import KNOWN, NEW, surplus
from mmd_core.stats.arrays import Array


def share_series(
    fit: SignalFit, windows: Sequence[SignalCounts], segments: tuple[Segment, ...], min_effect: float
) -> Series:
    rows, counted, spiked = map(np.array, zip(*(it.placed(segments) for it in windows), strict=True))
    # A segment is allowed all the rows that a value usually has in the whole table.
    expected = np.array([it.spikes.shares * it.rows[0] for it in windows])[:, None]
    surpluses = surplus(spiked[..., 0], expected)
    best = surpluses.argmax(axis=3)[..., None]
    counted = np.concatenate([counted, np.take_along_axis(spiked, best[..., None], 3)[..., 0, :]], axis=2)
    hits, rows = counted[..., 0], rows[..., None]
    design = 1 + np.maximum(counted[..., 1], 0) / np.maximum(hits * (1 - hits / np.maximum(rows, 1)), 1)
    # Rows that are missing show no bunches, and would have come in them.
    design = np.maximum(design, np.median(design, axis=0)) if counted[..., 1].any() else design
    hits[..., len(fit.probes) :] = surpluses.max(axis=3)

    probes = [_with_least(probe, MOVE_PER_ROOT_EFFECT * min_effect**0.5) for probe in fit.probes]
    for column in fit.columns:
        # Where values come and go, one of them is soon a percent of the rows.
        turns_over = OPEN_VOCABULARY < column.known.novelty < 0.5
        least = SMALL_EFFECT * (SLOW_OR_LOCAL_FACTOR if turns_over else 1)
        is_mix = turns_over and column.feature.kind == "category"
        probes.append(probe_of(column.name, "spike", NEW, least_effect=least, follows_mix=is_mix))
        probes.append(probe_of(column.name, "spike", KNOWN, least_effect=least, follows_mix=True))
    # Ordinary values come in runs. Those that the baseline lacks are news however they come.
    columns = {column.name: column for column in fit.columns}
    design *= [_runs(probe, columns.get(str(probe.feature))) for probe in probes]
    probes = [_of_a_gauge(probe, columns) for probe in probes]
    series = _since_first_value(Series.of_shares(probes, hits, rows, design))
    # What no window has in a segment is no series of that segment.
    return series.subset((series.place == 0) | (series.observed > 0).any(axis=0))


def design_effects(
    fit: SignalFit, windows: Sequence[SignalCounts], segments: tuple[Segment, ...]
) -> dict[str, Array]:
    """By feature, window and place: how many rows tell as much of its mix as one independent row would."""
    design = np.ones((len(windows), len(segments) + 1, len(fit.columns)))
    names = [column.name for column in fit.columns]
    for number, counts in enumerate(windows):
        if counts.events[0] < counts.rows[0]:
            rows, counted, _ = counts.placed(segments)
            hits, added = counted[..., 0], counted[..., 1]
            binomial = hits * (1 - hits / np.maximum(rows, 1)[:, None])
            design[number] += np.maximum(added @ fit.of_mix, 0) / np.maximum(binomial @ fit.of_mix, 1)
    design = np.maximum(design, np.median(design, axis=0)) * [column.persistence for column in fit.columns]
    return dict(zip(names, np.moveaxis(design, 2, 0), strict=True))


def as_counted(spike: Point, fit: SignalFit, counts: SignalCounts, features: Sequence[Feature]) -> Point:
    """A spike is judged by its surplus, against the largest of each other window, and told as its rows."""
    number = [column.name for column in fit.columns].index(str(spike.feature))
    found, row = counts.spikes, 2 * number + (spike.value == KNOWN)
    hits, shares = found.counts[(None, *counts.segments).index(spike.segment), row, :, 0], found.shares[row]
    best = int(surplus(hits, shares * counts.rows[0]).argmax())
    value, share = found.values[row][best], float(shares[best])
    for feature in (it for it in features if (it.name, it.kind) == (spike.feature, "category")):
        value = feature.shown(value, int(found.counts[0, row, best, 0]))
    allowed = (np.sqrt((spike.upper or 0) * spike.rows) + np.sqrt(share * counts.rows[0])) ** 2 + 1
    return spike._replace(
        value=value,
        observed=float(hits[best] / spike.rows),
        expected=share,
        upper=spike.upper and min(1.0, float(allowed / spike.rows)),
        baseline=share,
        recent=share,
    )


def _runs(probe: Probe, column: ColumnFit | None) -> float:
    if column is None or not probe.measure.follows_mix:
        return 1
    # A sensor that wanders slowly is still stuck if it never rests on one value for long.
    resting = min(column.persistence, (column.persistence * column.run_length) ** 0.5)
    # The largest of many values' surpluses varies half as much as one of them.
    return resting - 0.5 if probe.measure.name == "spike" else column.persistence


def _of_a_gauge(probe: Probe, columns: Mapping[str, ColumnFit]) -> Probe:
    """Readings of one thing peak, move on to new values and part from each other, with nothing broken."""
    found = [columns[name] for name in (probe.feature, probe.partner) if name and name in columns]
    if not found or min(column.persistence for column in found) <= WANDERING_DISPERSION:
        return probe
    # A gauge that has hardly moved has not shown what values it can take.
    is_idle = found[0].feature.kind == "number" and len(found[0].known.values) <= FEW_VALUES
    moving, idle = probe.measure.gauge_drift
    return probe._replace(measure=probe.measure._replace(drift_up_to=idle if is_idle else moving))


def _with_least(probe: Probe, least: float) -> Probe:
    measure = probe.measure
    is_lower = measure.kind == "mix" and measure.least_effect < least
    return probe._replace(measure=measure._replace(least_effect=least)) if is_lower else probe


def _since_first_value(series: Series) -> Series:
    """The windows from before a column was added say nothing of it. One empty all along is usually empty."""
    nulls = series.each(lambda probe: probe.measure.name == "nulls") & (series.place == 0)
    filled = np.ones((len(series.levels), len(series.features)), bool)
    filled[:, series.columns[0, nulls]] = series.observed[:, nulls] < 1
    has_begun = np.logical_or.accumulate(filled) | ~filled[:-1].any(axis=0)
    has_begun[-1] = True
    return series.without(~(has_begun[:, series.columns[0]] & has_begun[:, series.columns[1]]))
