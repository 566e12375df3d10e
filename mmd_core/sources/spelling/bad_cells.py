"""A cell among numbers that is no number, such as #DIV/0!, is a NaN whose spare bits hold its text.

So it is missing for every statistic, and whoever holds any subset of the rows can still count and show it.
"""

from collections import Counter

import numpy as np
import polars as pl

from mmd_core.stats.arrays import Array

# A quiet NaN has 51 spare bits: seven ASCII characters, one bit for "cut short" and one for "bad cell".
_BAD_CELL, _CUT_SHORT = 0x7FFC << 48, 1 << 49
_CHARACTERS = 7
_MOST_TEXTS = 20


def bad_cells(cells: pl.Series) -> Array:
    """A NaN for each of the texts that is not null."""
    texts = cells.drop_nulls().to_list()
    bits = {text: _bits(text) for text, _ in Counter(texts).most_common(_MOST_TEXTS)}
    return np.array([bits.get(text, _BAD_CELL | _CUT_SHORT) for text in texts], np.uint64).view(np.float64)


def is_bad_cell(values: Array) -> Array:
    return values.view(np.uint64) >> np.uint64(50) == _BAD_CELL >> 50


def count_bad_cells(values: Array) -> Counter[str]:
    found, counts = np.unique(values[is_bad_cell(values)].view(np.uint64), return_counts=True)
    return Counter(dict(zip(map(text_of, found.tolist()), counts.tolist(), strict=True)))


def text_of(bits: int) -> str:
    characters = (chr(bits >> 7 * place & 0x7F) for place in range(_CHARACTERS))
    return "".join(characters).rstrip("\0") + "…" * bool(bits & _CUT_SHORT)


def _bits(text: str) -> int:
    kept = text[:_CHARACTERS].encode("ascii", "replace")
    flags = _BAD_CELL | _CUT_SHORT * (len(text) > _CHARACTERS)
    return flags | sum(byte << 7 * place for place, byte in enumerate(kept))
