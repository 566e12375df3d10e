"""Numbers that arrive as text, in the spellings that people and spreadsheets use."""

import polars as pl

from mmd_core.config.options import CsvOptions
from mmd_core.errors import DataError
from mmd_core.sources.spelling.null_markers import present_values

_UNIT = r"R\$|US\$|[\p{Sc}%]|\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)\b"
_NOT_FINITE = r"(?i:nan|inf|infinity)"
_LOOKALIKES = dict(
    zip("０１２３４５６７８９．，％−－–’\u00a0\u202f\u2009", "0123456789.,%---'   ", strict=True)
)
_OTHER_MARK = {".": ",", ",": "."}
_SET_DECIMAL = 'Use one spelling and state it: `decimal = "."` or `","` under [monitor.csv] (--decimal)'
_LIST_MARKER = "If it means missing, add it to `null_markers` under [monitor.csv] (--null-marker)"


def looks_numeric(values: pl.Series) -> bool:
    """Whether a text column is mostly numbers, however they are spelt. Codes such as 00123 are not."""
    return _mostly_numbers(present_values(values, CsvOptions()), CsvOptions())


def numbers_in_text(values: pl.Series, csv: CsvOptions) -> pl.Series | None:
    """The column as Float64, or None if it is really text. Raises if only most of it can be read."""
    numbers = exact_numbers(values, csv)
    return None if numbers is None else numbers.cast(pl.Float64)


def exact_numbers(values: pl.Series, csv: CsvOptions, usual_mark: str | None = None) -> pl.Series | None:
    """Like `numbers_in_text`, but whole numbers are Int64. `usual_mark` settles values such as 1,234."""
    try:
        numbers = _plain_numbers(values.alias(""), csv, usual_mark)
        numbers = _spelt_numbers(values, csv, usual_mark) if numbers is None else numbers
    except DataError as cause:
        raise DataError(
            f"Column {values.name!r} is mostly numbers, but {cause}. "
            "Or list the column under `categorical` or `exclude`."
        ) from None
    return None if numbers is None else numbers.alias(values.name)


def _plain_numbers(values: pl.Series, csv: CsvOptions, usual_mark: str | None) -> pl.Series | None:
    """A short cut for the columns that programs write, which need nothing but a cast."""
    text = values.cast(pl.String)
    floats = _cast(text, pl.Float64)
    if floats is None or not floats.count() or text.is_in(list(csv.null_markers or ())).any():
        return None
    if (whole := _cast(text, pl.Int64)) is not None:
        return None if _are_codes(text.drop_nulls()) else whole
    sure = (_stated_mark(csv) or evident_mark(text.head(100), csv) or usual_mark) == "."
    return floats if sure and text.str.contains(".", literal=True).any() else None


def _spelt_numbers(values: pl.Series, csv: CsvOptions, usual_mark: str | None) -> pl.Series | None:
    text = present_values(values, csv)
    if not _mostly_numbers(text, csv):
        return None
    if (whole := _cast(text, pl.Int64)) is not None:
        return whole
    bare = _bare(text)
    mark = _stated_mark(csv) or _decimal_mark(text, bare, csv, usual_mark)
    readable = _fits(bare, mark, csv)
    if not readable.all():
        value = text.filter(~readable)[0]
        if _fits(bare.filter(~readable), _OTHER_MARK[mark], CsvOptions())[0]:
            raise DataError(f"{value!r} does not fit the decimal mark {mark!r}. {_SET_DECIMAL}")
        raise DataError(f"{value[:60]!r} is not a number. {_LIST_MARKER}")
    digits = bare.str.replace_many(dict.fromkeys(_group_marks(mark, csv), "") | {mark: "."})
    whole = _cast(digits, pl.Int64)
    numbers = digits.cast(pl.Float64) if whole is None else whole
    if _in_percent(text, numbers):
        # Moving the exponent gives exactly the float of 0.123, which dividing 12.3 by 100 does not.
        return (digits + "e-2").cast(pl.Float64, strict=False).fill_null(numbers / 100)
    return numbers


def evident_mark(values: pl.Series, csv: CsvOptions) -> str | None:
    """The decimal mark of a column of numbers that can be read with only one of the two."""
    bare = _bare(present_values(values, csv).drop_nulls())
    marks = [mark for mark in _OTHER_MARK if _fits(bare, mark, csv).all()]
    return marks[0] if len(marks) == 1 else None


