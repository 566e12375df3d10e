"""Turning a column of any type into what the statistics take: numbers, category hashes or vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from mmd_core.batches.features import Feature
from mmd_core.batches.storage_types import float_values, text_values, type_family, vector_widths
from mmd_core.batches.text.encoder import load_encoder
from mmd_core.batches.text.words import word_vectors
from mmd_core.config.options import CsvOptions
from mmd_core.errors import DataError
from mmd_core.privacy import Privacy, shown
from mmd_core.sources.parts import BAD_CELLS
from mmd_core.sources.spelling.null_markers import nulled, present_values
from mmd_core.sources.spelling.text_kinds import SPREADSHEET_ERROR, kind_of_text
from mmd_core.sources.spelling.text_numbers import read_numbers
from mmd_core.sources.spelling.text_vectors import read_vectors
from mmd_core.stats.arrays import Array
from mmd_core.stats.hashing import text_hash
from mmd_core.stats.ties import restore_ties

MISSING_COLUMN = "missing"


@dataclass(frozen=True)
class Converted:
    """`fault` is the type that was found, when it is not the feature's. `names` decodes category hashes.

    `bad_cells` has the text of each cell that could not be read, and null for every other.
    """

    values: Array
    names: dict[int, str] = field(default_factory=dict)
    fault: str | None = None
    bad_cells: pl.Series | None = None


def convert(feature: Feature, frame: pl.DataFrame, csv: CsvOptions) -> Converted:
    """A column that is gone, or cannot be read as the feature, counts as missing in every row."""
    if (column := frame.get_column(feature.name, default=None)) is None:
        return _all_missing(feature, frame.height, MISSING_COLUMN)
    # Polars would read a name such as ^a.*$ as a pattern.
    converted = _convert(feature, column.alias(""), csv)
    if (bad := frame.get_column(BAD_CELLS + feature.name, default=None)) is None or not bad.count():
        return converted
    if feature.kind != "category":
        return replace(converted, bad_cells=bad.alias(""))
    # What is no number is a category like any other.
    hashes, names = category_hashes(bad.alias(""))
    return Converted(converted.values + hashes, converted.names | names, converted.fault)


def _convert(feature: Feature, values: pl.Series, csv: CsvOptions) -> Converted:
    values = feature.usual_items.least_usual(values) if feature.usual_items else values
    family = type_family(values.dtype)
    if values.null_count() == len(values):
        return _all_missing(feature, len(values), None)
    if feature.is_text and family not in ("other", "vector"):
        return _texts(feature, values)
    if feature.kind == "embedding" and not feature.is_text and family in ("vector", "text"):
        return _vectors(feature, values, csv)
    if feature.kind == "embedding" or family in ("other", "vector"):
        return _all_missing(feature, len(values), str(values.dtype))
    if feature.kind == "category":
        return _categories(feature, values)
    if family == "text":
        return _spelt_numbers(feature, values, csv)
    is_same = feature.stored_as in (family, "text")
    return Converted(_numbers(feature, values), fault=None if is_same else str(values.dtype))


def withhold(column: Converted, privacy: Privacy) -> Converted:
    """The categories that may not be shown become their stand-ins, hashes and all."""
    names = {code: shown(name, privacy) for code, name in column.names.items()}
    if names == column.names:
        return column
    recoded = {0: 0} | {code: text_hash(name) for code, name in names.items()}
    codes, places = np.unique(column.values, return_inverse=True)
    values = np.array([recoded[code] for code in codes.tolist()], np.uint64)[places]
    return Converted(values, {recoded[code]: name for code, name in names.items()}, column.fault)


def category_hashes(values: pl.Series, spellings: Sequence[str] = ()) -> tuple[Array, dict[int, str]]:
    """7, 7.0 and "7" are one category, unless `spellings` has the float's. Null and NaN hash to 0."""
    if values.dtype.is_float() or values.dtype.is_decimal():
        bits, codes = np.unique(float_values(values).view(np.uint64), return_inverse=True)
        names = _float_names(bits, spellings)
    else:
        text = text_values(values)
        known = [name for name in text.unique().to_list() if name is not None]
        names, numbered = [*known, None], text.cast(pl.Enum(known)).to_physical()
        codes = (numbered.cast(pl.Int64).fill_null(len(known)) if text.has_nulls() else numbered).to_numpy()
    hashes = [0 if name is None else text_hash(name) for name in names]
    named = {code: name for code, name in zip(hashes, names, strict=True) if name is not None}
    return np.array(hashes, np.uint64).take(codes), named


