"""A model's estimator, fitted on the reference's labelled rows and applied to batches."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from mmd_core.batches.batch import Batch, Reading, concatenate
from mmd_core.batches.scanning import Scanned
from mmd_core.batches.scans import Scan
from mmd_core.caching.cache import Cache, cache_key
from mmd_core.config.model import ModelSettings
from mmd_core.errors import DataError, suggest
from mmd_core.performance.estimator import Estimator, fit_estimator
from mmd_core.performance.sums import ModelSums, model_sums
from mmd_core.stats.hashing import mix, uniform

# Past this many labels the calibration's error is small beside a window's noise. 64 MB at most are held.
_MOST_ROWS, _MOST_VALUES = 100_000, 8_000_000

Windows = Callable[[], Iterable[Scanned]]


def fit_model(reading: Reading, scan: Scan, windows: Windows, cache: Cache) -> Estimator | str | None:
    """The reason instead, where the reference cannot calibrate an estimate. The drift check goes on."""
    if reading.model is None:
        return None
    # Keyed by content, as each new file of labels changes the stamp of every window.
    key = cache_key("estimator", reading, [own.content_id for own in windows()])
    return cache.fetch(key, partial(_fitted, reading, reading.model, scan, windows))


def sum_model(estimator: Estimator | str | None, reading: Reading, batch: Batch) -> ModelSums | None:
    if not (isinstance(estimator, Estimator) and batch.outputs):
        return None
    return model_sums(
        estimator, batch.columns, batch.outputs, {name: batch.groups[name] for name in reading.segments}
    )


def _fitted(reading: Reading, settings: ModelSettings, scan: Scan, windows: Windows) -> Estimator | str:
    if not scan.rows:
        return "The reference has no rows."
    for name in (*settings.outputs, *([] if settings.labels else [settings.label])):
        if name not in reading.known_columns:
            return f"The reference has no column {name!r}. {suggest(name, reading.known_columns)}"
    # The scan's own sample may be small for a wide table, and thin in labels where few rows get one.
    share = min(_MOST_ROWS, _MOST_VALUES / reading.width) / max(1, scan.tally.outputs.labelled)
    batches, draws = [], []
    for batch, keys in (chunk for window in windows() for chunk in window.chunks()):
        assert batch.outputs is not None
        # Drawn apart from the split, whose smallest keys are the rows set aside for the kernel.
        drawn = uniform(mix(keys.view(np.uint64)))
        kept = (drawn < share) & ~np.isnan(batch.outputs.labels)
        batches.append(batch.subset(kept))
        draws.append(drawn[kept])
    rows = concatenate(batches).subset(np.argsort(np.concatenate(draws)))
    assert rows.outputs is not None
    try:
        return fit_estimator(rows.columns, rows.outputs, settings)
    except DataError as error:
        return str(error)
