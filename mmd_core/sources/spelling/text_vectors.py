"""Vectors that arrive as text, as Python, NumPy, PyTorch, JSON and Postgres print them."""

import polars as pl

from mmd_core.stats.arrays import spread_out

_SAMPLE_CELLS = 100
_WRAPPING = r"\b(?:np\.\w+|array|tensor|dtype=[\w.]+)|[\[\](){},;]"
_BRACKETED = r"(?s)^\s*(?:array|tensor)?(?:\[.*\]|\{.*\}|\(.*\))\s*$"
# Two numbers in brackets are the label of a bin rather than a point, while few labels come again and again.
_MOST_BINS = 20


def read_vectors(text: pl.Series) -> pl.Series:
    """Lists of Float64. A cell that is not a vector is null."""
    bare = text.str.replace_all(_WRAPPING, " ").str.replace_all(r"(?i)null|none", "nan")
    entries = bare.str.extract_all(r"\S+").cast(pl.List(pl.Float64), strict=False)
    is_whole = text.str.contains(_BRACKETED) & (entries.list.drop_nulls().list.len() == entries.list.len())
    return pl.select(pl.when(is_whole).then(entries)).to_series()


def looks_like_vectors(present: pl.Series) -> bool:
    sample = present[spread_out(len(present), _SAMPLE_CELLS)]
    if 2 * sample.str.contains(_BRACKETED).sum() <= len(sample):
        return False
    widths = read_vectors(sample).list.len()
    least = 2 if sample.n_unique() > _MOST_BINS else 3
    return 2 * (widths >= least).sum() > len(sample)
