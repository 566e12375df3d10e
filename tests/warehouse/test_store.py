import math
import shutil
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from importlib.metadata import version
from zoneinfo import ZoneInfo

import duckdb
import pytest

from mmd_core.errors import WarehouseError
from mmd_warehouse import schema
from mmd_warehouse.schema import write_comments
from mmd_warehouse.storage import folding, snapshots
from mmd_warehouse.store import Warehouse


def seen(warehouse, sql="SELECT check_id FROM check_history ORDER BY ALL"):
    with warehouse.snapshot() as connection:
        return [row[0] for row in connection.execute(sql).fetchall()]


def published(warehouse, sql="SELECT check_id FROM check_history ORDER BY ALL"):
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH {schema.literal(warehouse.path)} AS file (READ_ONLY); USE file")
        return [row[0] for row in connection.execute(sql).fetchall()]


@pytest.fixture
def record(warehouse, check_row):
    def commit(day, publish=True):
        warehouse.commit({"check_history": [check_row(day)]})
        if publish:
            warehouse.publish()

    return commit


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(snapshots, "ALWAYS_COPY_BYTES", 0)


def test_reading_or_publishing_nothing_creates_nothing(warehouse, tmp_path):
    warehouse.commit({"check_history": []})
    warehouse.publish()
    assert seen(warehouse, "FROM checks") == []
    assert list(tmp_path.iterdir()) == []


def test_snapshots_show_pending_commits_and_the_file_only_published_ones(warehouse, record, any_size):
    record(1, publish=False)
    assert seen(warehouse) == ["m-1-1"]
    assert not warehouse.path.exists()
    warehouse.publish()
    record(2, publish=False)
    assert seen(warehouse, "SELECT check_id FROM checks ORDER BY ALL") == ["m-1-1", "m-2-1"]
    assert published(warehouse) == ["m-1-1"]
    warehouse.publish()
    assert published(warehouse) == ["m-1-1", "m-2-1"]
    inode = warehouse.path.stat().st_ino
    warehouse.publish()
    assert warehouse.path.stat().st_ino == inode


def test_a_snapshot_is_not_moved_by_a_publish(warehouse, record, any_size):
    record(1)
    with warehouse.snapshot() as connection:
        record(2)
        assert seen(warehouse) == ["m-1-1", "m-2-1"]
        assert connection.execute("SELECT check_id FROM checks").fetchall() == [("m-1-1",)]


def test_values_round_trip_exactly(tmp_path, check_row):
    warehouse = Warehouse(tmp_path / "new 'folder' é#" / "main.duckdb")
    floats = [0.1 + 0.2, -5e-324, 1.7976931348623157e308, -0.0, math.inf, math.nan, None]
    moment = datetime(2024, 3, 1, 1, 2, 3, 456789, ZoneInfo("Asia/Kathmandu"))
    text = "'; DROP TABLE estimates; --\x00\n日本"
    shared = {"recorded_at": moment, "warnings": [text, ""], "rows_current": 2**62 + 1}
    warehouse.commit({"check_history": [check_row(i, mmd2=x, **shared) for i, x in enumerate(floats)]})
    warehouse.publish()
    assert repr(seen(warehouse, "SELECT mmd2 FROM checks ORDER BY window_start")) == repr(floats)
    for name, value in shared.items():
        assert seen(warehouse, f"SELECT DISTINCT {name} FROM checks") == [value]
    assert seen(warehouse, "SELECT current_setting('TimeZone')") == ["UTC"]


@pytest.mark.parametrize("batch_bytes", [1, folding.BATCH_BYTES])
def test_content_addressed_rows_are_kept_once(warehouse, monkeypatch, batch_bytes):
    monkeypatch.setattr(folding, "BATCH_BYTES", batch_bytes)
    for name in "ab":
        for _ in range(2):
            warehouse.commit({"settings": [{"settings_id": key, "settings": "{}"} for key in ("a", name)]})
        expected = sorted({"a", name})
        assert seen(warehouse, "FROM settings ORDER BY ALL") == expected
        warehouse.publish()
        assert published(warehouse, "FROM settings ORDER BY ALL") == expected


