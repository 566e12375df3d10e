"""A monitor for a source, worked out from the data, with every guess put into words."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from mmd_core.batches.batch import Batch, Reading, concatenate, to_batch
from mmd_core.batches.plan import Plan
from mmd_core.batches.selections import overlapping, place_in, spans_of
from mmd_core.batches.survey import Survey
from mmd_core.config.monitors import Monitor, Reference
from mmd_core.config.options import Source
from mmd_core.errors import ConfigError, DataError, listing
from mmd_core.limits import Limits
from mmd_core.reference.columns import survey_reference
from mmd_core.sources.reading import TIME, Part, list_source, read_part
from mmd_core.tools.proposing.codes import holds_codes
from mmd_core.tools.proposing.expectations import suggest_expectations
from mmd_core.tools.proposing.history import find_history
from mmd_core.tools.proposing.model_columns import ModelGuess, guess_model, may_hold_model
from mmd_core.tools.proposing.time_column import find_time_columns
from mmd_core.tools.proposing.units import UnitAdvice, advise_units

_SAMPLE_VALUES, _SAMPLE_PARTS = 2_000_000, 256
# The sample ends early once it has this many rows from this many windows.
_ENOUGH_ROWS, _ENOUGH_WINDOWS = 10_000, 7
# A table that is wider than the limits gets a config that raises them.
_ANY_WIDTH = Limits(features=sys.maxsize, embedding_width=sys.maxsize)


@dataclass(frozen=True)
class Proposal:
    """`guesses` says, by config key, what was guessed and which flag settles it."""

    monitor: Monitor
    survey: Survey
    units: list[UnitAdvice]
    guesses: dict[str, str]
    warnings: list[str]
    model: ModelGuess | None
    expectations: dict[str, dict[str, Any]]


def propose(stated: dict[str, Any], now: datetime) -> Proposal:
    """`stated` holds the monitor's keys that the user gave: at least `source`."""
    monitor = _checked({"name": "-", "time_column": "", "reference": {"trailing": 1}} | stated)
    glimpse = list_source(monitor.source, None, monitor.csv, newest=2).parts
    monitor, guesses = _with_time(monitor, glimpse, stated, now)
    plan, rows, periods = find_history(monitor, _ANY_WIDTH, glimpse, stated, now)
    broken = [part.error for part in plan.parts if part.error]
    reference = Reference.model_validate({"from": periods.first, "through": periods.through})
    name = stated.get("name") or _name_of(monitor.source)
    monitor = monitor.model_copy(update={"name": name, "window": periods.window, "reference": reference})
    plan = replace(plan, monitor=monitor)
    if not _reference_rows(plan, [], 1):
        days = rows["clock"].dt.date()
        raise ConfigError(
            f"No rows can be read from {periods.first} through {periods.through}; the data runs from "
            f"{days.min()!s} through {days.max()!s}. Give --reference-from and --reference-through."
        )
    names = [*{name: None for own in plan.parts for name in own.schema if name not in monitor.exclude}]
    scored = _reference_rows(plan, names, _SAMPLE_VALUES // len(names)) if may_hold_model(names) else []
    if model := guess_model(scored, monitor.csv):
        guesses["model"] = model.description
        monitor = monitor.model_copy(update={"model": model.settings})
        plan = replace(plan, monitor=monitor)
    survey = survey_reference(plan, plan.fixed_reference or (), find_text=True).survey
    if text := tuple(own.name for own in survey.features if own.is_text):
        monitor = monitor.model_copy(update={"text": text})
        guesses["text"] = (
            f"Free text is tested by its words: {listing(text)}. Set `text_model` to compare meanings, "
            "or leave a column out with --exclude."
        )
    reading = Reading(
        tuple(own for own in survey.features if not own.is_text), tuple(survey.repeating_ids), csv=monitor.csv
    )
    frames = _reference_rows(plan, reading.columns, _SAMPLE_VALUES // reading.width)
    sample = concatenate([_batch(plan, reading, frame) for frame in frames])
    codes = [own.name for own in reading.features if holds_codes(own, sample.columns[own.name])]
    # With `features` written out, an id of few values would otherwise become a number.
    ids = [own.name for own in survey.features if own.stored_as == "any" and sample.columns[own.name].any()]
    # A file whose codes have no letters would otherwise be read as numbers, and 250.00 as 250.0.
    ids += [own.name for own in survey.features if own.stored_as == "codes"]
    categorical = tuple(dict.fromkeys([*monitor.categorical, *codes, *ids]))
    guesses |= periods.guesses()
    if codes:
        guesses["categorical"] = (
            f"Columns of a few whole numbers are taken as codes: {listing(codes)}. Take any that is a "
            "quantity off `categorical`; --categorical adds others."
        )
    return Proposal(
        monitor.model_copy(update={"categorical": categorical}),
        survey,
        advise_units(sample, survey),
        {key: text for key, text in guesses.items() if key not in stated or key == "categorical"},
        [*broken[:5], *periods.warnings(monitor.min_rows)],
        model,
        suggest_expectations(sample, survey.features),
    )


def _checked(keys: dict[str, Any]) -> Monitor:
    try:
        return Monitor.model_validate(keys)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = "--" + "-".join(map(str, problem["loc"])).replace("_", "-")
        text = problem["msg"].removeprefix("Value error, ").rstrip(".")
        place = "SOURCE" if flag.startswith("--source") else flag
        raise ConfigError(f"{place}: {text}{'' if text.endswith('?') else '.'}") from None


def _with_time(
    monitor: Monitor, parts: Sequence[Part], stated: dict[str, Any], now: datetime
) -> tuple[Monitor, dict[str, str]]:
    if not (filled := [part for part in parts if part.rows and not part.error]):
        broken = [part.error for part in parts if part.error]
        raise DataError(broken[0] if broken else f"{parts[0].name} has no rows. Run init once it has some.")
    best, *others = find_time_columns(filled, stated.get("time_column"), monitor.time.format, now)
    found: dict[str, Any] = {"time_column": best.name}
    guesses = {"timezone": "Days begin at midnight UTC, and times without a zone are UTC (--timezone)."}
    if others:
        rivals = listing(repr(other.name) for other in others)
        guesses["time_column"] = f"Rows are dated by {best.name!r} rather than {rivals} (--time-column)."
    if best.zone and "timezone" not in stated:
        found["timezone"] = best.zone
        guesses["timezone"] = f"Days follow {best.zone}, the zone of the time column (--timezone)."
    if not monitor.time.format and not monitor.time_unit:
        found |= {"time_format": best.format, "time_unit": best.unit}
        if best.unit:
            guesses["time_unit"] = (
                f"Times are counted in {best.unit} since 1970, by their size (--time-unit)."
            )
        if best.format:
            guesses["time_format"] = f"Times are spelt {best.format} (--time-format)."
    return monitor.model_copy(update=found), guesses


def _name_of(source: Source) -> str:
    keys = {"path": source} if isinstance(source, str) else source.model_dump(exclude_none=True)
    place = next(iter(keys.values()))
    parts = Path(place).absolute().parts
    names = [name.partition(".")[0] for name in parts if not re.search(r"[*?\[=]|^/", name)]
    table = place if "catalog" in keys else keys.get("table")
    return (table or next(filter(None, reversed(names)), "data"))[:200]


def _reference_rows(plan: Plan, columns: list[str], most: int) -> list[pl.DataFrame]:
    """The first rows of the reference, unthinned, so that neighbours in time stay neighbours."""
    stretches, frames, room = plan.fixed_reference or (), [], max(1, most)
    for part in overlapping(plan.parts, stretches)[:_SAMPLE_PARTS]:
        with suppress(DataError):  # the windows that need the file report it
            for frame in read_part(part, columns, spans_of(stretches)):
                frames.append(frame.head(room))
                if (room := room - frame.height) <= 0:
                    return frames
        windows = {place_in(stretches, frame[TIME].head(1).to_numpy()).item() for frame in frames}
        if most - room >= _ENOUGH_ROWS and len(windows) >= _ENOUGH_WINDOWS:
            break
    return frames


def _batch(plan: Plan, reading: Reading, frame: pl.DataFrame) -> Batch:
    times = frame[TIME].to_numpy()
    return to_batch(frame, reading, times, place_in(plan.fixed_reference or (), times))
