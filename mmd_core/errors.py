"""The product's own errors. Each message says what is wrong and what to do about it."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase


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


def shortened(text: str, most: int = 400) -> str:
    """Cut in the middle: a message starts with the place and ends with the remedy, around what it quotes."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"


def matching(asked: str | Sequence[str] | None, names: Sequence[str]) -> list[str]:
    """The monitors' names that any of the names or globs in `asked` picks, in order; all if it is empty."""
    chosen = set() if asked else set(names)
    for pattern in [asked] if isinstance(asked, str) else asked or ():
        # A monitor's own name may look like a glob.
        found = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
        if not found:
            raise ConfigError(f"There is no monitor {pattern!r}. {suggest(pattern, names)}")
        chosen.update(found)
    return [name for name in names if name in chosen]


def listing(names: Iterable[str], most: int = 5) -> str:
    """The names joined by commas, cut short after `most`."""
    every = list(names)
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more
