import math

import polars as pl
import pytest

from mmd_core.config.options import CsvOptions
from mmd_core.errors import DataError
from mmd_core.sources.spelling.text_kinds import kind_of_text
from mmd_core.sources.spelling.text_numbers import read_numbers


def looks_numeric(values, **options):
    return kind_of_text(values, CsvOptions(**options)) == "numbers"


def read(values, **options):
    column = pl.Series("price", values, dtype=pl.String)
    if not looks_numeric(column, **options):
        return None
    numbers, bad = read_numbers(column, CsvOptions(**options))
    return [cell or number for number, cell in zip(numbers, bad, strict=True)]


@pytest.mark.parametrize(
    "values",
    [
        [" 1234.5 ", "-2"], ["+1.2345E3", "-2."], ["1234,5", "-2"], ["1,234.50", "(2.00)"], ["1.234,5", "2-"],
        ["1\u202f234,5", "−2"], ["1'234.5", "-2"], ["$1,234.50", "-$2"], ["1.234,50 €", "-2 €"],
        ["USD 1234.5", "USD -2"], ["123450%", "-200 %"], ["１２３４．５", "-2"], ["01234.5", "-0002.0"],
    ],
)  # fmt: skip
def test_ordinary_spellings(values):
    assert read([*values, "n/a", "", "-", None]) == [1234.5, -2, None, None, None, None]
    assert looks_numeric(pl.Series(values, dtype=pl.Categorical))


def test_percentages_equal_the_fractions_they_show():
    assert read(["12.3%", "0", "0.7%"]) == [0.123, 0, 0.007]


def test_values_that_are_not_finite_are_kept():
    one, infinite, nan = read(["1", "-Infinity", "NaN"])
    assert (one, infinite) == (1, -math.inf)
    assert math.isnan(nan)


@pytest.mark.parametrize(
    "values",
    [["red", "green", "7"], ["00123", "45678"], ["1.2.3", "1.2.4"], ["2018-09-01"], ["9" * 25],
     ["a", "nan", "nan"], ["10.0.0.1"], [None], []],
)  # fmt: skip
def test_text_and_codes_are_not_numbers(values):
    assert read(values) is None
    assert not looks_numeric(pl.Series(values, dtype=pl.String))


@pytest.mark.parametrize(
    "values",
    [["008.45", "250.00", "250.0"], ["401.9", "250.00", "250.0"],
     ["V45.81", "E880.9", "250.1", "401.9", "428"],
     [*map(str, range(569_000, 570_000)), "C569733", "C569734"],
     [*map(str, range(500)), "85123A", "85099B", "POST"]],
)  # fmt: skip
def test_codes_that_are_mostly_digits(values):
    assert kind_of_text(pl.Series(values)) == "codes"


@pytest.mark.parametrize(
    "values", [["008.45", "250.00"], ["12.5", "12.50", "7.25"], ["100", "200", "1e3", "2e3"]]
)
def test_numbers_that_resemble_codes(values):
    assert read(values) == list(map(float, values))


@pytest.mark.parametrize("slip", ["#DIV/0!", "#WERT!", "oops", "3,5", "5%", "12O", "1.2.3"])
def test_one_slip_is_a_bad_cell(slip):
    assert read([*["1.5", "2"] * 20, slip]) == [*[1.5, 2] * 20, slip]


def test_numbers_stay_numbers_when_a_marker_fills_most_rows():
    assert read([*"12345", *["unknown"] * 20])[4:6] == [5, "unknown"]


def test_one_padded_number_does_not_make_a_column_of_codes():
    assert read(["007", "5", "12"]) == [7, 5, 12]


@pytest.mark.parametrize(
    ("values", "value", "remedy"),
    [
        (["1,234", "12"], "1,234", "decimal"),
        (["1.230", "12"], "1.230", "decimal"),
        (["1.5", "2.5", "3,5"], "3,5", "decimal"),
        (["5%", "7"], "5%", "one unit"),
        (["$5", "€7"], "€7", "one unit"),
    ],
)
def test_a_column_that_is_mostly_numbers_is_never_passed_as_text(values, value, remedy):
    assert looks_numeric(pl.Series(values))
    with pytest.raises(DataError) as raised:
        read(values)
    assert all(part in str(raised.value) for part in ["price", value, remedy, "categorical", "exclude"])


def test_options_settle_what_the_values_cannot():
    assert read(["1,234"], decimal=",") == read(["1.234"]) == [1.234]
    assert read(["1,234"], decimal=".") == read(["1,234"], thousands=",") == [1234]
    assert read(["1.234"], thousands=".") == read(["1_234"], thousands="_") == [1234]
    assert read(["1", "-999", "ERR", "NA"], null_markers=("-999", "ERR")) == [1, None, None, None]
    with pytest.raises(DataError, match="does not fit the decimal mark ','"):
        read(["1.5"], decimal=",")
