"""Dates and times written as text, read into a clock reading and an offset from UTC."""

import re

import polars as pl

from mmd_core.errors import ConfigError

SET_FORMAT = "`time_format` (--time-format; --date-format on compare)"

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_PLAIN_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ](?:[01][0-9]|2[0-3])(?::[0-5][0-9]){2}(?:\.[0-9]{1,9})?"
_CLOCK = (
    r"(?:(?:t|,? at |,? ?- |,? |_)(?P<hour>\d\d?)"
    r"(?:[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<zone_hour>\d\d?)(?::?(?P<zone_minute>\d\d))?"
    r"(?: ?\[.+\]| \(.+\)| [a-z]{3,5})?)?)?"
)
_NAMED_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_NAMED_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_DATES = (
    r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?|[a-z]{3,9})[-/.月] ?(?P<day>\d\d?)[.日]?",
    r"(?P<year>(?:19|20|21)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<left>\d\d?)(?:[-/]|\. ?)(?P<right>\d\d?)(?:[-/]|\. ?)(?P<year>\d{4}|\d\d)",
    rf"{_NAMED_DAY}[-/ ]?{_NAMED_MONTH},?[-/ ]?(?P<year>\d{{4}}|\d\d)",
    rf"{_NAMED_MONTH}[-/ ]{_NAMED_DAY}(?:, ?|[-/ ])(?P<year>\d{{4}}|\d\d)",
    r"(?P<year>\d{4})[-/](?P<month>\d\d)",
    rf"{_NAMED_MONTH}[- ](?P<year>\d{{4}})",
)
_REWRITES = (
    (r"\s+", " "),
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"^([a-z]{3} \d\d?) (\d\d:.+) (\d{4})$", "${1} ${3} ${2}"),  # C's ctime puts the year last
    (r"(/\d{4}):", "${1} "),  # web servers' logs
    (r"^(\d{8})(\d{4}|\d{6})$", "${1}t${2}"),
)


def split_times(text: pl.Series) -> pl.DataFrame:
    """The fields of each value, in order; all null where no known spelling fits."""
    tidy = text.str.to_lowercase()
    for pattern, replacement in _REWRITES:
        tidy = tidy.str.replace_all(pattern, replacement)
    rest = pl.DataFrame({"text": text, "tidy": tidy}).with_row_index()
    found = []
    for date in _DATES:
        pattern = f"^{date}{_CLOCK}$".replace(r"\d", "[0-9]")
        fits = rest["tidy"].str.contains(pattern)
        found.append(
            rest.filter(fits).with_columns(pl.col("tidy").str.extract_groups(pattern)).unnest("tidy")
        )
        rest = rest.filter(~fits)
    return pl.concat([*found, rest.drop("tidy")], how="diagonal").sort("index")


def plain_clock(text: pl.Series) -> pl.Series | None:
    """Microseconds on the clock, if every value is a time as programs write it, without a zone."""
    if not text.str.contains(_PLAIN_ISO + "$").all():
        return None
    first = text.drop_nulls()[0]
    # A fraction of a stated length is parsed five times as fast as one of any length.
    fraction = {19: "", 23: ".%3f", 26: ".%6f"}.get(len(first), "%.f")
    pattern = f"%Y-%m-%d{first[10]}%H:%M:%S{fraction}"
    clock = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    return clock.to_physical() if clock.null_count() == text.null_count() else None


def read_spelt(text: pl.Series, column: str) -> pl.DataFrame:
    """`clock` and `offset` in microseconds. `clock` is null if unreadable, `offset` if there is no zone."""
    if text.str.contains(_PLAIN_ISO + "[+-](?:0[0-9]|1[0-4]):[0-5][0-9]$").all():
        zoned = text.str.replace("T", " ", literal=True)
        clock = zoned.str.to_datetime("%Y-%m-%d %H:%M:%S%.f%:z", time_unit="us", strict=False)
        return pl.select(clock=clock.cast(pl.Int64), offset=0)
    if text.str.contains(_PLAIN_ISO + "Z?$").all():
        plain = text.str.strip_suffix("Z").str.replace("T", " ", literal=True)
        clock = plain.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        return pl.select(clock=clock.cast(pl.Int64), offset=pl.when(text.str.ends_with("Z")).then(0))
    fields = split_times(text)
    return assemble(fields, _is_day_first(fields, column))