@pytest.mark.parametrize(
    "fault", [{"status": None}, {"mmd3": 1.0}, {"revision": "one"}, {"method_version": 2**40}]
)
def test_a_commit_with_one_bad_row_records_nothing(warehouse, check_row, fault):
    with pytest.raises(WarehouseError, match=next(iter(fault))):
        warehouse.commit(
            {"settings": [{"settings_id": "s", "settings": "{}"}], "check_history": [check_row(1) | fault]}
        )
    assert not warehouse.exists()


def test_an_entry_that_outlives_its_publish_is_not_folded_twice(warehouse, record, tmp_path):
    record(1, publish=False)
    shutil.copytree(warehouse.state_folder, tmp_path / "before")
    warehouse.publish()
    shutil.copytree(tmp_path / "before", warehouse.state_folder, dirs_exist_ok=True)
    assert seen(warehouse) == ["m-1-1"]
    record(2)
    assert published(warehouse) == ["m-1-1", "m-2-1"]


@pytest.mark.parametrize("read_only", [True, False])
def test_a_client_in_another_process_blocks_nothing(warehouse, record, held_open, read_only, any_size):
    record(1)
    with held_open(warehouse.path, read_only) as client:
        assert seen(warehouse) == ["m-1-1"]
        record(2)
        assert published(warehouse) == ["m-1-1", "m-2-1"]
        client.run("FROM checks")
    assert published(warehouse) == ["m-1-1", "m-2-1"]


@pytest.mark.parametrize("read_only", [True, False])
def test_a_client_in_this_process_blocks_nothing(warehouse, record, read_only, any_size):
    record(1)
    with duckdb.connect(warehouse.path, read_only=read_only) as client:
        assert seen(warehouse) == ["m-1-1"]
        record(2)
        assert seen(warehouse) == ["m-1-1", "m-2-1"]
        assert client.execute("SELECT count(*) FROM checks").fetchall() == [(1,)]
    assert published(warehouse) == ["m-1-1", "m-2-1"]


def test_a_snapshot_turns_no_client_away(warehouse, record, held_open):
    record(1)
    with warehouse.snapshot(), held_open(warehouse.path, read_only=False) as client:
        client.run("FROM checks")


def test_users_tables_and_views_survive_even_an_unclean_exit(warehouse, record, held_open, any_size):
    record(1)
    with held_open(warehouse.path, read_only=False) as client:
        client.run("CREATE TABLE notes AS SELECT 'mine'; CREATE VIEW ids AS SELECT check_id FROM checks")
        client.kill()
    log = warehouse.path.with_name("drift.duckdb.wal")
    assert log.exists()
    record(2, publish=False)
    assert seen(warehouse, "FROM notes") == ["mine"]
    warehouse.publish()
    assert not log.exists()
    assert published(warehouse, "FROM notes") == ["mine"]
    assert published(warehouse, "FROM ids ORDER BY ALL") == ["m-1-1", "m-2-1"]


def test_a_log_of_an_earlier_file_is_set_aside(warehouse, record, held_open, any_size):
    record(1)
    with held_open(warehouse.path, read_only=False) as client:
        client.run("CREATE TABLE notes AS SELECT 'mine'")
        client.kill()
    log = warehouse.path.with_name("drift.duckdb.wal")
    stale = log.read_bytes()
    record(2)
    log.write_bytes(stale)
    assert seen(warehouse) == ["m-1-1", "m-2-1"]
    record(3)
    assert published(warehouse) == ["m-1-1", "m-2-1", "m-3-1"]
    assert published(warehouse, "FROM notes") == ["mine"]
    assert [file.read_bytes() for file in warehouse.state_folder.glob("*.wal")] == [stale]


