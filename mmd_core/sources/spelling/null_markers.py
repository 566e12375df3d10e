"""Which words stand for a missing value.

Results have no name, because Polars' string methods take a name such as ^a$ for a pattern.
"""

import polars as pl

from mmd_core.config.options import CsvOptions

_NEVER_A_CATEGORY = ("", "NULL", "null", "Null", "N/A", "n/a", "#N/A", "<NA>", "\\N", "NaN", "nan", "NaT")
# In lower case. "None" or "-" may well be a category, but cannot be a number, a time or a Boolean.
_NEVER_A_VALUE = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "null", "\\n", "nat", "none", "nil", "missing")
_PLACEHOLDERS = ("-", "--", "–", "—", "?", ".")


def _nulled(text: pl.Series, missing: pl.Series) -> pl.Series:
    return pl.select(pl.when(~missing).then(text)).to_series()


def _stated(csv: CsvOptions) -> list[str]:
    return ["", *(marker.strip() for marker in csv.null_markers or ())]


def present_values(values: pl.Series, csv: CsvOptions) -> pl.Series:
    """Stripped text that should hold numbers, times or Booleans, with every marker as null."""
    text = values.alias("").cast(pl.String).str.strip_chars()
    usual = text.str.to_lowercase().is_in(_NEVER_A_VALUE + _PLACEHOLDERS)
    return _nulled(text, usual | text.is_in(_stated(csv)))


def present_categories(values: pl.Series, csv: CsvOptions) -> pl.Series:
    """Stripped text with only those markers as null that are unlikely to be categories."""
    # macOS and Windows store an accent differently; it is one category.
    text = values.alias("").str.strip_chars().str.normalize("NFC")
    if csv.null_markers is not None:
        return _nulled(text, text.is_in(_stated(csv)))
    text = _nulled(text, text.is_in(_NEVER_A_CATEGORY))
    others = text.filter(text != "NA")
    # Among codes such as DE or EMEA, NA is Namibia or North America.
    if others.len() and others.str.contains(r"^[A-Z][A-Z0-9]{1,4}$").all():
        return text
    return _nulled(text, text == "NA")
