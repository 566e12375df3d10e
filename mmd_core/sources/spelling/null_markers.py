"""Which words stand for a missing value.

Results have no name, because Polars' string methods take a name such as ^a$ for a pattern.
"""

from collections.abc import Iterable

import polars as pl

from mmd_core.config.options import CsvOptions

_NEVER_A_CATEGORY = ("", "NULL", "null", "Null", "N/A", "n/a", "#N/A", "<NA>", "\\N", "NaN", "nan", "NaT")
# In lower case. "None" or "-" may well be a category, but cannot be a number, a time or a Boolean.
_NEVER_A_VALUE = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "null", "\\n", "nat", "none", "nil", "missing"}
_NEVER_A_VALUE |= {"-", "--", "–", "—", "?", "."}


def present_cells(cells: Iterable[str], csv: CsvOptions) -> list[str]:
    """Stripped cells that should be numbers, times or Booleans, without the markers."""
    stated = csv.null_markers or ()
    stripped = (cell for cell in map(str.strip, cells) if not stated or cell not in _stated(stated))
    # NaN is also what pandas makes of a missing category, so it says nothing about a column.
    return [cell for cell in stripped if (lower := cell.lower()) not in _NEVER_A_VALUE and lower != "nan"]


def present_values(values: pl.Series, csv: CsvOptions) -> pl.Series:
    """Stripped text that should hold numbers, times or Booleans, with every marker as null."""
    text = values.alias("").cast(pl.String).str.strip_chars()
    missing = text.str.to_lowercase().is_in(list(_NEVER_A_VALUE))
    return nulled(text, missing | text.is_in(_stated(csv.null_markers)) if csv.null_markers else missing)


def present_categories(values: pl.Series, csv: CsvOptions, na_is_a_code: bool = False) -> pl.Series:
    """Stripped text with only those markers as null that are unlikely to be categories."""
    text = values.alias("").str.strip_chars()
    # macOS and Windows store an accent differently; it is one category.
    if text.str.contains(r"[^\x00-\xff]").any():
        text = text.str.normalize("NFC")
    usual = _NEVER_A_CATEGORY if na_is_a_code else (*_NEVER_A_CATEGORY, "NA")
    return nulled(text, text.is_in(usual if csv.null_markers is None else _stated(csv.null_markers)))


def nulled(values: pl.Series, missing: pl.Series) -> pl.Series:
    return pl.select(pl.when(~missing).then(values)).to_series() if missing.any() else values


def _stated(markers: tuple[str, ...] | None) -> tuple[str, ...]:
    return ("", *(marker.strip() for marker in markers or ()))
