"""Real `run` processes against open clients, kills, each other and a full disk."""

import random
import shutil
from pathlib import Path

import pytest

resource = pytest.importorskip("resource")


@pytest.fixture(scope="module")
def kills():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        import kills

    return kills


@pytest.fixture(scope="module")
def undisturbed(kills, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    expected, seconds = kills.undisturbed(folder)
    assert len(expected) == 6
    assert all(len(tables) == 7 for tables in expected.values())
    return folder, expected, seconds


@pytest.fixture
def fresh(kills, undisturbed, tmp_path):
    shutil.copy(undisturbed[0] / "rows.parquet", tmp_path)
    return kills.new_warehouse(tmp_path / "work")


@pytest.fixture
def one_day_in(fresh, cli):
    assert cli("run", fresh.path.with_name("monitor.toml"), "--direct", "--date", "2024-01-04").exit_code == 0
    return fresh


@pytest.mark.parametrize("read_only", [True, False])
def test_a_run_completes_while_a_client_holds_the_file(kills, one_day_in, held_open, read_only):
    with held_open(one_day_in.path, read_only) as client:
        kills.finish(kills.start_run(one_day_in, through=5))
        assert sorted(kills.published(one_day_in)) == ["2024-01-04", "2024-01-05"]
        client.run("FROM checks")


def test_killed_runs_leave_the_results_of_an_undisturbed_one(kills, undisturbed, fresh):
    _, expected, seconds = undisturbed
    tally = kills.disturb(fresh, expected, seconds / 2, 3, random.Random(0))
    assert tally["kills"] == tally["decisions killed"] == 3
    assert tally["kills that lost or doubled a decision"] == 0
    assert tally["checks partial or doubled"] == tally["checks lost"] == tally["files left over"] == 0
    assert kills.published(fresh) == expected


def test_three_first_runs_at_once_record_each_check_once(kills, undisturbed, fresh):
    for run in [kills.start_run(fresh) for _ in range(3)]:
        kills.finish(run)
    assert kills.published(fresh) == undisturbed[1]


@pytest.mark.parametrize("room", [100, 1_000_000], ids=["for no entry", "for entries but no copy"])
def test_a_full_disk_gives_exit_1_and_an_intact_warehouse(kills, undisturbed, one_day_in, cli, room):
    before = one_day_in.path.read_bytes()
    run = kills.start_run(
        one_day_in, through=5, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    _, errors = run.communicate()
    assert run.returncode == 1
    assert "disk has room" in errors
    assert "Traceback" not in errors
    assert one_day_in.path.read_bytes() == before

    cli("run", one_day_in.path.with_name("monitor.toml"), "--direct", "--date", "2024-01-05")
    assert kills.published(one_day_in) == {day: undisturbed[1][day] for day in ("2024-01-04", "2024-01-05")}
