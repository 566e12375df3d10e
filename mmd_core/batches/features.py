"""A feature: a column, and what the reference showed about how to read it."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from mmd_core.batches.storage_types import float_values, type_family, vector_widths
from mmd_core.config.options import CsvOptions
from mmd_core.errors import ConfigError, DataError
from mmd_core.limits import Limits
from mmd_core.sources.spelling.text_kinds import kind_of_text, sample_cells
from mmd_core.sources.spelling.text_numbers import evident_mark, read_numbers
from mmd_core.stats.arrays import far_origin, spread_out
from mmd_core.stats.ties import find_ties

Kind = Literal["number", "category", "embedding"]


@dataclass(frozen=True)
class Feature:
    """`stored_as` is the family of the reference's type, or "codes" for text that is mostly digits.

    With "any", every plain value is a category.
    """

    name: str
    kind: Kind
    stored_as: str
    width: int = 1
    type_name: str = field(default="", compare=False)
    # The values that noise must not pull apart, as `find_ties` gives them.
    decimals: int | None = None
    ties: tuple[float, ...] = ()
    # Integers too large for a float to tell apart are held as their distance from this one.
    origin: int = 0
    decimal_mark: str | None = None


def fit_feature(name: str, present: pl.Series, categorical: bool, csv: CsvOptions, limits: Limits) -> Feature:
    """`present` samples the reference's values, without nulls."""
    family, type_name = type_family(present.dtype), str(present.dtype)
    if family == "vector":
        if categorical:
            raise ConfigError(f"categorical: {name!r} holds lists, which cannot be categories.")
        widths = vector_widths(present)
        width = int(widths.filter(widths > 0).mode().sort()[0])
        limits.enforce("embedding_width", width, f"numbers in each {name!r}", "Exclude the column")
        return Feature(name, "embedding", family, width, f"vectors of {width} numbers")
    if categorical or (family in ("null", "text") and not len(present)):
        return Feature(name, "category", "any", 1, type_name)
    if family == "boolean":
        return Feature(name, "category", family, 1, type_name)
    mark = None
    if family == "text":
        if (kind := kind_of_text(present, csv)) != "numbers":
            return Feature(name, "category", "codes" if kind == "codes" else family, 1, type_name)
        mark = evident_mark(sample_cells(present, csv))
        try:
            present = read_numbers(present.alias(name), csv, mark).exact.drop_nulls()
        except DataError as error:
            raise ConfigError(str(error)) from None
    few = present[spread_out(len(present), 100)]
    origin = far_origin(few.to_list()) if few.dtype.is_integer() else 0
    decimals, ties = find_ties(float_values(present, origin))
    return Feature(name, "number", family, 1, type_name, decimals, ties, origin, mark)
