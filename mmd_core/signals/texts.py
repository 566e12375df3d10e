"""What is counted in free text: its length, and how often one text comes again."""

import numpy as np

from mmd_core.batches.batch import Batch
from mmd_core.signals.columns import as_scalars
from mmd_core.stats.arrays import Array


def counted_values(batch: Batch, name: str) -> Array:
    """One value a row. A text's is its length in characters, and 0 if it has no words."""
    scalars = as_scalars(batch.columns[name])
    if not batch.holds_text(name):
        return scalars
    texts, places = batch.texts(name)
    return np.array([*(len(text.strip()) for text in texts), np.nan])[places] * np.sign(scalars)


def repeated_texts(batch: Batch, name: str) -> Array:
    """1 for each row whose text an earlier row of the batch has, unless it is null or empty."""
    repeated = (counted_values(batch, name) > 0).astype(np.intp)
    repeated[np.unique(batch.groups[name], return_index=True)[1]] = 0
    return repeated