def _cast(text: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    numbers = text.cast(dtype, strict=False)
    return numbers if numbers.null_count() == text.null_count() else None


def _bare(text: pl.Series) -> pl.Series:
    """Without a currency or percent sign, and with an accountant's (12) or 12- as -12."""
    if not text.str.contains(r"[^0-9.,eE+-]|-$").any():
        return text
    bare = text.str.replace_many(_LOOKALIKES).str.replace(rf"\s*(?:{_UNIT})\s*", "")
    return bare.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")


def _stated_mark(csv: CsvOptions) -> str | None:
    return csv.decimal or _OTHER_MARK.get(csv.thousands or "")


def _group_marks(mark: str, csv: CsvOptions) -> list[str]:
    stated = [_OTHER_MARK[mark], " ", "'"] if csv.thousands is None else [csv.thousands]
    return [group for group in stated if group not in ("", mark)]


def _fits(bare: pl.Series, mark: str, csv: CsvOptions) -> pl.Series:
    wholes = ["[0-9]+"]
    for group in map(pl.escape_regex, _group_marks(mark, csv)):
        wholes.append(f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+")
        if group == ",":
            wholes.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # lakhs and crores
    finite = f"(?:(?:{'|'.join(wholes)})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return bare.str.contains(f"^[+-]?(?:{finite}|{_NOT_FINITE})$")


def _mostly_numbers(text: pl.Series, csv: CsvOptions) -> bool:
    text = text.drop_nulls()
    bare = _bare(text)
    spelt = _fits(bare, ".", CsvOptions()) | _fits(bare, ",", CsvOptions())
    if csv.thousands:
        spelt |= _fits(bare, _stated_mark(csv) or ".", csv)
    # NaN is also what pandas makes of a missing category, so it counts for neither side.
    numbers, words = text.filter(spelt & (bare.str.to_lowercase() != "nan")), text.filter(~spelt)
    if numbers.is_empty():
        return words.is_empty() and not text.is_empty()
    # Counting distinct values keeps a column numeric when an unknown marker fills most of its rows.
    mostly = numbers.len() > words.len() or numbers.n_unique() >= 5 * words.n_unique()
    return mostly and not _are_codes(numbers)


def _are_codes(numbers: pl.Series) -> bool:
    """Digits padded with zeros to a fixed width, or too long for any integer type to be quantities."""
    if not numbers.str.contains("^[0-9]+$").all():
        return False
    widths = numbers.str.len_bytes()
    padded = widths.filter(numbers.str.starts_with("0") & (widths > 1))
    too_long = 2 * (widths > 18).sum() > widths.len() and _cast(numbers, pl.Int64) is None
    return too_long or padded.min() == widths.min()


def _decimal_mark(text: pl.Series, bare: pl.Series, csv: CsvOptions, usual_mark: str | None) -> str:
    point, comma = _fits(bare, ".", csv), _fits(bare, ",", csv)
    if (point != comma).any() or not point.all():
        return "." if point.sum() >= comma.sum() else ","
    if usual_mark:
        return usual_mark
    # 1.234 is a fraction unless 1.230 stands beside 5: no program pads one and trims the other.
    grouped = bare.str.contains(r"\...0$").any() and bare.str.contains("^-?[1-9][0-9]{0,2}$").any()
    doubtful = text.filter(bare.str.contains("[.,]" if grouped else ","))
    if doubtful.len():
        raise DataError(f"{doubtful[0]!r} may have a decimal mark or a thousands separator. {_SET_DECIMAL}")
    return "."


def _in_percent(text: pl.Series, numbers: pl.Series) -> bool:
    if not text.str.contains(r"[^0-9.,eE+-]").any():
        return False
    text = text.filter((numbers != 0) & numbers.is_finite())
    units = text.str.replace_many(_LOOKALIKES).str.extract(f"({_UNIT})")
    percent = bool((units == "%").any())
    if not percent:
        text, units = text.filter(units.is_not_null()), units.drop_nulls()
    if units.n_unique() > 1:
        first, second = text.filter(units.is_first_distinct())[:2]
        raise DataError(f"{first!r} and {second!r} are in different units. Write them in one unit")
    return percent