def assemble(fields: pl.DataFrame, day_first: bool) -> pl.DataFrame:
    day, month = ("left", "right") if day_first else ("right", "left")
    year = _number("year")
    century = pl.when(year < 69).then(2000).otherwise(1900) * (pl.col("year").str.len_bytes() == 2)
    date = pl.concat_str(
        year + century, pl.coalesce(pl.col("month").replace(_MONTHS), month),
        pl.coalesce("day", day, pl.lit("1")), separator="-",
    ).str.to_date("%Y-%m-%d", strict=False)  # fmt: skip
    hour, minute, second, half = _number("hour"), _number("minute"), _number("second"), pl.col("half")
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    seconds = hours * 3600 + minute * 60 + second
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    valid = (minute < 60) & (second <= 60) & (seconds <= 86400) & (half.is_null() | (hour <= 12))
    valid &= (_number("zone_hour") <= 14) & (_number("zone_minute") < 60)
    valid &= pl.col("minute").is_not_null() | pl.col("sign").is_null()  # 10-05 may be five past ten
    offset = (_number("zone_hour") * 60 + _number("zone_minute")) * 60_000_000
    return fields.select(
        clock=pl.when(valid).then((date.cast(pl.Int64) * 86400 + seconds) * 1_000_000 + micros),
        offset=pl.when(pl.col("sign") == "-")
        .then(-offset)
        .when(pl.coalesce("sign", "zone").is_not_null())
        .then(offset),
    )


def _number(field: str) -> pl.Expr:
    return pl.col(field).cast(pl.Int64).fill_null(0)


def _is_day_first(fields: pl.DataFrame, column: str) -> bool:
    """Only values that can be read in one way decide, so two parts of a table never quietly disagree."""
    left, right = _number("left"), _number("right")
    dates = fields.filter(pl.col("left").is_not_null())
    by_day = dates.filter(left.is_between(13, 31) & (right <= 12))
    by_month = dates.filter(right.is_between(13, 31) & (left <= 12))
    if by_day.height and by_month.height:
        raise ConfigError(
            f"Time column {column!r} has both {by_day['text'][0]!r}, day first, and {by_month['text'][0]!r}, "
            f"month first. Write the dates in one order and state it in {SET_FORMAT}."
        )
    if by_month.height:
        return False
    # With two digits the year may also come first: 18/01/31.
    doubtful = dates.filter(pl.col("year").str.len_bytes() == 2)
    if doubtful.is_empty() and by_day.is_empty():
        doubtful = dates.filter((left != right) & (left <= 12) & (right <= 12))
    if doubtful.height:
        value = doubtful.row(0, named=True)
        raise ConfigError(
            f"Time column {column!r} has dates such as {value['text']!r}, whose order of day, month and year "
            f'is ambiguous. Set {SET_FORMAT}, as in "{_example(value, "%d", "%m")}" for day first or '
            f'"{_example(value, "%m", "%d")}" for month first.'
        )
    return True


def _example(value: dict[str, str], left: str, right: str) -> str:
    codes = iter([left, right, "%Y" if len(value["year"]) == 4 else "%y", "%I" if value["half"] else "%H"])
    later = iter(["%M", "%S", "%f"])
    text = re.sub(r"(?<=:\d\d)( ?)[+-]\d\d:?\d\d$", r"\1%z", value["text"])
    text = re.sub(r"\d+", lambda digits: next(codes, None) or next(later, digits[0]), text)
    return re.sub(r"(?i)[ap]m", "%p", text)
