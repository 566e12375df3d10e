import pickle
import socket
import traceback
from datetime import timedelta

import polars as pl
import pytest

from batches.source_samples import day, hours, micros, parts_of, read, stamps, write
from mmd_core.config.options import PostgresSource
from mmd_core.errors import ConfigError, DataError, TransientError
from mmd_core.sources.reading import TIME, read_part, time_range
from postgres_server import PASSWORD, execute, load

ZONE = "America/New_York"


def source(table=None, query=None):
    return PostgresSource(postgres="ORDERS_URL", table=table, query=query)


@pytest.mark.parametrize(
    ("spelling", "column", "options"),
    [
        ("ts", "ts", {}),
        ("ts AT TIME ZONE 'UTC' AS ts", "ts", {}),
        ("ts::date", "ts", {}),
        ("ts::text", "ts", {}),
        ("extract(epoch FROM ts) AS ts", "ts", {"unit": "s"}),
        ("ts::date AS day, ts::time AS clock", ["day", "clock"], {}),
    ],
)
def test_the_rows_are_those_that_parquet_gives(postgres, tmp_path, spelling, column, options):
    load(postgres, "Hours", hours("2024-03-09", 72))
    parts = parts_of(
        source(query=f'SELECT {spelling}, x FROM "Hours"; -- all'), column, timezone=ZONE, **options
    )
    copy = write(tmp_path / "a.parquet", read(parts, list(parts[0].schema)).drop(TIME))
    expected = parts_of(copy, column, timezone=ZONE, **options)
    assert (len(parts) > 2, read(parts)["x"].to_list()) == (True, list(range(72)))
    assert time_range(parts) == time_range(expected)
    for spans in ([day("2024-03-10", ZONE)], [(micros("2024-03-10 04:00"), micros("2024-03-10 07:30"))]):
        assert read(pickle.loads(pickle.dumps(parts)), spans=spans).equals(read(expected, spans=spans))


def test_types_arrive_as_polars_knows_them(postgres):
    execute(
        postgres,
        *("CREATE TYPE mood AS ENUM ('glad')", "CREATE DOMAIN age AS int", "CREATE SCHEMA shop"),
        """CREATE TABLE shop."Odd one" AS SELECT unnest('{2024-01-01,infinity,NULL}'::timestamp[]) AS ts,
        1.50::numeric(5, 2) AS "a "" b?", 'glad'::mood AS mood, 7::age AS age, '36 hours'::interval AS wait,
        '{1,2.5}'::numeric[] AS e, '{"a": 1}'::json AS doc, 'u'::varchar(3) AS code, true AS flag""",
    )
    for own in (source("shop.odd one"), source(query='TABLE shop."Odd one"')):
        parts = parts_of(own)
        rows = read(parts, list(parts[0].schema)[1:], untimed=True)
        assert rows.row(0)[:-1] == (1.5, "glad", 7, timedelta(hours=36), [1, 2.5], '{"a": 1}', "u", True)
        assert rows[TIME].to_list() == [micros("2024-01-01"), None, None]


@pytest.mark.parametrize("own", [source("days"), source(query="SELECT * FROM days")])
def test_a_write_changes_the_stamps_of_its_days_alone(postgres, own):
    load(postgres, "days", hours("2024-01-01", 72))
    before = parts_of(own)
    load(postgres, "days", hours("2024-01-04"), "append")
    execute(postgres, "VACUUM FREEZE days")
    assert stamps(before) < stamps(parts_of(own))
    execute(postgres, "UPDATE days SET x = -1 WHERE x = 30")
    assert stamps(before) - stamps(parts_of(own)) == stamps(before[1:2])
    execute(postgres, "DELETE FROM days WHERE x = 50")
    with pytest.raises(DataError, match="lost rows"):
        read(before)


def test_a_read_can_stop_early_and_writes_nothing(postgres):
    query = "SELECT generate_series(1, 1000) AS x, array_fill(0.5::real, ARRAY[8000]) AS long"
    (part,) = parts_of(source(query=query), None)
    assert next(read_part(part, ["long"])).height == 500
    execute(postgres, "CREATE SEQUENCE counter")
    with pytest.raises(DataError, match="read-only transaction"):
        parts_of(source(query="SELECT nextval('counter')"), None)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (source("event"), "Did you mean 'events'"),
        (source("events"), "Did you mean 'tss'"),
        (source(query="SELECT nothing FROM events"), '"nothing" does not exist'),
        (source(query="SELECT 1; DROP TABLE events"), "single SELECT"),
        (source(query="DELETE FROM events"), "syntax error"),
        (PostgresSource(postgres="NO_SUCH_URL", table="events"), "NO_SUCH_URL is not set"),
    ],
)
def test_mistakes_in_the_source_are_config_errors(postgres, own, message):
    load(postgres, "events", pl.DataFrame({"tss": [1]}))
    with pytest.raises(ConfigError, match=message):
        parts_of(own)


def test_no_fault_shows_the_password(postgres, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        closed = f"{postgres.rpartition(':')[0]}:{not_listening.getsockname()[1]}/postgres"
        for url, kind, message in [
            (closed, TransientError, "Cannot reach the Postgres server in ORDERS_URL"),
            (postgres.replace(PASSWORD, f"{PASSWORD}x"), DataError, "wants another password"),
            (postgres + "x", DataError, "no such database"),
            (postgres.replace(PASSWORD, f"{PASSWORD}%zz"), ConfigError, "%25 for a %"),
            (
                postgres.replace("postgresql:", "jdbc:postgresql:"),
                ConfigError,
                "does not hold a Postgres URL",
            ),
        ]:
            monkeypatch.setenv("ORDERS_URL", url)
            with pytest.raises(kind, match=message) as raised:
                parts_of(source("events"))
            assert PASSWORD not in "".join(traceback.format_exception(raised.value))
            assert raised.value.__context__ is None


def test_a_fault_in_the_middle_of_a_read_is_the_products_error(postgres):
    load(postgres, "counts", pl.DataFrame({"x": range(200)}))
    (part,) = parts_of(source(query="SELECT 1 / (150 - x) AS x FROM counts"), None)
    assert part.stamp is None
    with pytest.raises(DataError, match="division by zero"):
        read([part])
    ending = "SELECT CASE WHEN x = 150 THEN pg_terminate_backend(pg_backend_pid()) END AS x FROM counts"
    with pytest.raises(TransientError, match="ORDERS_URL"):
        parts_of(source(query=ending), None)
