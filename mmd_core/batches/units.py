"""Which rows move together in a permutation, and which rows make a segment."""

from datetime import timedelta

import numpy as np

from mmd_core.batches.batch import Batch
from mmd_core.batches.scans import Scan
from mmd_core.batches.tallies import Segment
from mmd_core.config.monitors import Monitor
from mmd_core.stats.arrays import Array
from mmd_core.stats.hashing import mix
from mmd_core.stats.splitting import own_units


def units_of(batch: Batch, window: Scan, monitor: Monitor, block_rows: int | None) -> Array | None:
    """For rows of the one window that was scanned. None where each row is a unit."""
    if column := monitor.cluster_column or monitor.pair_column:
        return own_units(batch.groups[column], batch.hashes)
    if isinstance(monitor.time_block, timedelta):
        blocks = (batch.times - batch.periods) // max(1, monitor.time_block // timedelta(microseconds=1))
    elif block_rows:
        # The sample says how many rows came before each time: exactly, where it holds them all.
        earlier = (
            np.searchsorted(window.sample.times, batch.times) * window.rows // max(1, len(window.sample))
        )
        order = np.argsort(batch.times, kind="stable")
        earlier[order] += np.arange(len(batch)) - np.searchsorted(batch.times[order], batch.times[order])
        blocks = earlier * max(1, window.rows // block_rows) // max(1, window.rows)
    else:
        return None
    return mix(mix(batch.periods) + blocks.astype(np.uint64))


def rows_of(batch: Batch, segment: Segment | None) -> Array | slice:
    return slice(None) if segment is None else np.flatnonzero(batch.groups[segment.column] == segment.code)
