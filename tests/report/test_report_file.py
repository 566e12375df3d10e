import base64
import gzip
import json
import re

import pytest

from mmd_core.errors import ConfigError
from mmd_warehouse.report import packing, write_report, writing
from report.recorded import MONDAY, History

CONFIG = """
warehouse = "drift.duckdb"
[[monitor]]
name = "shop"
source = "rows.csv"
time_column = "time"
reference = { trailing = 7 }
"""


def packed_monitors(path):
    packs = re.findall(r'<script type="application/gzip"[^>]*>([^<]*)<', path.read_text())
    return [json.loads(gzip.decompress(base64.b64decode(pack))) for pack in packs]


def state_text(path):
    states = path.read_text().partition('<section id="states">')[2].partition("</section>")[0]
    return " ".join(re.sub("<[^>]*>", " ", states).split())


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    history = History()
    history.check(0, monitor="basket")
    history.check(0, monitor="shop", alert=True)
    history.save(folder / "drift.duckdb")
    (folder / "rows.csv").write_text("time,price\n")
    (folder / "monitor.toml").write_text(CONFIG)
    return folder / "monitor.toml"


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    history = History(features=[f"feature_{number}" for number in range(50)])
    for day in range(366):
        history.check(day, alert=day % 100 == 0)
    return history.save(tmp_path_factory.mktemp("year") / "drift.duckdb")


def test_alerting_monitors_come_first_and_one_can_be_chosen(cli, config, tmp_path):
    out = tmp_path / "new folder" / "report.html"
    assert str(out) in cli("report", config, "--out", out).stdout
    assert [monitor["name"] for monitor in packed_monitors(out)] == ["shop", "basket"]
    assert state_text(out).startswith("1 of 2 monitors needs attention Alert shop")
    cli("report", config, "--out", out, "--monitor", "basket")
    assert [monitor["name"] for monitor in packed_monitors(out)] == ["basket"]
    assert "Did you mean 'basket'" in cli("report", config, "--out", out, "--monitor", "baskt").stderr


@pytest.mark.parametrize("name", ["drift.duckdb", "monitor.toml", "rows.csv", "drift.duckdb.wal", "."])
def test_a_mistaken_out_changes_no_file(cli, config, name):
    def contents():
        return {path: path.read_bytes() for path in config.parent.iterdir() if path.is_file()}

    before = contents()
    result = cli("report", config, "--out", config.parent / name)
    assert (result.exit_code, "report.html" in result.stderr) == (2, True)
    assert contents() == before


@pytest.mark.parametrize(("name", "called"), [("drift.duckdb", "warehouse"), ("monitor.toml", "config")])
def test_a_link_to_the_warehouse_or_config_is_refused(cli, config, tmp_path, name, called):
    (tmp_path / "link.html").symlink_to(config.parent / name)
    assert f"is the {called}" in cli("report", config, "--out", tmp_path / "link.html").stderr


def test_a_failed_write_leaves_no_draft(year, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "MOST_WINDOWS", 1)
    (tmp_path / "folder.html").mkdir()
    with pytest.raises(ConfigError, match="Cannot write"):
        write_report(year, tmp_path / "folder.html")
    assert [path.name for path in tmp_path.iterdir()] == ["folder.html"]


def test_an_empty_warehouse_says_what_to_run(cli, tmp_path):
    (tmp_path / "monitor.toml").write_text(CONFIG)
    result = cli("report", tmp_path / "monitor.toml", "--out", tmp_path / "report.html")
    assert result.exit_code == 1
    assert "holds no checks" in result.stderr and "mmd-monitor run" in result.stderr
    assert not (tmp_path / "report.html").exists()


def test_a_failed_run_shows_until_a_later_one_starts(tmp_path):
    history = History()
    history.check(0)
    history.check(0, monitor="recheck")
    history.check(0, monitor="recheck", revision=2, status="failed", alert=True, run_id="broken")
    history.run("broken", ["shop", "new", "recheck"])
    for monitor in ("shop", "new"):
        history.add("run_errors", run_id="broken", monitor=monitor, recorded_at=MONDAY, error="No files.")
    history.run("mended", ["shop"], days_in=1)
    write_report(history.save(tmp_path / "drift.duckdb"), tmp_path / "report.html")
    text = state_text(tmp_path / "report.html")
    assert "Run failed new The run of 2024-01-01 00:00:00 UTC could not start: No files." in text
    assert "Recheck failed recheck A run failed to recheck 2024-01-01." in text
    assert "No alert shop Latest day" in text


def test_a_year_of_fifty_features_is_whole_and_under_ten_megabytes(year, tmp_path):
    write_report(year, tmp_path / "report.html")
    [monitor] = packed_monitors(tmp_path / "report.html")
    assert (len(monitor["windows"]), len(monitor["details"]), len(monitor["heat"])) == (366, 366, 50)
    packed = len(re.search(r'application/gzip"[^>]*>([^<]*)', (tmp_path / "report.html").read_text())[1])
    # Even a report that uses its whole allowance for data stays under the limit.
    assert (tmp_path / "report.html").stat().st_size - packed + writing.DATA_BYTES < 9_500_000
    assert packed <= writing.DATA_BYTES


def test_data_shrinks_to_its_allowance_and_keeps_the_latest_window_and_alerts(year, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "DATA_BYTES", 120_000)
    monkeypatch.setattr(packing, "_BYTES_PER_DETAIL", 2000)
    monkeypatch.setattr(packing, "_BYTES_PER_WINDOW", 500)
    write_report(year, tmp_path / "report.html")
    [monitor] = packed_monitors(tmp_path / "report.html")
    assert (
        len(re.search(r'application/gzip"[^>]*>([^<]*)', (tmp_path / "report.html").read_text())[1])
        <= 120_000
    )
    windows = monitor["windows"]
    assert windows[-1]["label"] == "2024-12-31"
    assert len(monitor["details"]) < len(windows) < monitor["n_windows"]
    alerts = [window for window in windows if window["alert"]]
    assert alerts and all(window["check_id"] in monitor["details"] for window in [*alerts, windows[-1]])


def test_monitors_beyond_the_limits_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "MOST_CHARTED_MONITORS", 1)
    monkeypatch.setattr(writing, "MOST_LISTED_MONITORS", 2)
    history = History()
    for name in "abcd":
        history.check(0, monitor=name, alert=name == "d")
    write_report(history.save(tmp_path / "drift.duckdb"), tmp_path / "report.html")
    assert [monitor["name"] for monitor in packed_monitors(tmp_path / "report.html")] == ["d"]
    assert "Left out: 2 more monitors. Only the first 1" in state_text(tmp_path / "report.html")
