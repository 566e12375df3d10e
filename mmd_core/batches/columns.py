"""Turning a column of any type into what the statistics take: numbers, category hashes or vectors."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from mmd_core.config.options import CsvOptions
from mmd_core.errors import DataError
from mmd_core.sources.spelling.text_numbers import numbers_in_text
from mmd_core.stats.arrays import Array
from mmd_core.stats.hashing import text_hash

MISSING_COLUMN = "missing"
Kind = Literal["number", "category", "embedding"]


@dataclass(frozen=True)
class Feature:
    """`stored_as` is the family of the reference's type. With "any", every plain value is a category."""

    name: str
    kind: Kind
    stored_as: str
    width: int = 1
    type_name: str = field(default="", compare=False)


@dataclass(frozen=True)
class Converted:
    """`fault` is the type that was found, when it is not the feature's. `names` decodes category hashes."""

    values: Array
    names: dict[int, str] = field(default_factory=dict)
    fault: str | None = None


def type_family(dtype: pl.DataType) -> str:
    """Types of one family hold the same values, whatever their width."""
    if dtype.is_numeric():
        return "number"
    if isinstance(dtype, pl.List | pl.Array):
        return "vector" if dtype.inner.is_numeric() or dtype.inner == pl.Null else "other"
    families = {pl.String: "text", pl.Categorical: "text", pl.Enum: "text", pl.Boolean: "boolean"}
    families |= {
        pl.Duration: "duration",
        pl.Datetime: "time",
        pl.Date: "time",
        pl.Time: "time",
        pl.Null: "null",
    }
    return families.get(dtype.base_type(), "other")


def convert(feature: Feature, frame: pl.DataFrame, csv: CsvOptions) -> Converted:
    """A column that is gone, or cannot be read as the feature, counts as missing in every row."""
    if (column := frame.get_column(feature.name, default=None)) is None:
        return _all_missing(feature, frame.height, MISSING_COLUMN)
    # Polars would read a name such as ^a.*$ as a pattern.
    values = column.alias("")
    family = type_family(values.dtype)
    if values.null_count() == len(values):
        return _all_missing(feature, len(values), None)
    fault = None if feature.stored_as in (family, "any") else str(values.dtype)
    if family == "other" or (family == "vector") != (feature.kind == "embedding"):
        return _all_missing(feature, len(values), str(values.dtype))
    if feature.kind == "embedding":
        return _vectors(values, feature.width)
    if feature.kind == "category":
        # A file of codes that happen to be all digits is read as whole numbers, and means the same.
        is_code = feature.stored_as == "text" and values.dtype.is_integer()
        return Converted(*category_hashes(values), None if is_code else fault)
    if family != "text":
        return Converted(_numbers(values), fault=None if feature.stored_as == "text" else fault)
    text = values.cast(pl.String)
    try:
        parsed = numbers_in_text(text, csv)
    except DataError:
        parsed = None
    if parsed is None:
        return Converted(_numbers(text.cast(pl.Float64, strict=False)), fault="text that is not all numbers")
    return Converted(_numbers(parsed), fault=fault)


def category_hashes(values: pl.Series) -> tuple[Array, dict[int, str]]:
    """7, 7.0 and "7" are one category. Null and NaN hash to 0."""
    if values.dtype.is_float() or values.dtype.is_decimal():
        text = pl.Series(_numbers(values)).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    else:
        text = (values.dt.to_string() if values.dtype.is_temporal() else values).cast(pl.String)
    distinct = text.drop_nulls().unique()
    names = distinct.to_list()
    hashes = [text_hash(name) for name in names]
    codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(len(names)).to_numpy()
    return np.array([*hashes, 0], np.uint64)[codes], dict(zip(hashes, names, strict=True))


def _numbers(values: pl.Series) -> Array:
    """Null and NaN both become NaN. A stored NaN keeps its sign bit set, so profiles can count it apart."""
    if isinstance(values.dtype, pl.Duration):
        values = values.dt.total_seconds(fractional=True)
    elif isinstance(values.dtype, pl.Time):
        values = values.to_physical() / 1e9
    elif values.dtype.is_temporal():
        values = values.dt.epoch("us") / 1e6
    elif values.dtype.is_decimal():
        # By way of its digits a decimal rounds to the same float as its literal does.
        values = values.cast(pl.String)
    values = values.cast(pl.Float64)
    # Adding zero removes negative zero, which would show in quantiles or not by the order of the rows.
    numbers = values.to_numpy() + 0.0
    stored_nan = values.is_nan()
    return np.where(stored_nan.fill_null(False).to_numpy(), -np.nan, numbers) if stored_nan.any() else numbers


def vector_widths(values: pl.Series) -> pl.Series:
    return (values.arr.len() if isinstance(values.dtype, pl.Array) else values.list.len()).fill_null(0)


def _vectors(values: pl.Series, width: int) -> Converted:
    widths = vector_widths(values)
    fits = (widths == width) & values.is_not_null()
    matrix = np.full((len(values), width), np.nan)
    if fits.any():
        matrix[fits.to_numpy()] = _numbers(values.filter(fits).explode()).reshape(-1, width)
    others = widths.filter(~fits & (widths > 0))
    return Converted(matrix, fault=f"vectors of {others.max()!s} numbers" if len(others) else None)


def _all_missing(feature: Feature, rows: int, fault: str | None) -> Converted:
    if feature.kind == "category":
        return Converted(np.zeros(rows, np.uint64), fault=fault)
    return Converted(
        np.full((rows, feature.width) if feature.kind == "embedding" else rows, np.nan), fault=fault
    )
