import numpy as np
import polars as pl
import pytest

from mmd_core.batches import scans, selections
from projects import Project, day, rows_on

ROWS = 1500
TRENDS = (
    "SELECT segment, feature, kernel_id, mmd2, n_current FROM estimates WHERE role = 'trend' ORDER BY 1, 2"
)


@pytest.fixture
def stream(monkeypatch):
    """From here on a few thousand rows are too many to hold, and each file is a task."""

    def start():
        monkeypatch.setattr(scans, "SAMPLE_ROWS", (500, 500))
        monkeypatch.setattr(selections, "PIECE_PARTS", 1)

    return start


def test_streamed_sums_equal_those_in_memory_and_approach_the_exact_ones(tmp_path, stream):
    fixed = {"kernel": {"family": "gaussian", "bandwidth": 2.0}, "scaling": "none", "segments": ["shop"]}
    trends = []
    for name in ("exact", "sketch", "streamed"):
        if name == "streamed":
            stream()
        own = Project(tmp_path / name).configure(method="exact" if name == "exact" else "sketch", **fixed)
        own.fill(range(3), ROWS).check(rows_on(7, ROWS, price=pl.col("price") + 1))
        trends.append(own.sql(TRENDS))
    exact, sketched, streamed = trends
    assert streamed.drop("mmd2").equals(exact.drop("mmd2"))
    np.testing.assert_allclose(streamed["mmd2"], sketched["mmd2"], atol=1e-6)
    np.testing.assert_allclose(streamed["mmd2"], exact["mmd2"], rtol=0.15, atol=3e-4)


@pytest.mark.parametrize("selection", ["split", "fused"])
def test_a_streamed_check_splits_names_the_fault_and_replays(project, cli, stream, selection):
    stream()
    faulty = pl.when(pl.col("shop") == "south").then(pl.col("price") + 3).otherwise("price")
    project.fill(rows=ROWS).configure(method="sketch", segments=["shop"], selection=selection)
    check = project.check(rows_on(7, ROWS, price=faulty))
    assert check["message"].startswith("price in shop=south") and "reference windows" in check["alert_basis"]
    assert (check["method"], check["n_current"]) == ("sketch", ROWS)
    test = project.one("FROM permutation_tests WHERE segment IS NULL")
    assert test["set_aside_current"] / ROWS == pytest.approx(0.2 * (selection == "split"), abs=0.04)
    assert test["unused_current"] == test["unused_reference"] == 0
    assert cli("replay", project.config, check["check_id"]).exit_code == 0


def test_streamed_files_may_be_laid_out_any_way(tmp_path, stream):
    stream()
    daily, scattered = (Project(tmp_path / name).configure(method="sketch") for name in "ab")
    daily.fill(range(8), ROWS).run(7)
    rows = pl.concat(rows_on(number, ROWS) for number in range(8)).sample(fraction=1, shuffle=True, seed=0)
    for number, part in enumerate(rows.iter_slices(5000)):
        scattered.write(f"part-{number}", part)
    scattered.run(7)
    for first, second in zip(daily.numbers(), scattered.numbers(), strict=True):
        assert first == pytest.approx(second, abs=1e-7)


@pytest.mark.parametrize("kind", ["distinct rows", "equal rows", "clusters"])
def test_streamed_false_alarms_are_rare(project, stream, kind):
    stream()
    for number in range(21):
        frame = rows_on(number, ROWS)
        if kind == "clusters":
            people = np.arange(ROWS) // 10
            levels = pl.Series(np.random.default_rng(number).normal(0, 3, ROWS // 10)[people])
            frame = frame.with_columns(price=pl.col("price") + levels, user=people + number * ROWS)
        project.write(day(number), frame.select("at", "colour", "shop") if kind == "equal rows" else frame)
    keys = {"cluster_column": "user"} if kind == "clusters" else {}
    project.configure(method="sketch", reference={"from": day(0), "through": day(0)}, **keys).run(1, 20)
    p_values = project.sql("SELECT p_value FROM checks")["p_value"]
    assert p_values.count() == 20 and (p_values <= 0.05).sum() <= 4 and p_values.median() < 0.95
