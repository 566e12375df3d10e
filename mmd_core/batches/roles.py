"""Columns that are no features, though their type would do: row numbers, ids, times and free text."""

import re

import numpy as np
import polars as pl

from mmd_core.batches.storage_types import type_family
from mmd_core.sources.spelling.text_kinds import kind_of_text
from mmd_core.sources.time.times import looks_like_times
from mmd_core.stats.arrays import Array, spread_out

FREE_TEXT, REPEATING_ID, ROW_NUMBER = "free text", "an identifier that repeats", "a row number"
FEW_IDS = 16
QUANTITY_WORDS = {
    "age",
    "amount",
    "balance",
    "bytes",
    "cost",
    "count",
    "days",
    "hours",
    "minutes",
    "n",
    "num",
}
QUANTITY_WORDS |= {"pct", "percent", "price", "qty", "quantity", "rate", "revenue", "score", "size", "total"}

_ID_WORDS = {"id", "uuid", "guid", "key", "pk", "index", "idx", "subject", "#"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "dt", "epoch", "unix", "unixtime", "at", "when"}
_TIME_WORDS |= {"created", "updated", "modified", "seen"}
_CALENDAR_NAMES = {"year", "yr", "month", "mnth", "day", "weekday", "dow", "week", "quarter", "season"}
# What pandas, Dask, R and this product's own reader call an index that has no name.
_INDEX_NAMES = r"__index_level_\d+__|__null_dask_index__|Unnamed: 0(\.\d+)?|level_0|row_index_*|row\.names"
# With fewer values than this, being all different says nothing about a column.
_ENOUGH_VALUES = 20
# A count that starts again is a row number only if it runs past the hours and minutes.
_LONGEST_CYCLE = 61
_TEXT_SAMPLE = 500
# Seconds since 1970: 1989 to 2096 under a name that suggests a time; 2004 to 2033 under any other, which
# leaves out the round numbers that large quantities start from.
_NAMED_EPOCHS, _UNNAMED_EPOCHS = (6e8, 4e9), (1.1e9, 1.99e9)
# Without such a name the values must also lie as times do: from a minute to three years apart.
_UNNAMED_SPAN = (60, 1e8)
# In scripts that have no spaces, a word has about two characters.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{1,5}|\S+"


def name_words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def is_frame_index(name: str) -> bool:
    """Such a column comes and goes with the way a table is saved."""
    return bool(re.fullmatch(_INDEX_NAMES, name))


def is_named_like_id(name: str) -> bool:
    words = [] if is_frame_index(name) else name_words(name)
    return bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")


def is_named_like_time(name: str) -> bool:
    return bool(_TIME_WORDS & set(name_words(name)))


def is_id(name: str, present: pl.Series) -> bool:
    if not is_named_like_id(name):
        return False
    if present.dtype.is_float():
        return bool((present.cast(pl.Float64).drop_nans() % 1 == 0).all())
    return present.dtype.is_integer() or present.dtype == pl.String


def other_role(name: str, values: pl.Series, periods: pl.Series | None) -> str | None:
    """What the column is, if it is no feature. `periods` holds each row's window."""
    present, family = values.drop_nulls(), type_family(values.dtype)
    if family in ("vector", "null") or not len(present):
        return None
    is_text = family == "text" and kind_of_text(present) != "numbers"
    sample = present[spread_out(len(present), _TEXT_SAMPLE)] if is_text else present
    if family == "time" or (is_text and looks_like_times(sample)) or _is_epoch(name, present):
        return "a timestamp"
    if is_frame_index(name):
        return ROW_NUMBER
    distinct, identifies = present.n_unique(), is_id(name, present)
    unique = len(present) >= _ENOUGH_VALUES and distinct >= 0.95 * len(present)
    is_varied = is_text and distinct > max(_ENOUGH_VALUES, len(present) / 2)
    if is_varied and sample.str.count_matches(_WORD).sum() > 3 * len(sample):
        return FREE_TEXT
    if unique and (is_text or identifies):
        return "a unique id"
    if identifies and distinct > FEW_IDS:
        return REPEATING_ID
    if present.dtype.is_integer() and (unique or distinct > _LONGEST_CYCLE):
        counted = (present.sort() if unique else present).cast(pl.Int128)
        if (counted.diff() == 1).sum() > 0.9 * len(present):
            return ROW_NUMBER
    if periods is not None:
        if "".join(name_words(name)).replace("dayofweek", "dow") in _CALENDAR_NAMES and distinct <= 53:
            return "a part of the date"
        pairs, windows = pl.DataFrame([periods.alias("period"), values.alias("value")]), periods.n_unique()
        # Such as invoice numbers: each has a few rows, and none comes back in another window.
        has_few_rows_each = is_text and windows > 2 and windows * FEW_IDS < distinct <= len(present) / 2
        if has_few_rows_each and pairs.n_unique() <= 1.01 * distinct:
            return REPEATING_ID
        if 1 < distinct <= windows <= len(values) / 4 and pairs.n_unique() == windows:
            return "one value per window, so it describes the window and not its rows"
    return None


def _is_epoch(name: str, present: pl.Series) -> bool:
    if not present.dtype.is_numeric():
        return False
    numbers = present.cast(pl.Float64).to_numpy()
    numbers = numbers[numbers > 0]  # 0 and -1 stand for "never"
    if not len(numbers):
        return False
    low, high, words = numbers.min(), numbers.max(), set(name_words(name))
    if words & _TIME_WORDS:
        ranges = [[end * scale for end in _NAMED_EPOCHS] for scale in (1, 1e3, 1e6, 1e9)]
        return any(first <= low and high <= last for first, last in [*ranges, (19700101, 21000101)])
    in_order = (numbers[1:] >= numbers[:-1]).mean() > 0.9 if len(numbers) > 1 else False
    return any(
        _UNNAMED_EPOCHS[0] * scale <= low
        and high <= _UNNAMED_EPOCHS[1] * scale
        and _UNNAMED_SPAN[0] * scale <= high - low
        and (in_order or (high - low <= _UNNAMED_SPAN[1] * scale and (scale > 1 or _lie_evenly(numbers))))
        and not words & QUANTITY_WORDS
        for scale in (1, 1e3, 1e6, 1e9)
    )


def _lie_evenly(numbers: Array) -> bool:
    """Times fill their range. A measurement in the billions thins out towards its ends."""
    low, first, third, high = np.quantile(numbers, [0, 0.25, 0.75, 1])
    return bool(third - first > 0.3 * (high - low))
