import csv
import io
import json

import pytest

from mmd_warehouse.storage import snapshots


@pytest.fixture
def query(cli, config, warehouse, check_row):
    warehouse.commit({"check_history": [check_row(1, message="[bold]=1[/bold]\x1b[2J")]})
    return lambda sql, *options: cli("query", config, sql, *options)


def test_without_a_warehouse_it_says_to_run_first(cli, config, warehouse):
    result = cli("query", config, "FROM checks")
    assert result.exit_code == 2
    assert "mmd-monitor run" in result.stderr
    assert not warehouse.path.exists()


def test_a_table_keeps_text_as_text_and_says_when_it_is_cut(query):
    result = query("SELECT mmd2, message FROM checks, range(1001); -- a comment")
    assert result.stdout.splitlines()[2].split() == ["-0.25", r"[bold]=1[/bold]\x1b[2J"]
    assert len(result.stdout.splitlines()) == 1002
    assert "first 1,000 rows" in result.stderr


def test_csv_defuses_formulas_but_not_numbers(query):
    sql = """SELECT '=1+1' AS "@a", '-2+3', ' +cmd', chr(9) || 'x', -1e-7,
        '-3', NULL, 'a,"b"' || chr(10), [1]"""
    header, row = csv.reader(io.StringIO(query(sql, "--format", "CSV").stdout))
    assert header[0] == "'@a"
    assert row == ["'=1+1", "'-2+3", "' +cmd", "'\tx", "-1e-07", "-3", "", 'a,"b"\n', "[1]"]


def test_json_is_valid_whatever_the_types(query):
    sql = """SELECT window_date, window_start, mmd2, mmd2, 'nan'::DOUBLE AS nan, 1.5 AS fixed,
        {'a': ['inf'::DOUBLE]} AS nested, alert FROM checks"""
    assert json.loads(query(sql, "--format", "json").stdout, parse_constant=pytest.fail) == [
        {
            "window_date": "2024-01-01",
            "window_start": "2024-01-01T00:00:00+00:00",
            "mmd2": -0.25,
            "mmd2_1": -0.25,
            "nan": None,
            "fixed": 1.5,
            "nested": {"a": [None]},
            "alert": False,
        }
    ]
    assert json.loads(query("FROM checks WHERE false", "--format", "json").stdout) == []
    assert len(json.loads(query("FROM range(5000)", "--format", "json").stdout)) == 5000


def test_a_mistake_gets_duckdbs_message(query):
    for sql, message in [("SELECT mmd FROM checks", "mmd2"), ("SELEC 1", "syntax error")]:
        result = query(sql)
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr


def test_other_ways_of_reading_work(query, warehouse):
    warehouse.publish()
    for sql in (
        "DESCRIBE checks",
        "SHOW TABLES",
        "explain FROM checks",
        "PIVOT checks ON status USING count(*)",
    ):
        result = query(sql)
        assert result.exit_code == 0, result.stderr
        assert "check" in result.stdout


def test_it_changes_nothing(query, warehouse, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "ALWAYS_COPY_BYTES", 0)
    warehouse.publish()
    before = warehouse.path.read_bytes()
    out = tmp_path / "out"
    for sql in [
        "",
        "DELETE FROM check_history",
        "SELECT 1; SELECT 2",
        f"COPY checks TO '{out}'",
        f"EXPLAIN ANALYZE COPY checks TO '{warehouse.path}'",
        f"WITH saved AS (COPY checks TO '{warehouse.path}.wal' (FORMAT csv)) FROM saved",
        f"ATTACH '{out}'",
        f"INSTALL '{out}'",
        "SET enable_external_access = true",
        f"FROM enable_logging(storage = 'file', storage_path = '{out}')",
        f"FROM read_text('{tmp_path / 'monitor.toml'}')",
    ]:
        assert query(sql).exit_code == 2, sql
    assert {path.name for path in tmp_path.iterdir()} == {
        "monitor.toml",
        "drift.duckdb",
        "drift.duckdb.state",
    }
    assert "m-1-1" in query("SELECT check_id FROM checks").stdout
    assert warehouse.path.read_bytes() == before