def test_a_torn_log_does_no_harm(warehouse, record, held_open):
    record(1)
    with held_open(warehouse.path, read_only=False) as client:
        client.run("CREATE TABLE notes AS SELECT 'mine'")
        client.kill()
    log = warehouse.path.with_name("drift.duckdb.wal")
    whole = log.read_bytes()
    for day, content in enumerate([whole[: len(whole) // 2], bytes(500)], start=2):
        log.write_bytes(content)
        record(day)
        assert len(published(warehouse)) == day


def test_permissions_are_kept(warehouse, record):
    record(1)
    warehouse.path.chmod(0o640)
    record(2, publish=False)
    [entry] = (warehouse.state_folder / "journal").iterdir()
    assert stat.S_IMODE(entry.stat().st_mode) == 0o640
    warehouse.publish()
    assert stat.S_IMODE(warehouse.path.stat().st_mode) == 0o640


def test_leftovers_of_killed_runs_are_cleared(warehouse, record):
    for slot in (0, 3):
        (warehouse.state_folder / f"scratch-{slot}").mkdir(parents=True)
        (warehouse.state_folder / f"scratch-{slot}" / "next.duckdb").write_text("half a file")
    (warehouse.state_folder / "entry.partial").write_text("half an entry")
    record(1)
    assert sorted(path.name for path in warehouse.state_folder.iterdir()) == ["journal", "locks"]
    assert published(warehouse) == ["m-1-1"]


@pytest.mark.parametrize("room", [0.5, 1.01], ids=["during the copy", "during the fold"])
def test_a_full_disk_leaves_the_file_intact_and_the_journal_kept(warehouse, record, check_row, room):
    resource = pytest.importorskip("resource")
    record(1)
    before = warehouse.path.read_bytes()
    warehouse.commit({"check_history": [check_row(day) for day in range(2, 3000)]})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(len(before) * room), limits[1]))
    try:
        with pytest.raises(WarehouseError, match="disk has room"):
            warehouse.publish()
        assert len(seen(warehouse)) == 2999
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert warehouse.path.read_bytes() == before
    warehouse.publish()
    assert len(published(warehouse)) == 2999


def test_a_folder_that_cannot_be_made_is_reported(tmp_path, check_row):
    (tmp_path / "file").touch()
    warehouse = Warehouse(tmp_path / "file" / "drift.duckdb")
    with pytest.raises(WarehouseError, match="writable"):
        warehouse.commit({"check_history": [check_row(1)]})
    with pytest.raises(WarehouseError, match="writable"), warehouse.locked(["m"]):
        pass


def test_a_path_that_duckdb_cannot_write_is_refused_at_once(tmp_path, check_row):
    with pytest.raises(WarehouseError, match="question mark"):
        Warehouse(tmp_path / "why?" / "drift.duckdb").commit({"check_history": [check_row(1)]})


def test_a_damaged_entry_is_named(warehouse, record):
    record(1, publish=False)
    [entry] = (warehouse.state_folder / "journal").iterdir()
    content = bytearray(entry.read_bytes())
    content[200] ^= 0xFF
    entry.write_bytes(content)
    with pytest.raises(WarehouseError, match=entry.name):
        warehouse.publish()


def test_deleting_the_file_starts_afresh(warehouse, record):
    record(1)
    record(2, publish=False)
    warehouse.path.unlink()
    assert seen(warehouse) == []
    record(3)
    assert published(warehouse) == seen(warehouse) == ["m-3-1"]


def test_a_newer_format_is_refused_with_both_versions(warehouse, record):
    record(1)
    with duckdb.connect(warehouse.path) as client:
        client.execute("INSERT INTO warehouse_versions VALUES (99, '7.3.1', now())")
    before = warehouse.path.read_bytes()
    for action in (lambda: seen(warehouse), lambda: record(2)):
        with pytest.raises(WarehouseError, match=rf"format 99.*7\.3\.1.*{version('mmd-monitor')}"):
            action()
    assert warehouse.path.read_bytes() == before


@pytest.mark.parametrize("number", range(1, schema.current_format() + 1))
def test_the_columns_read_from_the_migrations_are_those_that_duckdb_makes(number):
    with duckdb.connect() as connection:
        connection.execute("\n".join(schema.MIGRATIONS[:number]))
        made = connection.execute(
            "SELECT table_name, column_name, replace(data_type, 'TIMESTAMP WITH TIME ZONE', 'TIMESTAMPTZ'), "
            "NOT is_nullable FROM duckdb_columns() WHERE NOT internal "
            "ORDER BY table_name, column_index"
        ).fetchall()
    assert made == [
        (table, it.name, it.type_name + "[]" * it.is_list, it.is_required)
        for table, columns in sorted(schema.table_columns(number).items())
        for it in columns
    ]


def test_a_database_that_serves_again_keeps_nothing_of_its_last_use(warehouse, record):
    record(1, publish=False)
    assert len(seen(warehouse)) == 1
    record(2)
    record(3, publish=False)
    assert len(seen(warehouse)) == 3
    assert seen(warehouse, "SELECT count(*) FROM warehouse_versions") == [schema.current_format()]
    assert seen(Warehouse(warehouse.path.with_name("other.duckdb"))) == []


def test_an_older_format_is_read_as_it_is_and_upgraded_by_a_publish(warehouse, record, monkeypatch):
    record(1)
    record(2, publish=False)
    addition = "ALTER TABLE check_history\n    ADD COLUMN owner VARCHAR; -- Who looks after it.\n"
    monkeypatch.setattr(schema, "write_comments", write_comments)
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, addition])
    assert seen(warehouse, "SELECT owner FROM checks") == [None, None]
    assert published(warehouse, "SELECT max(format) FROM warehouse_versions") == [len(schema.MIGRATIONS) - 1]
    warehouse.publish()
    assert published(warehouse, "SELECT owner FROM checks") == [None, None]
    comments = "SELECT DISTINCT comment FROM duckdb_columns() WHERE column_name = 'owner'"
    assert published(warehouse, comments) == ["Who looks after it."]


