from datetime import date, datetime, timedelta

import polars as pl
import pytest

from batches.source_samples import CSV, day, hours, parts_of, read, write
from mmd_core.errors import DataError
from mmd_core.sources.reading import read_table

ZONE = "America/New_York"
DAYS = [date(2024, 3, 8) + timedelta(n) for n in range(5)]  # the 10th has 23 hours


def truncate(path):
    path.write_bytes(path.read_bytes()[:100])


def daily(root, layout, rows=lambda day: hours(f"{day} 09:00", 3)):
    """Five daily files, of which the one for 10 March is truncated."""
    paths = [write(root / day.strftime(layout), rows(day)) for day in DAYS]
    truncate(paths[2])


def failing_days(root, column="ts"):
    """The days of March 2024 that a broken file may belong to."""
    broken = [part for part in parts_of(root, column, timezone=ZONE) if part.error]
    return [n for n in range(1, 32) if any(part.overlaps([day(f"2024-03-{n:02}", ZONE)]) for part in broken)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"PAR1" + b"\0" * 99, "magic bytes"), (None, "has no time column 'ts'")],
)
def test_a_broken_file_is_a_part_that_names_itself_and_the_cause(tmp_path, content, cause):
    write(tmp_path / "a.parquet", hours("2024-01-01"))
    path = write(tmp_path / "b.parquet", pl.DataFrame({"x": [1]}))
    if content is not None:
        path.write_bytes(content)
        with pytest.raises(DataError, match=cause):
            read_table(tmp_path, CSV)
    _, broken = parts_of(tmp_path)
    assert str(path) in broken.error
    assert (broken.schema, broken.first, broken.last) == ({}, None, None)
    with pytest.raises(DataError, match=cause):
        read([broken])


@pytest.mark.parametrize(
    "layout",
    [
        "date=%F/part-0.parquet",
        "year=%Y/month=%-m/day=%-d/a.parquet",
        "%Y/%m/%d/a.parquet",
        "events_%F.parquet",
        "%Y%m%d.parquet",
        "%Y%m%dT0900.parquet",
    ],
)
def test_a_date_in_the_path_confines_the_damage(tmp_path, layout):
    daily(tmp_path, layout)
    assert failing_days(tmp_path) == [10]


def test_times_as_text_confine_it_as_closely(tmp_path):
    daily(tmp_path, "%F.parquet", lambda day: hours(f"{day} 09:00", 3).cast({"ts": pl.String}))
    assert failing_days(tmp_path) == [10]


def test_a_time_key_places_a_broken_file(tmp_path):
    daily(tmp_path, "on=%F/a.parquet")
    assert failing_days(tmp_path, "on") == [10]


def test_partitions_by_utc_date_reach_into_two_local_days(tmp_path):
    in_utc = pl.col("ts").dt.replace_time_zone("UTC")
    daily(tmp_path, "date=%F/a.parquet", lambda day: hours(str(day)).with_columns(in_utc))
    assert failing_days(tmp_path) == [9, 10]


def test_files_named_after_the_next_day(tmp_path):
    daily(tmp_path, "export_%F.parquet", lambda day: hours(f"{day - timedelta(1)} 09:00", 3))
    assert failing_days(tmp_path) == [9]


def test_weekly_files_named_after_their_first_day(tmp_path):
    paths = [write(tmp_path / f"2024-03-{n}.parquet", hours(f"2024-03-{n}", 168)) for n in (11, 18, 25)]
    truncate(paths[1])
    assert failing_days(tmp_path) == list(range(18, 25))


@pytest.mark.parametrize("layout", ["%Y-%m.parquet", "year=%Y/month=%m/a.parquet", "%F.parquet"])
def test_a_monthly_file_may_hold_a_longer_month_than_its_neighbours(tmp_path, layout):
    months = [datetime(2024, month, 1) for month in (2, 3, 4)]
    paths = [write(tmp_path / first.strftime(layout), hours(first.isoformat(), 29 * 24)) for first in months]
    truncate(paths[1])
    assert failing_days(tmp_path) == list(range(1, 32))
    assert not parts_of(tmp_path, timezone=ZONE)[1].overlaps([day("2024-02-20"), day("2024-04-10")])


def test_healthy_siblings_place_a_file_in_partitions_that_divide_time(tmp_path):
    daily(tmp_path, "batch=%j/a.parquet")
    assert len(failing_days(tmp_path)) == 31
    write(tmp_path / "batch=070/b.parquet", hours("2024-03-10 15:00", 1))
    assert failing_days(tmp_path) == [10]


@pytest.mark.parametrize("folder", ["region=eu", "exported=2024-03-20", "exported=2025-01-01"])
def test_a_path_that_says_nothing_about_time_leaves_every_day_in_doubt(tmp_path, folder):
    daily(tmp_path, f"{folder}/part-%j.parquet")
    write(tmp_path / "region=us/a.parquet", hours("2024-03-08", 100))
    assert len(failing_days(tmp_path)) == 31


def test_a_csv_file_with_a_bad_time_fails_only_its_day(tmp_path):
    for each in DAYS:
        (tmp_path / f"{each}.csv").write_text(f"ts,x\n{'soon' if each.day == 10 else each},1\n")
    assert failing_days(tmp_path) == [10]


def test_a_time_key_that_is_no_time_breaks_only_its_files(tmp_path):
    for value in ("2024-03-08", "latest"):
        write(tmp_path / f"on={value}/a.parquet", hours("2024-03-08"))
    healthy, broken = parts_of(tmp_path, "on")
    assert healthy.error is None
    assert "'latest'" in broken.error
