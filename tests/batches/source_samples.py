"""Small tables and shorthands for the tests of sources."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from mmd_core.config.options import CsvOptions, TimeOptions
from mmd_core.sources.reading import list_parts, read_part

CSV = CsvOptions()


def micros(text, zone="UTC"):
    return int(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp()) * 10**6


def day(text, zone="UTC"):
    following = datetime.fromisoformat(text) + timedelta(1)
    return micros(text, zone), micros(following.isoformat(), zone)


def hours(start, count=24):
    first = datetime.fromisoformat(start)
    return pl.DataFrame({"ts": [first + timedelta(hours=n) for n in range(count)], "x": range(count)})


def write(path, frame, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.write_parquet(path, **options)
    return path


def parts_of(source, column="ts", **time):
    source = source if hasattr(source, "duckdb") else str(source)
    return list_parts(source, TimeOptions(column=column, **time) if column else None, CSV)


def read(parts, columns=("x",), spans=None, **options):
    chunks = [chunk for part in parts for chunk in read_part(part, columns, spans, **options)]
    return pl.concat(chunks) if chunks else pl.DataFrame()
