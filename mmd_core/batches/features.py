"""A feature: a column, and what the reference showed about how to read it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from mmd_core.batches.list_items import UsualItems
from mmd_core.batches.storage_types import (
    float_values,
    holds_integers,
    text_values,
    type_family,
    vector_widths,
)
from mmd_core.batches.text.encoder import load_encoder
from mmd_core.batches.text.words import WIDTH, fit_words
from mmd_core.config.options import CsvOptions
from mmd_core.errors import ConfigError, DataError
from mmd_core.limits import Limits
from mmd_core.privacy import LEAST_ROWS_SHOWN, Privacy, shown
from mmd_core.sources.spelling.text_kinds import kind_of_text, sample_cells
from mmd_core.sources.spelling.text_numbers import evident_mark, read_numbers
from mmd_core.stats.arrays import far_origin, spread_out
from mmd_core.stats.ties import find_ties

Kind = Literal["number", "category", "embedding"]
_FREE_TEXT = "free text"
_TEXTS_FITTED, _MOST_SPELLINGS = 20_000, 2_000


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
    # Codes that lose their spelling in a file where they pass for numbers, the commonest first.
    spellings: tuple[str, ...] = ()
    # Free text is an embedding, either by `text_model` or by its words, of which `fit_words` gives these.
    words: tuple[str, ...] = ()
    word_weights: tuple[float, ...] = ()
    text_model: str | None = None
    model_digest: str | None = None
    privacy: Privacy = "ordinary"
    # For the items of a list: what decides which of them stands for its row.
    usual_items: UsualItems | None = None

    @property
    def is_withheld(self) -> bool:
        return self.privacy in ("personal", "private")

    def shown(self, text: str, rows: int = LEAST_ROWS_SHOWN) -> str:
        return shown(text, self.privacy, rows)

    @property
    def is_text(self) -> bool:
        return self.stored_as == _FREE_TEXT

    @property
    def tested_as(self) -> str:
        return "text" if self.is_text else self.kind


def fit_text(name: str, present: pl.Series, model: str | None) -> Feature:
    type_name = str(present.dtype)
    if type_family(present.dtype) in ("vector", "other"):
        raise ConfigError(f"text: {name!r} is of type {type_name}, not text. Take it off the list.")
    if model:
        encoder = load_encoder(model)
        return Feature(
            name,
            "embedding",
            _FREE_TEXT,
            encoder.width,
            type_name,
            text_model=model,
            model_digest=encoder.digest,
        )
    words, weights = fit_words(text_values(present[spread_out(len(present), _TEXTS_FITTED)]))
    return Feature(name, "embedding", _FREE_TEXT, WIDTH, type_name, words=words, word_weights=weights)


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
            if kind == "codes":
                return Feature(name, "category", kind, 1, type_name, spellings=_spellings(present))
            return Feature(name, "category", family, 1, type_name)
        mark = evident_mark(sample_cells(present, csv))
        try:
            present = read_numbers(present.alias(name), csv, mark).exact.drop_nulls()
        except DataError as error:
            raise ConfigError(str(error)) from None
    few = present[spread_out(len(present), 100)] if holds_integers(present.dtype) else ()
    origin = far_origin([*map(int, few)])
    decimals, ties = find_ties(float_values(present, origin))
    return Feature(name, "number", family, 1, type_name, decimals, ties, origin, mark)


def _spellings(codes: pl.Series) -> tuple[str, ...]:
    with_zeros = codes.filter(codes.str.contains(r"^(?:0[0-9]+\.[0-9]+|[0-9]+\.[0-9]*0)$"))
    return tuple(code for code, _ in Counter(with_zeros.sort()).most_common(_MOST_SPELLINGS))
