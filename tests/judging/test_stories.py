"""Ordinary life stays quiet, faults alert as faults, and "recovered" means that the data is as it was."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from mmd_core.checks.decisions import Decision
from projects import day, noon, rows_on
from stories import NUMBER, TWO_WEEKS, alerts, in_share, verdicts

PRICE = {"features": ["price"]}


def days(count, rows=300, **columns):
    return [rows_on(number, rows, **columns) for number in range(count)]


def test_one_basket_of_like_rows_is_one_event_and_the_same_rows_scattered_are_a_fault():
    odd = rows_on(28, 50, seed=1, price=pl.lit(0.5), colour=pl.lit("mauve"), items=pl.lit(1))
    basket, scattered = (
        verdicts([*days(29, 600), it], 28)[0]
        for it in (odd.with_columns(at=noon(28).replace(tzinfo=None)), odd)
    )
    assert not basket.alert and scattered.severity == "fault"


def test_thin_hours_may_be_empty_and_a_weekend_has_its_own_mix_and_volume():
    def shop(number):
        weekend = number % 7 > 4
        rows = rows_on(number, 250 if weekend else 800).with_columns(
            in_share(0.6 * weekend, "colour", pl.lit("red"))
        )
        return rows.filter(pl.col("at").dt.hour().is_between(8, 19) | ((NUMBER % 25 == 0) & (number < 30)))

    assert not alerts(verdicts([*map(shop, range(42))], 28, 41))


def test_the_commonest_and_the_rarest_label_trade_places():
    def labelled(number, labels):
        chosen = np.random.default_rng(number).choice(labels, 200, p=[0.4, 0.3, 0.2, 0.095, 0.005])
        return rows_on(number, 200, colour=pl.Series(chosen))

    (found,) = verdicts([labelled(n, list("abcde" if n < 28 else "ebcda")) for n in range(29)], 28)
    assert found.causes[0].feature == "colour"


@pytest.mark.parametrize("reference", [TWO_WEEKS, {"trailing": 14}], ids=["fixed", "trailing"])
@pytest.mark.parametrize("value", [None, pl.lit("blue")], ids=["nulls", "unseen"])
def test_a_creeping_fault_alerts_before_one_row_in_twenty(reference, value):
    def creeping(number):
        chance = pl.Series(np.random.default_rng([9, number]).random(300))
        colour = pl.when(chance < (number - 13) * 0.0025).then(value).otherwise("colour")
        return rows_on(number, 300, colour=colour)

    found = verdicts([*map(creeping, range(34))], 14, 33, reference=reference, features=["colour", "price"])
    assert found[-1].severity == "fault" and found[-1].causes[0].feature == "colour"
    assert len(alerts(found)) > 3


def test_a_mean_that_creeps_under_a_trailing_reference_is_slow_drift_with_its_first_day():
    frames = [rows_on(n, 300, price=pl.col("price") + max(0, n - 14) / 30) for n in range(75)]
    found = verdicts(frames, 70, 74, reference={"trailing": 14}, **PRICE)[-1]
    assert (found.alert_reasons, found.severity) == (["slow_drift"], "drift")
    assert day(14) < found.causes[0].began < day(70) and f"since {found.causes[0].began}" in found.message


@pytest.mark.parametrize(
    "fault", [pl.col("price") * 100, in_share(0.3, "price", None)], ids=["unit", "nulls"]
)
def test_a_lasting_fault_is_open_under_a_trailing_reference_until_it_is_fixed(fault):
    frames = [rows_on(n, 100).with_columns(fault if 20 <= n < 40 else pl.col("price")) for n in range(43)]
    found = verdicts(frames, 19, 42, reference={"trailing": 14}, features=["price", "colour"])
    assert alerts(found) == list(range(1, 21))
    assert {(it.severity, it.causes[0].feature) for it in found if it.alert} == {("fault", "price")}
    assert not any("rows_repeated" in it.alert_reasons for it in found)


def test_after_an_accept_a_broken_pair_alerts_and_the_estimate_covers_every_feature():
    def orders(number, price="price"):
        rows = rows_on(number, 300)
        return rows.with_columns(
            price=2 * pl.col("items") + pl.col("price") / 8 + 5 * (number >= 14)
        ).with_columns(price)

    accept, earlier = [Decision("accept", "price", day(14))], [*map(orders, range(42))]
    clean, shuffled, scaled = (
        verdicts([*earlier, orders(42, it)], 42, decisions=accept, reference=TWO_WEEKS)[0]
        for it in (pl.col("price"), pl.col("price").shuffle(0), pl.col("price") * 100)
    )
    assert not clean.alert, clean.message
    assert (shuffled.alert_reasons, scaled.severity) == (["pair_broken"], "fault")
    estimates = [it.segments[0].tested.analysis.trend.mmd2 for it in (clean, scaled)]
    assert estimates[0] != pytest.approx(estimates[1], rel=0.01)


@pytest.mark.parametrize(
    ("counts", "keys", "expected"),
    [
        ([1000] * 28 + [600], {}, [0]),
        ([round(200 * 1.01**n) for n in range(120)], {}, []),
        ([500] * 24 + [50] * 4 + [500] * 4 + [40], {"reference": {"trailing": 14}}, [0]),
        ([500] * 24 + [50] * 4 + [0] * 4 + [40], {"reference": {"trailing": 14}}, [0]),
        ([500 * (n % 7 == 0 and n != 28) for n in range(36)], {}, [0]),
        ([15, 17, 19, *np.random.default_rng(3).poisson(26, 67)], {}, []),
    ],
    ids=["lost", "growing", "thin days before", "empty days before", "Mondays", "thin"],
)
def test_row_counts_are_judged_as_counts(counts, keys, expected):
    first = 32 if keys else max(28, len(counts) - 42)
    frames = [rows_on(number, int(rows)) for number, rows in enumerate(counts)]
    found = verdicts(frames, first, len(counts) - 1, **keys, **PRICE)
    assert alerts(found) == expected
    for number in expected:
        assert found[number].severity == "fault" and found[number].usual_rows == pytest.approx(
            counts[0], rel=0.2
        )


@pytest.mark.parametrize("reason", ["unusual_values", "column_vanished"])
@pytest.mark.parametrize("keys", [{}, PRICE], ids=["guessed", "listed"])
def test_a_column_that_was_left_out_is_still_missed(tmp_path, reason, keys):
    frames = [it.with_columns(user_id=NUMBER + 1000 * n) for n, it in enumerate(days(15, 100))]
    frames[-1] = (
        frames[-1].drop("user_id") if reason == "column_vanished" else frames[-1].with_columns(user_id=None)
    )
    for number, rows in enumerate(frames):
        rows.write_parquet(tmp_path / f"{number}.parquet")
    (found,) = verdicts((), 14, source=str(tmp_path), reference=TWO_WEEKS, **keys)
    assert [(it.reason, it.feature) for it in found.causes] == [(reason, "user_id")]


def test_a_vanished_segment_column_is_the_only_cause(project):
    check = project.fill().configure(segments=["shop"]).check(rows_on(7).drop("shop"))
    assert project.sql("SELECT reason, feature FROM causes").rows() == [("column_vanished", "shop")]
    assert check["severity"] == "fault"


@pytest.mark.parametrize("time", [noon(0).replace(year=1970), noon(0).replace(year=2124), None])
def test_rows_that_lost_their_time_alert_and_name_their_file(project, time):
    moment = pl.lit(time and time.replace(tzinfo=None), pl.Datetime)
    check = project.fill().check(rows_on(7).with_columns(in_share(1 / 3, "at", moment)))
    assert check["severity"] == "fault" and f"in 50 of 150 rows (33%) of {day(7)}.parquet" in check["message"]


def test_thin_weeks_that_fill_with_unseen_values_alert_and_clean_ones_do_not():
    def posts(week):
        random = np.random.default_rng(week)
        rows = rows_on(7 * week, int(random.integers(20, 61)))
        kinds = random.choice(["link", "photo", "video"], len(rows), p=random.dirichlet([12, 6, 3]))
        strays = [f"{week}-{number}" for number in range(len(rows))]
        return rows.with_columns(
            colour=np.where(random.random(len(rows)) < 0.3 * (week % 5 == 0 < week - 11), strays, kinds)
        )

    found = verdicts(
        [*map(posts, range(42))], 84, 293, window="week", reference={"from": day(0), "through": day(83)}
    )
    assert alerts(found) == [3, 8, 13, 18, 23, 28]


def test_a_wrong_currency_on_alternate_days_does_not_become_usual():
    shares = dict(zip(range(28, 42, 2), (0.05, 0.07, 0.09, 0.07, 0.1, 0.14, 0.27), strict=True))
    frames = [
        it.with_columns(price=(pl.col("price") / 3).exp()).with_columns(
            in_share(shares.get(n, 0), "price", pl.col("price") * 7.5)
        )
        for n, it in enumerate(days(42))
    ]
    found = alerts(verdicts(frames, 28, 41, **PRICE))
    assert {10, 12} <= {*found} <= {number - 28 for number in shares}


@pytest.mark.parametrize("seen_before", [False, True])
def test_a_season_is_drift_and_no_news_if_an_earlier_year_shows_it(seen_before):
    def seasonal(number):
        is_winter = 340 <= number % 364 <= 363 and (seen_before or number > 364)
        return rows_on(number, 200, price=pl.col("price") - 2.5 * is_winter)

    numbers = [*range(305, 364), *range(670, 712)]
    found = verdicts(
        [*map(seasonal, numbers)], 702, 711, reference={"from": day(670), "through": day(697)}, **PRICE
    )
    assert [it.severity for it in found] == [None] * 2 + [None if seen_before else "drift"] * 8


def test_the_hour_that_a_clock_repeats_is_no_alert():
    start = noon(300).replace(tzinfo=None, hour=0)
    times = pl.datetime_range(
        start, start + timedelta(days=8), "1m", closed="left", eager=True, time_zone="America/Chicago"
    )
    rows = rows_on(0, len(times)).with_columns(at=times.dt.replace_time_zone(None))
    keys = {
        "window": "hour",
        "timezone": "America/Chicago",
        "reference": {"from": day(300), "through": day(306)},
    }
    found = verdicts([rows], 307, **keys, **PRICE)
    assert len(found) == 25 and not alerts(found)


def test_office_hours_stored_in_utc_name_the_clock_change():
    def office(number):
        opens = 8 if day(number) < day(90) else 7
        return rows_on(number, 900).filter(pl.col("at").dt.hour().is_between(opens, opens + 7))

    found = verdicts(
        [*map(office, range(60, 95))], 89, 94, reference={"from": day(60), "through": day(87)}, **PRICE
    )
    assert alerts(found) == [1, 2, 3, 4, 5]
    assert "clock change" in found[1].message and "`timezone`" in found[1].message


def test_a_small_shop_that_loses_its_rows_is_named():
    def shops(number):
        sizes = {"big": 1000, "middle": 16 if number == 14 else 100, "small": 30}
        names = pl.Series([name for name, size in sizes.items() for _ in range(size)]).shuffle(number)
        return rows_on(number, len(names), shop=names)

    (found,) = verdicts([*map(shops, range(15))], 14, reference=TWO_WEEKS, segments=["shop"])
    assert found.message.startswith("Rows in shop=middle collapsed to 16; a usual window has 100.")


def test_a_new_value_that_has_built_up_may_be_missing_from_a_thin_window():
    frames = days(14, 100) + [
        rows_on(n, 100).with_columns(in_share(0.03, "price", 7.77)) for n in range(14, 34)
    ]
    found = verdicts([*frames, rows_on(34, 20)], 34, reference=TWO_WEEKS, **PRICE)
    assert all(cause.symptom != "spike" for cause in found[0].causes)


def test_a_thin_weekend_does_not_end_a_slow_fault():
    def creeping(number):
        share = max(0, number - 13) * 0.0025
        return rows_on(number, 12 if number % 7 > 4 else 200).with_columns(in_share(share, "price", None))

    found = verdicts([*map(creeping, range(43))], 14, 42, reference=TWO_WEEKS, **PRICE)
    weekdays = [verdict.alert for number, verdict in enumerate(found) if number % 7 < 5]
    assert weekdays == sorted(weekdays) and sum(weekdays) > 9
    # Twelve rows may well hold no null. A day that was too thin to test ends no incident.
    assert {it.status for it in found[alerts(found)[0] :] if not it.alert} <= {"insufficient_data"}
