"""Kinds of value that many keys of the config take, in the ways that people write them."""

import re
from datetime import date, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from mmd_core.config.options import Source
from mmd_core.config.sources import located

_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600}
_SECONDS |= {"hour": 3600, "d": 86400, "day": 86400, "w": 604800, "week": 604800}


def parse_duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    text = str(value).strip().lower()
    term = r"(\d{1,6}(?:\.\d+)?)\s*([a-z]+?)s?(?![a-z])\s*"
    terms = re.findall(term, text) if re.fullmatch(f"(?:{term})+", text) and "ms" not in text else []
    if text != "0" and (not terms or any(unit not in _SECONDS for _, unit in terms)):
        raise ValueError(f'{value!r} is not a duration. Write a number and a unit: "90s", "30m", "2h", "1d"')
    return timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in terms))


def lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def parse_day(value: Any) -> date:
    if isinstance(value, date) and not isinstance(value, datetime):
        return value
    year_first = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ]00:00(?::00)?)?", str(value).strip())
    if not year_first:
        raise ValueError(f"{str(value)!r} is not a day. Write it year first, as in 2024-01-31")
    return date(*map(int, year_first.groups()))


def _plausible_day(day: date) -> date:
    if not 1700 <= day.year <= 2200:
        raise ValueError(f"{day} is out of range. Name a day that the data covers")
    return day


AnyCase = BeforeValidator(lower_case)
Names = Annotated[tuple[str, ...], BeforeValidator(one_or_many)]
Day = Annotated[date, BeforeValidator(parse_day), AfterValidator(_plausible_day)]
Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
LocatedSource = Annotated[Source, BeforeValidator(located)]
