"""Public holidays, from the holidays package, which is imported only by monitors that name a place."""

from collections.abc import Mapping
from datetime import date
from functools import cache

from mmd_core.errors import suggest


def place_of_holidays(text: str) -> str:
    """A country's code with an optional subdivision, as in US or DE-BY."""
    from holidays import list_supported_countries

    places = [
        place
        for country, parts in list_supported_countries().items()
        for place in (country, *(f"{country}-{part}" for part in parts))
    ]
    if place := {own.upper(): own for own in places}.get(text.strip().upper().replace("_", "-")):
        return place
    raise ValueError(
        f'{text!r} is not a country code such as "US" or "DE-BY", nor a list of days. {suggest(text, places)}'
    )


def public_holiday(place: str, day: date) -> str | None:
    return _holidays(place, day.year).get(day)


@cache
def _holidays(place: str, year: int) -> Mapping[date, str]:
    from holidays import country_holidays

    country, _, subdivision = place.partition("-")
    return dict(country_holidays(country, subdiv=subdivision or None, years=year, language="en_US"))
