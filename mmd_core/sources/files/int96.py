"""INT96 timestamps, whose type does not say whether they are in UTC."""

from base64 import b64decode

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from mmd_core.errors import DataError
from mmd_core.sources.frames import leaf_fields


def int96_zones(parquet: pq.ParquetFile) -> dict[str, str | None]:
    """Each INT96 column with its zone. Spark, Hive and Trino write UTC, and Impala the clock's time."""
    leaves = map(parquet.schema.column, range(parquet.metadata.num_columns))
    usual = None if "impala" in (parquet.metadata.created_by or "").lower() else "UTC"
    zones = {leaf.path: usual for leaf in leaves if leaf.physical_type == "INT96"}
    # Arrow keeps the type that it was given, and so tells whether the times had a zone.
    notes = parquet.metadata.metadata or {}
    by_spark = any(key.startswith(b"org.apache.spark.") for key in notes)
    if zones and not by_spark and (original := notes.get(b"ARROW:schema")):
        for name, field in leaf_fields(pa.ipc.read_schema(pa.py_buffer(b64decode(original)))):
            if name in zones and pa.types.is_timestamp(field.type):
                zones[name] = field.type.tz and "UTC"
    return zones


def with_zones(frame: pl.DataFrame, zones: dict[str, str | None]) -> pl.DataFrame:
    for name in zones.keys() & frame.schema.keys():
        years = frame[name].dt.year()
        if not years.is_between(1, 9999).all() or years.null_count() > frame[name].null_count():
            raise DataError(
                f"column {name!r} has INT96 times outside the years 1 to 9999; correct or drop it"
            )
        frame = frame.with_columns(frame[name].cast(pl.Datetime("us", zones[name])))
    return frame
