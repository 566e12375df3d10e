"""From a batch to one side of a test: its units of permutation, its keys and its segments."""

from datetime import timedelta

import numpy as np

from mmd_core.batches.batch import Batch
from mmd_core.batches.tallies import Segment
from mmd_core.config.monitors import Monitor
from mmd_core.errors import ConfigError
from mmd_core.stats.arrays import Array
from mmd_core.stats.dependence import block_units
from mmd_core.stats.hashing import derive_seed, mix
from mmd_core.stats.splitting import Side, ordered_side, row_keys, unit_keys


def units_of(batch: Batch, monitor: Monitor, block_rows: int | None) -> Array | None:
    if column := monitor.cluster_column or monitor.pair_column:
        # A row with no id is a unit of its own.
        return np.where(batch.groups[column] == 0, batch.hashes, batch.groups[column])
    if isinstance(monitor.time_block, timedelta):
        length = max(1, monitor.time_block // timedelta(microseconds=1))
        return mix(mix(batch.periods) + ((batch.times - batch.periods) // length).astype(np.uint64))
    return block_units(batch.periods, block_rows) if block_rows else None


def side_of(batch: Batch, monitor: Monitor, block_rows: int | None, cutoff: float) -> Side:
    seed = derive_seed(monitor.seed, "split")
    side = ordered_side(
        batch.columns, row_keys(batch.hashes, seed), units_of(batch, monitor, block_rows), seed
    )
    return side.holding(side.keys <= cutoff)


def chunk_keys(batch: Batch, hashes: Array | None, monitor: Monitor) -> tuple[Array, Array]:
    """Each row's own key and its unit's, for rows that come a chunk at a time."""
    if isinstance(monitor.time_block, int | str):
        raise ConfigError(
            f"monitor {monitor.name!r}, time_block: these batches are streamed, so their blocks cannot be "
            'counted in rows. Give a duration, such as time_block = "10m".'
        )
    seed = derive_seed(monitor.seed, "split")
    own = row_keys(batch.hashes, seed) if hashes is None else unit_keys(hashes, seed)
    units = units_of(batch, monitor, None)
    return own, own if units is None else unit_keys(units, seed)


def rows_of(batch: Batch, segment: Segment | None) -> Array | slice:
    return slice(None) if segment is None else np.flatnonzero(batch.groups[segment.column] == segment.code)
