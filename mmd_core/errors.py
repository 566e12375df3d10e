"""The product's own errors. Each message says what is wrong and what to do about it."""

from collections.abc import Iterable
from difflib import get_close_matches


class MonitorError(Exception):
    """Any failure that is reported as a message, without a traceback."""

    exit_code = 1


class ConfigError(MonitorError, ValueError):
    """A setting, an argument or a column name is wrong."""

    exit_code = 2


class DataError(MonitorError, ValueError):
    """The data cannot be read or tested as it is, and trying again will not help."""


class InsufficientDataError(DataError):
    """There are too few rows or independent units for a test."""


class TransientError(MonitorError):
    """A lock or a network fault that may be gone on the next try."""


class WarehouseError(MonitorError):
    """The warehouse cannot be opened or written."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence naming the valid name nearest to `name`, or listing the valid ones."""
    by_lower_case = {option.lower(): option for option in valid}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose from: {listing(by_lower_case.values(), 20)}."


def listing(names: Iterable[str], most: int = 5) -> str:
    """The names joined by commas, cut short after `most`."""
    every = list(names)
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more
