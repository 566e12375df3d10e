import math

import duckdb
import numpy as np
import polars as pl
import pytest

from mmd_core import Gaussian, mmd2_unbiased
from projects import Project, day, noon, rows_on

UNIT_GAUSSIAN = {"kernel": {"family": "gaussian", "bandwidth": 1.0}, "scaling": "none", "min_rows": 2}


def test_the_worked_example_is_stored_with_its_sign(project):
    project.write("all", pl.DataFrame({"at": [day(0), day(0), day(1), day(1)], "x": [-1.0, 1.0, -1.0, 1.0]}))
    project.configure(reference={"from": day(0), "through": day(0)}, **UNIT_GAUSSIAN).run(1)
    check = project.one("SELECT * FROM checks")
    assert check["mmd2"] == pytest.approx(math.exp(-2) - 1, abs=1e-12)
    assert (check["n_reference"], check["n_current"], check["status"]) == (2, 2, "no_drift_detected")
    stored = project.sql("SELECT round(mmd2, 6), estimator, n_reference, n_current FROM estimates")
    assert stored.rows() == [(-0.864665, "unbiased", 2, 2)] * 3


def test_a_fixed_kernel_stores_u_of_all_rows(project):
    project.fill(range(8)).configure(features=["price", "items"], **UNIT_GAUSSIAN).run(7)
    reference = pl.concat(rows_on(number) for number in range(7))
    for feature, columns in ((None, ["price", "items"]), ("price", ["price"])):
        stored = project.one(
            "SELECT * FROM estimates WHERE role = 'trend' AND feature IS NOT DISTINCT FROM ?", feature
        )
        expected = mmd2_unbiased(reference[columns], rows_on(7)[columns], kernel=Gaussian(1.0))
        assert stored["mmd2"] == pytest.approx(expected, abs=1e-12)
        assert (stored["n_reference"], stored["n_current"]) == (1050, 150)


@pytest.mark.parametrize(
    ("weighting", "weight"),
    [("size", "n_reference * n_current / (n_reference + n_current)"), ("rows", "n_current"), ("equal", "1")],
)
def test_aggregates_follow_from_their_parts(project, weighting, weight):
    for number in range(12):
        project.fill([number], rows=80 + 10 * number)
    project.configure(segments=["shop"], weighting=weighting).run(7, 11)
    found = project.sql(f"""
        SELECT a.scope, a.mmd2, a.n_negative, sum(p.weight * e.mmd2) / sum(p.weight) AS recomputed,
            count(*) FILTER (e.mmd2 < 0) AS negatives, max(abs(p.weight - {weight})) AS weight_error
        FROM aggregates a JOIN aggregate_parts p USING (aggregate_id) JOIN estimates e USING (estimate_id)
        GROUP BY a.aggregate_id, a.scope, a.mmd2, a.n_negative""")
    assert set(found["scope"]) == {"segments", "week", "month"}
    np.testing.assert_allclose(found["mmd2"], found["recomputed"], rtol=0, atol=1e-15)
    assert found["n_negative"].equals(found["negatives"])
    assert found["negatives"].sum() > 0 and found["mmd2"].min() < 0
    assert found["weight_error"].max() < 1e-9


def test_every_row_is_accounted_for(project):
    project.fill(range(8)).configure(segments=["shop"]).run(7)
    tests = project.sql("SELECT * FROM permutation_tests ORDER BY segment NULLS FIRST")
    for side, rows in (("reference", 1050), ("current", 150)):
        counted = tests[f"set_aside_{side}"] + tests[f"used_{side}"] + tests[f"unused_{side}"]
        assert counted.to_list() == tests[f"rows_{side}"].to_list()
        assert counted[0] == counted[1:].sum() == rows
    assert tests["set_aside_reference"][0] == 210
    estimate = project.one("SELECT * FROM estimates WHERE role = 'test' AND segment IS NULL")
    assert (estimate["n_reference"], estimate["n_current"]) == (840, tests["used_current"][0])
    chosen = project.one("SELECT kernel_id FROM kernel_candidates WHERE selected AND segment IS NULL")
    assert chosen["kernel_id"] == estimate["kernel_id"]


