"""Rows that are not independent: noticing them, and cutting time into blocks."""

import numpy as np

from mmd_core.stats.arrays import Array, Columns
from mmd_core.stats.hashing import mix
from mmd_core.stats.layout import MIN_UNITS, Layout

_ROWS_EXAMINED = 20_000
# Blocks this many times the correlation's reach leave about a tenth of the variance unaccounted for.
_BLOCK_REACHES = 10
_ASSUMPTIONS = {
    "rows": "Rows are independent of each other.",
    "clusters": "Whole clusters are independent of each other, and alike on both sides.",
    "time_blocks": "Dependence over time dies out well within one block. The p-value is approximate.",
    "pairs": "Entities are independent, and without drift an entity's rows could as well have changed sides.",
    "clusters_and_pairs": "Entities are independent. Those on both sides swap rows; the others move whole.",
}


def scheme_of(layout: Layout, by_time: bool) -> tuple[str, str]:
    """What was permuted, and what must hold for that to be valid."""
    if layout.reference.swaps:
        name = "clusters_and_pairs" if layout.reference.bins else "pairs"
    else:
        name = "rows" if not layout.clustered else "time_blocks" if by_time else "clusters"
    return name, _ASSUMPTIONS[name]


def strongest_autocorrelation(columns: Columns) -> tuple[str, float, float] | None:
    """For rows in time order: the feature most tied to its past, its lag-1 correlation, and its reach.

    The reach, 2 Σ k ρ(k) / (1 + 2 Σ ρ(k)), over a block's length is the share of the variance that falls
    across block borders. None if no feature's correlation stands out from noise.
    """
    strongest = None
    for name, values in columns.items():
        correlations = _autocorrelations(values[:_ROWS_EXAMINED])
        noise = 1 / np.sqrt(max(1, min(len(values), _ROWS_EXAMINED)))
        if len(correlations) < 2 or correlations[1] < max(0.1, 4 * noise):
            continue
        fading = np.flatnonzero(correlations < 2 * noise)
        kept = correlations[1 : fading[0] if len(fading) else None]
        measured = 2 * (np.arange(1, len(kept) + 1) * kept).sum() / (1 + 2 * kept.sum())
        # A short series hides the tail of its correlations, so a first-order process is the floor.
        reach = max(measured, 2 * correlations[1] / max(1e-3, 1 - correlations[1] ** 2))
        if strongest is None or reach > strongest[2]:
            strongest = (name, float(correlations[1]), float(reach))
    return strongest


def serial_warning(columns: Columns, rows: int | None) -> str | None:
    """Blocks are advised only where a side of `rows`, if that is known, would have enough of them."""
    if not (found := strongest_autocorrelation(columns)):
        return None
    needed = MIN_UNITS * fitted_block_rows(ideal_block_rows(columns), 0)[0]
    if rows is None:
        advice = f'If windows have {needed:,} rows or more, set time_block = "auto".'
    elif rows >= needed:
        advice = 'Set time_block = "auto".'
    else:
        advice = f"Allowing for that takes {needed:,} rows a side; with fewer, rely on the size of a change."
    return (
        f"Rows look serially dependent ({found[0]} has a lag-1 correlation of {found[1]:.2f}), which makes "
        f"p-values too small. {advice}"
    )


def ideal_block_rows(reference: Columns) -> int:
    found = strongest_autocorrelation(reference)
    return int(np.ceil(_BLOCK_REACHES * found[2])) if found else 1


def fitted_block_rows(ideal: int, smaller_side: int) -> tuple[int, str | None]:
    """Shorten the blocks, to no less than a third, where that gives a side enough of them."""
    rows = max(min(ideal, smaller_side // MIN_UNITS), -(-ideal // 3), 1)
    if rows >= 0.75 * ideal:
        return rows, None
    return (
        rows,
        f"Time blocks hold {rows} rows where the dependence calls for {ideal}: p-values may be too small.",
    )


def block_units(periods: Array, rows_per_block: int) -> Array:
    """For rows in time order, cut each period into blocks of nearly equal length."""
    _, firsts, counts = np.unique(periods, return_index=True, return_counts=True)
    place = np.arange(len(periods)) - np.repeat(firsts, counts)
    length = np.repeat(counts, counts)
    return mix(mix(periods) + (place * np.maximum(1, length // rows_per_block) // length).astype(np.uint64))


def _autocorrelations(values: Array) -> Array:
    """Of ranks, so that outliers neither make nor hide a correlation; of the commonest category's flag."""
    series = values if values.ndim == 1 else values[:, 0]
    _, inverse, counts = np.unique(series, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return np.empty(0)
    ranks = (
        inverse == counts.argmax() if values.dtype == np.uint64 else (np.cumsum(counts) - counts / 2)[inverse]
    )
    spectrum = np.fft.rfft(ranks - ranks.mean(), 2 * len(ranks))
    covariances = np.fft.irfft(np.square(np.abs(spectrum)))[: len(ranks) // 4]
    return covariances / covariances[:1]
