"""Parquet files: their parts from the footer alone, and their rows a chunk at a time."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from mmd_core.config.options import TimeOptions
from mmd_core.errors import DataError
from mmd_core.sources.files.listing import DataFile
from mmd_core.sources.files.storage import locate, reading
from mmd_core.sources.frames import from_arrow
from mmd_core.sources.parts import TIME, Part, Span, chunk_rows, meets
from mmd_core.sources.time.bounds import NO_TIMES, UNKNOWN, Bounds, from_extremes, hull
from mmd_core.sources.time.times import to_utc

PART_ROWS = 1_000_000

_TIMESTAMP_TYPES = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}


class RowGroup(NamedTuple):
    number: int
    rows: int
    bounds: Bounds = UNKNOWN
    may_lack_times: bool = True

    def meets(self, spans: Sequence[Span] | None) -> bool:
        return self.bounds != NO_TIMES and meets(self.bounds.first, self.bounds.last, spans)


@dataclass(frozen=True)
class ParquetReader:
    file: DataFile
    file_rows: int
    groups: tuple[RowGroup, ...]
    time: TimeOptions | None

    def chunks(
        self, columns: Sequence[str], spans: Sequence[Span] | None, untimed: bool
    ) -> Iterator[pl.DataFrame]:
        groups = [
            group.number
            for group in self.groups
            if group.rows and (group.meets(spans) or (untimed and group.may_lack_times))
        ]
        if not groups:
            return
        stored = list(dict.fromkeys([*columns, self.time.column] if self.time else columns))
        with reading(self.file.path), _open(self.file) as parquet:
            if parquet.metadata.num_rows != self.file_rows:
                raise _changed(self.file)
            rows = chunk_rows(_values_per_row(parquet, groups, stored))
            int96 = _int96_columns(parquet)
            # Tasks already run in parallel, and threads within each only cost more processor time.
            for batch in parquet.iter_batches(rows, groups, stored, use_threads=False):
                frame = _check_int96(from_arrow(pa.Table.from_batches([batch])), int96)
                if self.time:
                    frame = frame.with_columns(to_utc(frame[self.time.column], self.time).alias(TIME))
                yield frame


def parquet_parts(file: DataFile, time: TimeOptions | None) -> list[Part]:
    """One part for each run of row groups of about `PART_ROWS` rows."""
    with reading(file.path), _open(file) as parquet:
        empty = from_arrow(pa.Table.from_batches([], parquet.schema_arrow))
        schema = dict(_check_int96(empty, _int96_columns(parquet)).schema)
        metadata = parquet.metadata
        time = time if time and time.column in schema else None
        groups = [RowGroup(n, metadata.row_group(n).num_rows) for n in range(metadata.num_row_groups)]
        if time:
            groups = _with_bounds(groups, metadata, schema[time.column], time)
    runs: list[list[RowGroup]] = [[]]
    rows = 0
    for group in groups:
        if rows and rows + group.rows / 2 > PART_ROWS:
            runs.append([])
            rows = 0
        runs[-1].append(group)
        rows += group.rows
    parts = []
    for run in runs:
        first, last, exact = hull([group.bounds for group in run if group.rows]) if time else UNKNOWN
        reader = ParquetReader(file, metadata.num_rows, tuple(run), time)
        rows = sum(group.rows for group in run)
        parts.append(Part(file.path, schema, rows, first, last, exact=exact, reader=reader))
    return parts


@contextmanager
def _open(file: DataFile) -> Iterator[pq.ParquetFile]:
    filesystem, path = locate(file.path)
    with filesystem.open_input_file(path) as handle:
        if handle.size() != file.size:
            raise _changed(file)
        # The buffer streams pages, so that a huge row group is never held whole. In nanoseconds,
        # INT96 times after the year 2262 would wrap around.
        yield pq.ParquetFile(handle, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us")


def _changed(file: DataFile) -> DataError:
    return DataError(f"{file.path} changed while it was being read. Run again once it is complete.")


def _leaf_paths(metadata: pq.FileMetaData) -> list[str]:
    schema = metadata.schema
    return [schema.column(index).path for index in range(metadata.num_columns)]


def _values_per_row(parquet: pq.ParquetFile, groups: Sequence[int], columns: Sequence[str]) -> float:
    """Counts each element of a list, in the row group that has the most."""
    metadata, wanted = parquet.metadata, set(columns)
    prefixes = tuple(f"{column}." for column in columns)
    lists = [
        n for n, path in enumerate(_leaf_paths(metadata)) if path not in wanted and path.startswith(prefixes)
    ]
    return len(columns) + max(
        sum(group.column(index).num_values for index in lists) / group.num_rows
        for group in map(metadata.row_group, groups)
    )


def _int96_columns(parquet: pq.ParquetFile) -> dict[str, str | None]:
    """Each INT96 column with its zone. The type has none, but Spark always writes it in UTC."""
    by_spark = any(key.startswith(b"org.apache.spark.") for key in parquet.metadata.metadata or {})
    leaves = map(parquet.schema.column, range(parquet.metadata.num_columns))
    return {leaf.path: "UTC" if by_spark else None for leaf in leaves if leaf.physical_type == "INT96"}


def _check_int96(frame: pl.DataFrame, zones: dict[str, str | None]) -> pl.DataFrame:
    for name, zone in zones.items():
        if name not in frame.schema:
            continue
        if not frame[name].dt.year().is_between(1, 9999).all() or (
            frame[name].dt.year().null_count() > frame[name].null_count()
        ):
            raise DataError(
                f"column {name!r} has INT96 times outside the years 1 to 9999; correct or drop it"
            )
        if zone:
            frame = frame.with_columns(frame[name].dt.replace_time_zone(zone))
    return frame


def _with_bounds(
    groups: list[RowGroup], metadata: pq.FileMetaData, dtype: pl.DataType, time: TimeOptions
) -> list[RowGroup]:
    paths = _leaf_paths(metadata)
    if time.column not in paths or not groups:
        return groups
    index = paths.index(time.column)
    statistics = [metadata.row_group(group.number).column(index).statistics for group in groups]
    extremes = _extremes(statistics, metadata.schema.column(index), dtype)
    bounded = []
    for group, known, bounds in zip(groups, statistics, from_extremes(extremes, time), strict=True):
        nulls = known.null_count if known is not None and known.has_null_count else None
        # Blank text and NaN also come out as no time.
        may_lack_times = nulls != 0 or not (dtype.is_temporal() or dtype.is_integer())
        bounded.append(RowGroup(*group[:2], NO_TIMES if nulls == group.rows else bounds, may_lack_times))
    return bounded


def _extremes(
    statistics: Sequence[pq.Statistics | None], leaf: pq.ColumnSchema, dtype: pl.DataType
) -> pl.Series:
    """Each row group's least and greatest value, null where the footer does not say."""
    raw = [
        value
        for known in statistics
        for value in (
            (known.min_raw, known.max_raw) if known is not None and known.has_min_max else (None, None)
        )
    ]
    logical = leaf.logical_type
    if logical.type == "TIMESTAMP" and isinstance(dtype, pl.Datetime):
        unit = _TIMESTAMP_TYPES[json.loads(logical.to_json())["timeUnit"]]
        return pl.Series(raw, dtype=pl.Int64).cast(pl.Datetime(unit, dtype.time_zone))  # type: ignore[arg-type]
    if logical.type == "DATE":
        return pl.Series(raw, dtype=pl.Int32).cast(pl.Date)
    if logical.type == "STRING":
        return pl.Series(
            [value.decode(errors="replace") if value else None for value in raw], dtype=pl.String
        )
    if leaf.physical_type == "DOUBLE" or dtype.is_signed_integer():
        return pl.Series(raw, dtype=dtype)
    return pl.Series([None] * len(raw))
