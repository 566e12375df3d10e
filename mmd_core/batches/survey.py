"""Sorting a table's columns into features and those left out, each with its reason."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from mmd_core.batches.columns import Feature, type_family, vector_widths
from mmd_core.config.options import CsvOptions
from mmd_core.errors import ConfigError, DataError, listing, suggest
from mmd_core.limits import Limits
from mmd_core.sources.spelling.text_numbers import looks_numeric, numbers_in_text
from mmd_core.sources.time.times import looks_like_times

_ID_WORDS = {"id", "uuid", "guid", "key", "pk", "index", "idx", "subject", "#"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "at"}
_CALENDAR_NAMES = {"year", "yr", "month", "mnth", "day", "weekday", "dow", "week", "quarter", "season"}
# With fewer values than this, being all different says nothing about a column.
_ENOUGH_VALUES = 20
_FEW_IDS = 16
_WIDEST: dict[str, Any] = {"text": pl.String, "vector": pl.List(pl.Float64), "duration": pl.Duration("us")}


@dataclass(frozen=True)
class Survey:
    """`repeating_ids` gives each identifier that comes back its rows per value: these are likely clusters."""

    features: tuple[Feature, ...]
    left_out: dict[str, str]
    repeating_ids: dict[str, float]

    @property
    def cluster_warning(self) -> str | None:
        if not self.repeating_ids:
            return None
        name, rows = next(iter(self.repeating_ids.items()))
        return (
            f"The id {name!r} repeats ({rows:.3g} rows a value), which makes p-values too small if such rows "
            f'are alike. Set cluster_column = "{name}".'
        )


def name_words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def is_named_like_id(name: str) -> bool:
    words = name_words(name)
    return bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")


def resolve_names(names: Collection[str], columns: Sequence[str], setting: str) -> list[str]:
    """The columns that a setting names; a struct stands for its fields."""
    resolved = []
    for name in names:
        found = [name] if name in columns else [column for column in columns if column.startswith(name + ".")]
        if not found:
            raise ConfigError(f"{setting}: there is no column {name!r}. {suggest(name, columns)}")
        resolved += found
    return list(dict.fromkeys(resolved))


def survey(
    frames: Sequence[pl.DataFrame],
    *,
    features: Collection[str] | None = None,
    categorical: Collection[str] = (),
    reserved: dict[str, str] | None = None,
    periods: Sequence[pl.Series] | None = None,
    csv: CsvOptions = CsvOptions(),
    limits: Limits = Limits(),
) -> Survey:
    """`frames` sample the reference, each with its own types; `periods` holds each of their rows' window.

    `reserved` columns are left out for the reason given. Named `features` are never left out by a guess.
    """
    chosen, left_out, repeating = [], {}, {}
    for name in dict.fromkeys(name for frame in frames for name in frame.columns):
        if reserved and name in reserved:
            left_out[name] = reserved[name]
            continue
        values, members = _usual_values(name, frames)
        present = values.drop_nulls()
        is_id = is_named_like_id(name) and _could_be_id(present)
        if is_id and _FEW_IDS < present.n_unique() < 0.95 * len(present):
            repeating[name] = len(present) / present.n_unique()
        if features is not None and name not in features:
            continue
        reason = _unusable(present)
        if reason and features is not None:
            raise ConfigError(
                f"features: {name!r} cannot be tested, as it is {reason}. Take it off the list."
            )
        if not reason and features is None and name not in categorical:
            own_periods = pl.concat([periods[index] for index in members]) if periods else None
            reason = _not_a_feature(name, values, is_id, own_periods)
        if reason:
            left_out[name] = reason
        else:
            chosen.append(
                _feature(name, present, name in categorical or (is_id and features is None), csv, limits)
            )
    if not chosen:
        reasons = listing(f"{name} ({reason})" for name, reason in left_out.items())
        raise ConfigError(
            f"No column is left to test. Left out: {reasons or 'none'}. Name some in `features`."
        )
    limits.enforce("features", len(chosen), "features", "Name fewer in `features`")
    return Survey(tuple(sorted(chosen, key=lambda feature: feature.name)), left_out, repeating)


def _usual_values(name: str, frames: Sequence[pl.DataFrame]) -> tuple[pl.Series, list[int]]:
    """The column from those frames that hold it in its commonest family of types."""
    holders = {
        index: values.alias("")
        for index, frame in enumerate(frames)
        if (values := frame.get_column(name, default=None)) is not None
    }
    kinds = {
        index: str(values.dtype)
        if type_family(values.dtype) in ("time", "other")
        else type_family(values.dtype)
        for index, values in holders.items()
    }
    counts: Counter[str] = Counter()
    for index, values in holders.items():
        counts[kinds[index]] += values.count()
    usual = max(sorted(counts), key=lambda kind: (counts[kind], kind != "null"))
    members = [index for index in holders if kinds[index] == usual]
    parts = [holders[index] for index in members]
    if len({values.dtype for values in parts}) > 1 or usual == "text":
        whole = all(values.dtype.is_integer() for values in parts)
        parts = [values.cast(_WIDEST.get(usual, pl.Int128 if whole else pl.Float64)) for values in parts]
    return pl.concat(parts), members


def _could_be_id(present: pl.Series) -> bool:
    if present.dtype.is_float():
        return bool((present.cast(pl.Float64).drop_nans() % 1 == 0).all())
    return present.dtype.is_integer() or present.dtype == pl.String


def _unusable(present: pl.Series) -> str | None:
    family = type_family(present.dtype)
    if family == "other":
        return f"of type {present.dtype}, which holds neither numbers nor categories"
    if family == "vector":
        widths = vector_widths(present).filter(vector_widths(present) > 0)
        if not len(widths) or (widths == widths.mode().min()).sum() < 0.9 * len(widths):
            return "a list of no fixed length, so not an embedding"
    return None


def _not_a_feature(name: str, values: pl.Series, is_id: bool, periods: pl.Series | None) -> str | None:
    present, family = values.drop_nulls(), type_family(values.dtype)
    if family in ("vector", "null") or not len(present):
        return None
    is_text = family == "text" and not looks_numeric(present)
    if family == "time" or (is_text and looks_like_times(present)) or _is_epoch(name, present):
        return "a timestamp"
    distinct = present.n_unique()
    unique = len(present) >= _ENOUGH_VALUES and distinct >= 0.95 * len(present)
    if (
        is_text
        and distinct > max(_ENOUGH_VALUES, len(present) / 2)
        and present.str.count_matches(r"\S+").sum() > 3 * len(present)
    ):
        return "free text"
    if unique and (is_text or is_id or _counts_rows(present)):
        return "a unique id"
    if is_id and distinct > _FEW_IDS:
        return "an identifier that repeats"
    if periods is not None:
        if "".join(name_words(name)).replace("dayofweek", "dow") in _CALENDAR_NAMES and distinct <= 53:
            return "a part of the date"
        pairs, windows = pl.DataFrame([periods.alias("period"), values.alias("value")]), periods.n_unique()
        if 1 < distinct <= windows <= len(values) / 4 and pairs.n_unique() == windows:
            return "one value per window, so it describes the window and not its rows"
    return None


def _is_epoch(name: str, present: pl.Series) -> bool:
    if not present.dtype.is_numeric() or not _TIME_WORDS & set(name_words(name)):
        return False
    numbers = present.cast(pl.Float64)
    bounds = [(6e8 * scale, 4e9 * scale) for scale in (1, 1e3, 1e6, 1e9)] + [(19700101, 21000101)]
    return any(numbers.is_between(low, high).all() for low, high in bounds)


def _counts_rows(present: pl.Series) -> bool:
    return present.dtype.is_integer() and (present.cast(pl.Float64).sort().diff() == 1).sum() > 0.9 * len(
        present
    )


def _feature(name: str, present: pl.Series, categorical: bool, csv: CsvOptions, limits: Limits) -> Feature:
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
    if family == "text":
        try:
            numeric = numbers_in_text(present.alias(name), csv) is not None
        except DataError as error:
            raise ConfigError(str(error)) from None
        return Feature(name, "number" if numeric else "category", family, 1, type_name)
    return Feature(name, "category" if family == "boolean" else "number", family, 1, type_name)
