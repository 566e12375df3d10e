from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from mmd_core.config.options import TimeOptions
from mmd_core.errors import ConfigError, DataError
from mmd_core.sources.time.times import looks_like_times, to_utc

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read(values, dtype=None, **options):
    micros = to_utc(pl.Series("at", values, dtype=dtype), TimeOptions(column="at", **options))
    assert (micros.dtype, micros.name) == (pl.Int64, "at")
    return [None if value is None else EPOCH + timedelta(microseconds=value) for value in micros]


def utc(*fields):
    return datetime(*fields, tzinfo=UTC)


DAYS = [
    "2018-09-01", "2018/9/1", "2018.09.01", " 20180901 ", "1 Sep 2018", "Sep 1, 2018", "01-SEP-18",
    "1st September 2018", "Saturday, September 1, 2018", "Sept. 1 2018", "2018年9月1日", "2018-09",
    "01Sep2018", "Sep 2018", "2018-09-01 12:00 AM", "2018-08-31T24:00:00",
]  # fmt: skip
LOCAL = [
    "2018-09-01T15:04:05", "2018-09-01 15:04:05.000", "2018/09/01 3:04:05 pm", "Sep 1, 2018, 3:04:05\u202fPM",
    "20180901T150405", "20180901150405", "Sat Sep  1 15:04:05 2018",
]  # fmt: skip
ZONED = [
    "2018-09-01T13:04:05Z", "2018-09-01t13:04:05z", "2018-09-01 13:04:05 UTC", "2018-09-01T18:34:05+05:30",
    "2018-09-01 09:04:05-04", "Sat, 01 Sep 2018 13:04:05 GMT", "01/Sep/2018:14:04:05 +0100",
    "2018-09-01T15:04:05+02:00[Europe/Paris]", "2018-09-01 13:04:05 +0000 UTC",
]  # fmt: skip


@pytest.mark.parametrize(
    ("spellings", "expected"), [(DAYS, utc(2018, 8, 31, 22)), (LOCAL + ZONED, utc(2018, 9, 1, 13, 4, 5))]
)
def test_spellings_mean_the_same_alone_and_mixed(spellings, expected):
    for spelling in spellings:
        assert read([spelling], timezone="Europe/Berlin") == [expected], spelling
    assert read(spellings, timezone="Europe/Berlin") == [expected] * len(spellings)
    assert looks_like_times(pl.Series(spellings))


@pytest.mark.parametrize("zone", ["", "Z", "+00:00", " UTC"])
def test_fractions_are_cut_to_microseconds(zone):
    values = [f"2018-09-01 00:00:00.5{zone}", f"2018-09-01 00:00:00.123456789{zone}"]
    assert [time.microsecond for time in read(values)] == [500_000, 123_456]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["2018-09-01", "", "NA"])])
def test_missing_times_stay_null(dtype):
    assert read([None, "2018-09-01", "", "NA"], dtype) == [None, utc(2018, 9, 1), None, None]
    assert read([None], dtype) == read(["NA"], dtype) == [None]
    assert read([], dtype) == []


def test_the_column_settles_the_order_of_day_and_month():
    expected = [utc(2018, 1, 31), utc(2018, 2, 1)]
    assert read(["31.01.2018", "01.02.2018"]) == read(["1/31/2018", "2/1/2018"]) == expected
    assert read(["1/31/18", "2/1/18"]) == expected
    assert read(["03/03/2018"]) == [utc(2018, 3, 3)]


@pytest.mark.parametrize("values", [["01/09/2018", "02/09/2018"], ["31/01/18"], ["31/01/2018", "01/31/2018"]])
def test_an_unsettled_order_asks_for_the_format(values):
    with pytest.raises(ConfigError, match=f"{values[0]}.*time_format"):
        read(values)
    assert looks_like_times(pl.Series(values))


@pytest.mark.parametrize("value", ["01/09/2018", "1.9.18 3:04 PM", "01-09-2018 10:00:00.25+02:00"])
def test_the_suggested_formats_work(value):
    with pytest.raises(ConfigError) as raised:
        read([value])
    day_first, month_first = str(raised.value).split('"')[1::2]
    assert read([value], format=day_first)[0].date() == date(2018, 9, 1)
    assert read([value], format=month_first)[0].date() == date(2018, 1, 9)


