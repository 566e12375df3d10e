"""A slice's conditions as SQL, in which a column's name and a category stay a name and a value."""

import math
from collections.abc import Sequence
from itertools import groupby

from mmd_core.explaining.explanation import Condition


def sql_filter(conditions: Sequence[Condition], time_test: str | None = None) -> str:
    """Standard SQL, for a WHERE clause. `time_test` selects the window, or the slice's part of it."""
    tests = [_test(own) for own in conditions if own.kind != "time"]
    return " AND ".join([*tests, *filter(None, [time_test])])


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def sql_text(text: str) -> str:
    """Characters that a terminal would act on or hide are given by number, so the filter can be pasted."""
    pieces = [
        "'" + "".join(run).replace("'", "''") + "'" if plain else " || ".join(f"chr({ord(c)})" for c in run)
        for plain, run in groupby(text, str.isprintable)
    ]
    return " || ".join(pieces) or "''"


def _test(condition: Condition) -> str:
    column = sql_name(condition.column)
    if condition.kind == "null":
        return f"{column} IS NULL"
    if condition.value is not None:
        return f"{column} = {sql_text(condition.value)}"
    low, high = _number(condition.low), _number(condition.high)
    if low == high:
        return f"{column} = {low}"
    if condition.open_below or condition.open_above:
        return f"{column} <= {high}" if condition.open_below else f"{column} >= {low}"
    return f"{column} BETWEEN {low} AND {high}"


def _number(value: float) -> str:
    return repr(value).removesuffix(".0") if math.isfinite(value) else f"'{value}'::DOUBLE PRECISION"