def test_layout_order_source_and_workers_change_no_number(tmp_path):
    rows = pl.concat(rows_on(number) for number in range(9))
    shuffled = rows.sample(fraction=1, shuffle=True, seed=1).select(reversed(rows.columns))
    daily, scattered, table, query = (Project(tmp_path / name) for name in "abcd")
    daily.fill(range(9)).configure(segments=["shop"])
    for number, part in enumerate(shuffled.iter_slices(400)):
        scattered.write(f"part-{number}", part)
    scattered.configure({"runner": {"workers": 1}}, segments=["shop"])
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute("CREATE TABLE orders AS SELECT * FROM shuffled")
    table.configure(source={"duckdb": "../shop.duckdb", "table": "orders"}, segments=["shop"])
    query.configure(source={"duckdb": "../shop.duckdb", "query": "FROM orders"}, segments=["shop"])
    for own in (daily, scattered, table, query):
        own.run(7, 8)
    assert daily.numbers() == scattered.numbers() == table.numbers() == query.numbers()


def test_a_backfill_equals_nightly_runs(tmp_path):
    backfill, nightly = (Project(tmp_path / name).fill(range(10)) for name in "ab")
    backfill.run(7, 9)
    for number in (7, 8, 9):
        nightly.run(number, now=noon(number + 1))
    assert backfill.numbers() == nightly.numbers()


def test_a_rerun_adds_nothing_unless_forced(project):
    project.fill(range(8)).run(7)
    project.write(day(7), rows_on(7).reverse())
    assert [result.recorded for result in project.run(7).results] == [False]
    project.run(7, force=True)
    history = project.sql("SELECT cause, mmd2 FROM check_history ORDER BY revision")
    assert history["cause"].to_list() == ["first_check", "forced"]
    assert history["mmd2"].n_unique() == 1


@pytest.mark.parametrize(
    "keys",
    [
        {"segments": ["shop"]},
        {"selection": "fused"},
        {"method": "sketch"},
        {"time_block": "610s"},
        {"reference": {"trailing": 5}},
        UNIT_GAUSSIAN,
    ],
    ids=str,
)
def test_replay_reproduces_a_check_under_its_own_settings(project, cli, keys):
    project.fill(range(9)).configure(**keys).run(7, 8)
    check_id = project.one("SELECT check_id FROM checks WHERE window_date = ?", day(8))["check_id"]
    project.configure(seed=5, features=["price"])
    result = cli("replay", project.config, check_id)
    assert (result.exit_code, "matches" in result.stdout) == (0, True), result.output


@pytest.mark.parametrize(("changed", "side"), [(7, "window"), (3, "reference")])
def test_replay_says_when_the_source_has_changed(project, cli, changed, side):
    check = project.fill().check(rows_on(7))
    project.write(day(changed), rows_on(changed)[1:])
    result = cli("replay", project.config, check["check_id"][:8])
    assert result.exit_code == 1
    assert f"The source has changed since: the {side}" in result.stdout


def test_replay_compares_the_numbers_after_an_earlier_window_has_changed(project, cli):
    check = project.fill(range(8)).check(rows_on(8), 8)
    assert "Earlier windows" not in cli("replay", project.config, check["check_id"]).stdout
    project.write(day(7), rows_on(7, seed=1))
    result = cli("replay", project.config, check["check_id"])
    assert result.exit_code == 0 and "Earlier windows have changed since" in result.stdout


def test_replay_notices_an_edited_warehouse_and_an_unknown_id(project, cli):
    check = project.fill().check(rows_on(7))
    with duckdb.connect(project.folder / "drift.duckdb") as connection:
        connection.execute("UPDATE estimates SET mmd2 = mmd2 + 0.001 WHERE feature = 'price'")
    result = cli("replay", project.config, check["check_id"])
    assert result.exit_code == 1
    assert "estimates price trend mmd2" in result.stdout and "source" not in result.stdout
    assert cli("replay", project.config, "nothing").exit_code == 2
