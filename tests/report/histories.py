"""Warehouses for the report's tests. Real runs write them; long histories repeat the checks of a real run."""

from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import polars as pl
from typer.testing import CliRunner

from mmd_core.sources.time.windows import Calendar
from mmd_flows.cli.app import app
from projects import day, noon, rows_on, toml_value
from scored import MODEL, loans

TODAY = (datetime.now(UTC).date() - day(0)).days
LONG_MONITOR = "eu_west_checkout_orders_with_a_name_of_sixty_characters_long"
LONG_FEATURE = "mean_basket_value_over_the_last_thirty_days_in_euros_rounded"
BERLIN = Calendar("hour", "Europe/Berlin")
YEAR = BERLIN.between(*BERLIN.days(day(0), day(365)))
# Two neighbours, two a day apart, and three alone.
ALERTING_HOURS = (700, 2500, 2501, 4400, 4424, 6100, 8000)
N_FLEET = 60


def configure(project, monitors):
    """A config of several monitors, each given by its name and the keys in which it is unusual."""
    usual = {"source": "data", "time_column": "at", "reference": {"from": day(0), "through": day(6)}}
    tables = [
        "\n".join(f"{key} = {toml_value(value)}" for key, value in ({"name": name} | usual | keys).items())
        for name, keys in monitors.items()
    ]
    project.config.write_text("".join(f"[[monitor]]\npermutations = 99\n{table}\n" for table in tables))


def repeat_checks(project, copies):
    """Store checks again. A copy has the `original` check_id, a `monitor` and a `window`."""
    wanted = pl.DataFrame(
        {"original": original, "id": f"{place:016x}", "name": monitor, **vars(window)}
        for place, (original, monitor, window) in enumerate(copies)
    )
    with duckdb.connect(project.folder / "drift.duckdb") as connection:
        connection.register("wanted", wanted.to_arrow())
        connection.execute("""
            INSERT INTO check_history SELECT own.* REPLACE (
                id AS check_id, name AS monitor, label AS window_label, start AS window_start,
                "end" AS window_end, date AS window_date
            ) FROM check_history own JOIN wanted ON check_id = original
        """)
        for table in ("estimates", "permutation_tests", "feature_history", "feature_profiles", "causes"):
            connection.execute(
                f"INSERT INTO {table} SELECT own.* REPLACE (id AS check_id) "
                f"FROM {table} own JOIN wanted ON check_id = original"
            )


def year_of_hours(project):
    """2024 hour by hour in Berlin, whose labels hold a plus."""
    for number in range(2):
        price = pl.col("price") + 9 * (pl.col("at").dt.hour() == 12) * number
        project.write(day(number), rows_on(number, 1200, price=price).rename({"price": LONG_FEATURE}))
    reference = {"from": day(0), "through": day(0)}
    keys = {"window": "hour", "timezone": BERLIN.timezone, "features": [LONG_FEATURE, "colour"]}
    configure(project, {LONG_MONITOR: keys | {"reference": reference}})
    project.run(1)
    [quiet] = project.sql("SELECT check_id FROM checks WHERE NOT alert ORDER BY window_start LIMIT 1")[:, 0]
    [alert] = project.sql("SELECT check_id FROM checks WHERE alert")[:, 0]
    repeat_checks(
        project,
        [
            (alert if hour in ALERTING_HOURS else quiet, LONG_MONITOR, window)
            for hour, window in enumerate(YEAR)
            if window.date != day(1)
        ],
    )


def fleet(project, monkeypatch):
    """A monitor in every state, named after it, among many quiet ones. Its days end yesterday."""
    days = range(TODAY - 10, TODAY)
    frames = {number: rows_on(number, 60).select("at", "price") for number in days}
    for source in ("data", "rose", "torn", "gone"):
        for number, frame in frames.items():
            project.write(f"../{source}/{day(number)}", frame)
    project.write(f"../rose/{day(days[-1])}", frames[days[-1]].with_columns(pl.col("price") + 9))
    # The grace keeps yesterday the last day that is due, should the tests run past midnight.
    usual = {"reference": {"from": day(days[0]), "through": day(days[6])}, "grace": "1h"}
    monitors = {
        "ok": {},
        "alert": {"source": "rose"},
        "check_failed": {"source": "torn"},
        "run_failed": {"source": "gone"},
        "overdue": {},
        "retired": {"source": "rose"},
        "undelivered": {"source": "rose", "alert": {"notify": ["UNSET_URL"]}},
        "ok_after_dropping_a_target": {"source": "rose", "alert": {"notify": ["UNSET_URL"]}},
    }
    monkeypatch.delenv("UNSET_URL", raising=False)

    def run(names, first, last):
        configure(project, {name: usual | monitors[name] for name in names})
        project.run(first, last)

    run(["overdue"], days[-3], days[-3])
    run([name for name in monitors if name != "overdue"], days[-1], days[-1])
    (project.folder / "gone").rename(project.folder / "moved")
    monitors["undelivered"]["source"] = monitors["ok_after_dropping_a_target"]["source"] = "data"
    run(["run_failed", "undelivered", "ok_after_dropping_a_target"], days[-1], days[-1])
    tear(project.folder / "torn" / f"{day(days[-2])}.parquet")
    run(["check_failed"], days[-2], days[-2])

    [ok] = project.sql("SELECT check_id FROM checks WHERE monitor = 'ok'")[:, 0]
    yesterday = Calendar("day", "UTC").at(datetime.combine(day(days[-1]), datetime.min.time(), UTC))
    quiet = [f"quiet_{number:02}" for number in range(N_FLEET - len(monitors))]
    repeat_checks(project, [(ok, name, yesterday) for name in quiet])
    del monitors["retired"], monitors["ok_after_dropping_a_target"]["alert"]
    monitors |= {name: {} for name in [*quiet, "never_run"]}
    configure(project, {name: usual | keys for name, keys in monitors.items()})