@pytest.mark.parametrize("kind", ["text", "database"])
def test_someone_elses_file_is_refused_and_left_alone(warehouse, record, kind, any_size):
    if kind == "text":
        warehouse.path.write_text("a,b\n1,2\n")
    else:
        duckdb.connect(warehouse.path).execute("CREATE TABLE sales (amount INT)").close()
    before = warehouse.path.read_bytes()
    for action in (lambda: seen(warehouse), lambda: record(1)):
        with pytest.raises(WarehouseError, match="not an mmd-monitor warehouse"):
            action()
    assert warehouse.path.read_bytes() == before


def test_an_empty_database_becomes_a_warehouse_that_duckdb_1_0_opens(warehouse, record):
    duckdb.connect(warehouse.path).close()
    assert seen(warehouse) == []
    record(1)
    record(2)
    assert published(warehouse) == ["m-1-1", "m-2-1"]
    # 64 is the storage version of DuckDB 1.0.
    assert int.from_bytes(warehouse.path.read_bytes()[12:20], "little") == 64


def test_concurrent_writers_lose_and_double_nothing(warehouse, check_row):
    def write(monitor):
        own = Warehouse(warehouse.path)
        for _ in range(3):
            with own.locked([monitor, "../shared\x00"][:: 1 if monitor == "a" else -1]):
                own.commit({"check_history": [check_row(len(seen(own)) + 1)]})
            own.publish()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, "abc"))
    assert published(warehouse) == [f"m-{day}-1" for day in range(1, 10)]


def test_monitors_do_not_wait_for_each_other(warehouse):
    entered = threading.Event()

    def other():
        with warehouse.locked(["A" * 200]):
            entered.set()

    with warehouse.locked(["a" * 200]):
        threading.Thread(target=other, daemon=True).start()
        assert entered.wait(60)


def test_the_store_and_its_commands_import_no_prefect(config, warehouse, record):
    record(1)
    script = """
import sys, mmd_warehouse.store
assert not {"prefect", "polars"} & set(sys.modules)
from mmd_flows.cli.app import app
app(["query", sys.argv[1], "FROM checks"], standalone_mode=False)
app(["status", sys.argv[1]], standalone_mode=False)
assert "prefect" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script, config], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("no_drift_detected") == 2