@pytest.mark.parametrize(
    ("value", "time_format", "expected"),
    [
        ("2018-01-09", "%Y-%d-%m", utc(2018, 8, 31, 22)),
        (2018090115, "%Y%m%d%H", utc(2018, 9, 1, 13)),
        (201809, "%Y%m", utc(2018, 8, 31, 22)),
        ("2018-09-01 15:00:00.25", "%Y-%m-%d %H:%M:%S.%f", utc(2018, 9, 1, 13, 0, 0, 250_000)),
        ("2018-09-01T15:00Z", "%Y-%m-%dT%H:%MZ", utc(2018, 9, 1, 15)),
        ("2018-09-01T15:00Z", "%Y-%m-%dT%H:%M%z", utc(2018, 9, 1, 15)),
        ("2018-09-01 15:00 GMT", "%Y-%m-%d %H:%M %Z", utc(2018, 9, 1, 15)),
        ("1535814000", "%s", utc(2018, 9, 1, 15)),
    ],
)
def test_a_stated_format_wins(value, time_format, expected):
    assert read([value], format=time_format, timezone="Europe/Berlin") == [expected]


def test_a_wrong_format_is_named():
    with pytest.raises(ConfigError, match="strftime"):
        read(["01/09/2018"], format="DD/MM/YYYY")
    for value in ["2018-09-01", "01/09/18"]:
        with pytest.raises(DataError, match=f"'{value}', which does not fit"):
            read([value], format="%d/%m/%Y")


@pytest.mark.parametrize(
    "value", ["soon", "2018-02-30", "2018-09-01 25:00", "2018-09-01 10:00 EST", "Sep 1 10:00", "1 Foo 2018"]
)
def test_an_unreadable_value_is_quoted(value):
    with pytest.raises(DataError, match=f"'at' has '{value}'"):
        read(["2018-09-01", value])


@pytest.mark.parametrize("zone", ["America/New_York", "America/Santiago", "Australia/Lord_Howe"])
def test_every_local_time_of_a_year_agrees_with_zoneinfo(zone):
    clocks = pl.datetime_range(datetime(2018, 1, 1), datetime(2019, 1, 1), "30m", eager=True).to_list()
    expected = [clock.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for clock in clocks]
    assert read([*clocks, None], timezone=zone) == [*expected, None]


def test_a_day_without_a_midnight_starts_at_its_first_instant():
    assert read([date(2018, 8, 12)], timezone="America/Santiago") == [utc(2018, 8, 12, 4)]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_zoned_times_ignore_the_monitors_zone(unit):
    moment = utc(2018, 9, 1, 12)
    assert read([moment], pl.Datetime(unit, "Asia/Tokyo"), timezone="America/Santiago") == [moment]


@pytest.mark.parametrize(("unit", "scale"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_epochs_need_their_unit(unit, scale):
    count = 1_535_760_000 * scale
    for value in [count, float(count), str(count), Decimal(count)]:
        assert read([value, None], unit=unit, timezone="Asia/Tokyo") == [utc(2018, 9, 1), None]
        with pytest.raises(ConfigError, match=f'time_unit.*"{unit}"'):
            read([value])


def test_numbers_that_are_not_epochs():
    assert read([20180901], pl.Int32) == read([20180901.0, float("nan")])[:1] == [utc(2018, 9, 1)]
    with pytest.raises(ConfigError, match="serial dates"):
        read([43344])
    with pytest.raises(DataError, match='"ms" fits'):
        read([1_535_760_000_000], unit="s")
    with pytest.raises(DataError, match="Boolean"):
        read([True])


@pytest.mark.parametrize("values", [["May", "June"], ["1.2.10", "1.3.11"], ["12345678"], ["10:30"], [None]])
def test_other_text_does_not_look_like_times(values):
    assert not looks_like_times(pl.Series(values, dtype=pl.String))