def tear(path):
    """Spoil a Parquet file's pages and leave its footer, so that only the window it holds fails."""
    content = path.read_bytes()
    path.write_bytes(content[:4] + bytes(200) + content[204:])


MARKUP_MONITOR = '</title><i>shop</i> & "co" #1+'
MARKUP_NUMBER = "<b>x</b> &amp; %{y}"
MARKUP_CATEGORY = "</script><img src=x onerror=alert(1)>"
MARKUP_VALUE = '<a href="x">y</a>'
MARKUP_SEGMENT = "<u>site</u>"


def eventful_fortnight(project):
    """Every kind of window, under names that look like markup. Days 14 and 15 are never checked."""

    def write(number, rows=150, **columns):
        names = {"price": MARKUP_NUMBER, "colour": MARKUP_CATEGORY, "shop": MARKUP_SEGMENT}
        return project.write(day(number), rows_on(number, rows, **columns).drop("items").rename(names))

    for number in (*range(8), 11, 12, 13, 16, 17):
        write(number)
    write(9, 3)
    tear(write(10))
    configure(project, {MARKUP_MONITOR: {"segments": [MARKUP_SEGMENT]}})
    project.run(7, 13)
    write(12, price=pl.col("price") + 9, colour=pl.lit(MARKUP_VALUE))
    project.run(12)
    tear(project.data / f"{day(12)}.parquet")
    project.run(12)
    project.run(16, 17, now=datetime.combine(day(17), datetime.min.time(), UTC) + timedelta(hours=23))


AWKWARD = ["", "a ", "山田　太郎", "10\u00a0kg", "C:\\x", "القاهرة"]
FAULTS = ("none", "small_segment", "awkward", "columns", "sentinel", "pair", "slice", "mix", "few_rows")
FAULTY_DAYS = {fault: day(number) for number, fault in enumerate(FAULTS, 7)}


def _orders(number, fault):
    rows = 150 if fault == "few_rows" else 1000
    random, frame = np.random.default_rng(number), rows_on(number, rows)
    by_air = random.random(rows) < (0.8 if fault == "mix" else 0.25)
    frame = frame.with_columns(
        shop=np.where(random.random(rows) < 0.05, "kiosk", frame["shop"]),
        carrier=np.where(by_air, "air", "road"),
        days=random.normal(5 - 3 * by_air),
        tax=frame["price"] / 5 + random.normal(0, 0.05, rows),
    )
    row, price, items = pl.int_range(pl.len()), pl.col("price"), pl.col("items")
    red_by_air = (pl.col("colour") == "red") & (pl.col("carrier") == "air")
    changes = {
        "small_segment": {"items": items + 4 * (pl.col("shop") == "kiosk")},
        "awkward": {"colour": pl.Series(AWKWARD).gather(np.arange(rows) % len(AWKWARD))},
        "columns": {"items": pl.lit("many")},
        "sentinel": {"items": pl.when(row % 25 == 0).then(-1).otherwise(items)},
        "pair": {"price": price.shuffle(seed=0)},
        "slice": {"items": pl.when(~red_by_air).then(items)},
    }
    return frame.with_columns(**changes.get(fault, {})).drop(["days"] * (fault == "columns"))


def faults(project):
    """Each day has another of FAULTS."""
    for number, fault in enumerate(("none",) * 7 + FAULTS):
        project.write(day(number), _orders(number, fault))
    configure(project, {"orders": {"segments": ["shop"]}})
    project.run(7, 6 + len(FAULTS))


def scored_loans(project):
    """Day 8's labels are shuffled and day 9 has half of its own. Day 10 has none, and low incomes."""
    repaid = pl.col("repaid")
    labels = {
        8: repaid.shuffle(seed=0),
        9: pl.when(pl.col("loan_id") % 2 == 0).then(repaid),
        10: pl.when(False).then(repaid),
    }
    for number in range(11):
        frame = loans(number, 500, income=-1.7 * (number == 10))
        project.write(day(number), frame.with_columns(repaid=labels.get(number, repaid)))
    configure(project, {"loans": {"model": MODEL | {"delay": "30d"}, "features": ["income", "age"]}})
    project.run(7, 10, now=noon(11))


def decide(project, *arguments):
    result = CliRunner().invoke(
        app, [arguments[0], str(project.config), *map(str, arguments[1:]), "--by", "Ann"]
    )
    assert result.exit_code == 0, result.output


def answered(project):
    """Prices rise for good on day 8. Each monitor is named after what people did about it."""
    project.fill(range(8), 100).fill(range(8, 11), 100, price=pl.col("price") + 9)
    project.write(day(11), rows_on(11, 100, price=pl.col("price") + 9, colour=pl.lit("blue")))
    price = {"features": ["price"]}
    configure(
        project, {"acknowledged": price, "overtaken": {"features": ["price", "colour"]}, "muted": price}
    )
    project.run(8, 9)
    for incident in project.sql("FROM incidents WHERE monitor <> 'muted'")["incident_id"]:
        decide(project, "acknowledge", incident, "--reason", "asked <b>payments</b>")
    days = ["--monitor", "muted", "--feature", "price", "--since"]
    decide(project, "mute", *days, day(10), "--until", day(20), "--reason", "sale")
    decide(project, "unmute", *days, day(15), "--until", day(20))
    project.run(10, 11)
