"""Telling whole numbers that are codes from those that are quantities."""

import numpy as np

from mmd_core.batches.features import Feature
from mmd_core.batches.roles import QUANTITY_WORDS, name_words
from mmd_core.stats.arrays import Array

_MOST_CODES, _ROWS_PER_CODE = 12, 10
_CODE_WORDS = {"category", "channel", "class", "code", "flag", "group", "kind", "region", "status", "type"}
# Three values can be evenly spaced by chance.
_LEAST_STEPS = 3
# A count's largest value is rare. A code's need not be.
_RARE = 0.01


def holds_codes(feature: Feature, values: Array) -> bool:
    if feature.kind != "number" or not feature.type_name.startswith(("Int", "UInt")):
        return False
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if not 0 < len(distinct) <= min(_MOST_CODES, counts.sum() / _ROWS_PER_CODE):
        return False
    words = set(name_words(feature.name))
    if words & (_CODE_WORDS | QUANTITY_WORDS):
        return not words & QUANTITY_WORDS or name_words(feature.name)[-1] in _CODE_WORDS
    steps = np.diff(distinct).astype(np.int64)
    if len(steps) < _LEAST_STEPS:
        return True
    in_round_steps = np.gcd.reduce(steps) > 1 and np.median(steps) <= 2 * np.gcd.reduce(steps)
    thins_out = distinct[0] in (0, 1) and np.median(steps) == 1 and counts[-1] < _RARE * counts.sum()
    return not (in_round_steps or thins_out)
