from datetime import date

import pytest


def rows(warehouse, sql):
    with warehouse.snapshot() as connection:
        return connection.execute(sql).fetchall()


def estimate(check, mmd2, weight, segment=None, **changes):
    row = {
        "check_id": check["check_id"],
        "segment_column": segment and segment.partition("=")[0],
        "segment": segment,
        "role": "trend",
        "estimator": "unbiased",
        "method": "exact",
        "kernel_id": "k",
        "mmd2": mmd2,
        "n_reference": 10,
        "n_current": 10,
        "weighting": "size",
        "weight": weight,
    } | changes
    return row | {"estimate_id": repr(row)}


def test_a_failure_never_replaces_a_result_and_the_past_can_be_asked(warehouse, check_row):
    history = [check_row(1), check_row(1, 2), check_row(1, 3, status="failed")]
    history += [check_row(2, revision, status="failed") for revision in (1, 2)]
    warehouse.commit({"check_history": history})
    assert rows(warehouse, "SELECT check_id FROM checks ORDER BY 1") == [("m-1-2",), ("m-2-2",)]
    assert rows(warehouse, "SELECT check_id FROM checks_as_of('2024-01-02 12:00Z')") == [("m-1-1",)]


def test_aggregates_are_signed_weighted_means_of_current_estimates_with_one_kernel(warehouse, check_row):
    checks = [check_row(1), check_row(1, 2), check_row(7), check_row(8), check_row(9)]
    superseded, monday, sunday, next_monday, other_kernel = checks
    estimates = [
        estimate(superseded, 100.0, 1.0),
        estimate(monday, -0.5, 3.0),
        estimate(monday, 100.0, 3.0, role="test"),
        estimate(monday, -1.0, 1.0, "shop=a"),
        estimate(monday, 0.5, 3.0, "shop=b"),
        estimate(sunday, 0.5, 1.0),
        estimate(next_monday, 1.0, 4.0),
        estimate(other_kernel, 7.0, 1.0, kernel_id="other"),
    ]
    warehouse.commit({"check_history": checks, "estimates": estimates})
    assert rows(
        warehouse,
        "SELECT scope, period_start, mmd2, n_parts, n_negative FROM aggregates "
        "WHERE segment IS NULL AND kernel_id = 'k' ORDER BY ALL",
    ) == [
        ("month", date(2024, 1, 1), 0.375, 3, 1),
        ("segments", date(2024, 1, 1), 0.125, 2, 1),
        ("week", date(2024, 1, 1), -0.25, 2, 1),
        ("week", date(2024, 1, 8), 1.0, 1, 0),
    ]
    assert rows(warehouse, "SELECT count(*) - count(DISTINCT aggregate_id) FROM aggregates") == [(0,)]


@pytest.mark.parametrize(
    ("alerts", "expected"),
    [("...", []), (".!!.!", [(2, 2, False, 4), (5, 1, True, None)]), ("!..", [(1, 1, False, 2)])],
)
def test_incidents_are_unbroken_stretches_of_alerts(warehouse, check_row, alerts, expected):
    history = [check_row(day, alert=mark == "!") for day, mark in enumerate(alerts, start=1)]
    warehouse.commit({"check_history": [*history, check_row(3, monitor="quiet")]})
    sql = "SELECT day(first_date), n_windows, ongoing, day(recovered_at) FROM incidents ORDER BY 1"
    assert rows(warehouse, sql) == expected