def _float_names(bits: Array, spellings: Sequence[str]) -> list[str | None]:
    """A name has no noise: at most 12 digits, and only Float32's where the value is not a round one."""
    numbers, spelt = bits.view(np.float64), {float(code): code for code in reversed(spellings)}
    names: list[str | None] = []
    for number in numbers.tolist():
        if number != number:
            names.append(None)
            continue
        if abs(number) < 2**16:
            number = float(f"{number:.12g}")
            number = number if float(f"{number:.9g}") == number else float(str(np.float32(number)))
        names.append(spelt.get(number) or repr(number).removesuffix(".0"))
    return names


def _categories(feature: Feature, values: pl.Series) -> Converted:
    family = type_family(values.dtype)
    # A file whose codes happen to have no letters is read as numbers, and means the same.
    are_codes = feature.stored_as == "codes" and family in ("text", "number")
    is_same = feature.stored_as in (family, "any")
    is_same |= feature.stored_as == "text" and values.dtype.is_integer()
    fault = None if are_codes or is_same else str(values.dtype)
    return Converted(*category_hashes(values, feature.spellings), fault)


def _numbers(feature: Feature, values: pl.Series) -> Array:
    numbers = float_values(values, feature.origin)
    return numbers if values.dtype.is_integer() else restore_ties(numbers, feature.decimals, feature.ties)


def _spelt_numbers(feature: Feature, values: pl.Series, csv: CsvOptions) -> Converted:
    text, not_numbers = text_values(values), "text that is not all numbers"
    try:
        exact, bad = read_numbers(text, csv, feature.decimal_mark)
    except DataError:
        return Converted(_numbers(feature, text.cast(pl.Float64, strict=False)), fault=not_numbers)
    numbers = _numbers(feature, exact)
    if bad.count():
        words = (~bad.str.contains(SPREADSHEET_ERROR)).sum()
        if words > exact.count() and kind_of_text(text, csv) == "words":
            return Converted(numbers, fault=not_numbers)
        return Converted(numbers, bad_cells=bad)
    # Digits that could be codes are why a column of numbers may come as text.
    is_retyped = feature.stored_as != "text" and kind_of_text(text, csv) == "numbers"
    return Converted(numbers, fault=str(values.dtype) if is_retyped else None)


def _vectors(feature: Feature, values: pl.Series, csv: CsvOptions) -> Converted:
    cells, width = values, feature.width
    if type_family(cells.dtype) == "text":
        cells = present_values(text_values(cells), csv)
        values = read_vectors(cells)
        if 2 * values.count() < cells.count():
            return _all_missing(feature, len(values), "text that is not vectors")
    widths = vector_widths(values)
    fits = (widths == width) & values.is_not_null()
    matrix = np.full((len(values), width), np.nan)
    if fits.any():
        matrix[fits.to_numpy()] = float_values(values.filter(fits).explode()).reshape(-1, width)
    unread = nulled(cells, values.is_not_null()) if values.count() < cells.count() else None
    others = widths.filter(~fits & (widths > 0))
    return Converted(
        matrix, fault=f"vectors of {others.max()!s} numbers" if len(others) else None, bad_cells=unread
    )


def _texts(feature: Feature, values: pl.Series) -> Converted:
    text = text_values(values)
    distinct = text.drop_nulls().unique()
    if feature.text_model:
        vectors = load_encoder(feature.text_model).vectors(distinct.to_list())
    else:
        vectors = word_vectors(distinct, feature.words, feature.word_weights)
    matrix = vectors[text.cast(pl.Enum(distinct)).to_physical().fill_null(0).to_numpy()]
    matrix[text.is_null().to_numpy()] = np.nan
    return Converted(matrix, fault=None if type_family(values.dtype) == "text" else str(values.dtype))


def _all_missing(feature: Feature, rows: int, fault: str | None) -> Converted:
    if feature.kind == "category":
        return Converted(np.zeros(rows, np.uint64), fault=fault)
    return Converted(
        np.full((rows, feature.width) if feature.kind == "embedding" else rows, np.nan), fault=fault
    )
