"""The parts of a source made of files: each file's own columns, joined with what its path says."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import polars as pl

from mmd_core.config.options import CsvOptions, TimeOptions
from mmd_core.errors import ConfigError, DataError, MonitorError, suggest
from mmd_core.sources.files import hive
from mmd_core.sources.files.broken_files import Times, estimator
from mmd_core.sources.files.listing import DataFile, list_files
from mmd_core.sources.files.parquet import parquet_parts
from mmd_core.sources.files.text_files import text_part
from mmd_core.sources.files.wide_integers import ARROW_REFUSAL, wide_integer_part
from mmd_core.sources.parts import TIME, Part
from mmd_core.sources.spelling.delimited import is_delimited
from mmd_core.sources.time.bounds import Bounds, exact_bounds, hull

_FOOTER_THREADS = 8
# Files read to place a broken one, where footers do not give their times.
_MOST_FILES_READ = 30


def file_parts(
    source: str, time: TimeOptions | None, csv: CsvOptions, as_text: Collection[str], spellings: Sequence[str]
) -> tuple[Part, ...]:
    files = list_files(source)
    own = [_own_parts(file, time, csv, as_text, spellings) for file in files[:1]]
    known = [*spellings, *(name for each in own for name in each[0].schema)]
    with ThreadPoolExecutor(_FOOTER_THREADS) as pool:
        own += pool.map(lambda file: _own_parts(file, time, csv, as_text, known), files[1:])
    keys = [hive.file_keys(file, time) for file in files]
    types = hive.key_types(keys, as_text)
    parts = [[_with_keys(part, found, types) for part in each] for each, found in zip(own, keys, strict=True)]
    parts = [
        [replace(part, stamp=file.stamp) for part in each] for file, each in zip(files, parts, strict=True)
    ]
    if time:
        _require_time_column(source, [each[0] for each in parts], time)
        parts = _with_times(parts, keys, time)
        parts = _place_broken(files, parts, time)
    return tuple(part for each in parts for part in each)


def _own_parts(
    file: DataFile,
    time: TimeOptions | None,
    csv: CsvOptions,
    as_text: Collection[str],
    spellings: Sequence[str],
) -> list[Part]:
    if not file.size:
        return [Part(file.path, error=f"{file.path} is empty (0 bytes). Rewrite the file or remove it.")]
    try:
        if is_delimited(file.name):
            return [text_part(file, time, csv, as_text, spellings)]
        return _parquet(file, time)
    except DataError as error:
        return [Part(file.path, error=str(error))]


def _parquet(file: DataFile, time: TimeOptions | None) -> list[Part]:
    try:
        return parquet_parts(file, time)
    except DataError as error:
        if ARROW_REFUSAL not in str(error):
            raise
    return [wide_integer_part(file, time)]


def _with_keys(part: Part, keys: dict[str, str | None], types: dict[str, pl.DataType]) -> Part:
    added = {key: types[key] for key in keys if key not in part.schema}
    if part.error or not added:
        return part
    constants = {key: hive.typed(keys[key], dtype) for key, dtype in added.items()}
    return replace(part, schema=part.schema | added, constants=constants)


def _require_time_column(source: str, parts: Sequence[Part], time: TimeOptions) -> None:
    columns = dict.fromkeys(column for part in parts for column in part.schema)
    if columns and time.column not in columns:
        raise ConfigError(f"{source} has no time column {time.column!r}. {suggest(time.column, columns)}")


def _with_times(
    parts: list[list[Part]], keys: list[dict[str, str | None]], time: TimeOptions
) -> list[list[Part]]:
    """Date the files whose time is a key, and mark as broken those that have no time at all."""
    stored = any(time.column in each[0].schema and time.column not in each[0].constants for each in parts)
    keyed = [
        time.column in found and (time.column in each[0].constants or not (stored or each[0].schema))
        for each, found in zip(parts, keys, strict=True)
    ]
    values = {found[time.column] for found, is_keyed in zip(keys, keyed, strict=True) if is_keyed}
    times = hive.key_times([value for value in values if value], time) if values - {None} else {}
    dated = []
    for each, found, is_keyed in zip(parts, keys, keyed, strict=True):
        name = each[0].name
        instant = times.get(found.get(time.column) or "")
        if is_keyed and isinstance(instant, MonitorError):
            each = [Part(name, error=f"{name} is in a folder whose key is not a time: {instant}")]
        elif is_keyed and not isinstance(instant, MonitorError):
            each = [_at(part, instant) for part in each]
        elif each[0].rows and time.column not in each[0].schema:
            each = [Part(name, error=f"{name} has no time column {time.column!r}. Add it or move the file.")]
        dated.append(each)
    return dated


def _at(part: Part, instant: int | None) -> Part:
    if part.rows == 0:
        return part
    constants = part.constants | {TIME: instant}
    return replace(part, first=instant, last=instant, exact=not part.error, constants=constants)


def _place_broken(files: Sequence[DataFile], parts: list[list[Part]], time: TimeOptions) -> list[list[Part]]:
    unplaced = {index for index, each in enumerate(parts) if each[0].error and each[0].first is None}
    if not unplaced:
        return parts
    estimate = estimator(_healthy_times(files, parts), time.timezone)
    placed = list(parts)
    for index in unplaced:
        first, last, _ = estimate(files[index].below_root)
        placed[index] = [replace(parts[index][0], first=first, last=last)]
    return placed


def _healthy_times(files: Sequence[DataFile], parts: list[list[Part]]) -> dict[str, Times]:
    healthy = {file.below_root: each for file, each in zip(files, parts, strict=True) if each[0].rows}
    vague = [path for path, each in healthy.items() if not all(part.exact for part in each)]
    skipped = set(vague) - set(vague[:: len(vague) // _MOST_FILES_READ + 1])
    times = {}
    for path in healthy.keys() - skipped:
        bounds = Bounds()
        with suppress(DataError):  # the windows that need this file report it
            bounds = hull([exact_bounds(part) for part in healthy[path]])
        if bounds.first is not None and bounds.last is not None:
            times[path] = bounds.first, bounds.last
    return times
