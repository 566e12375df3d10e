"""Three months of a team's life, against a real webhook."""

import shlex
from contextlib import contextmanager

import polars as pl
import pytest

from projects import Project, day, noon, rows_on
from webhooks import listening

FIRST, LAST = 14, 105
HOLIDAY, LATE_DAY = 45, 60
SETTINGS = {
    "reference": {"from": day(0), "through": day(FIRST - 1)},
    "holidays": [str(day(HOLIDAY))],
    "exclude": ["shop"],
    "permutations": 99,
    "lookback": 2,
    "alert": {"notify": ["HOOK"], "report_url": "https://wiki.example/drift.html"},
}
MESSAGES = [
    ("started", 20, {"price"}),  # Prices are in cents from now on.
    ("new_cause", 24, {"colour"}),  # A second fault on top; the prices are accepted after day 26.
    ("recovered", 29, set()),
    ("started", 43, {"items"}),  # It lasts over a holiday, which neither alerts nor recovers.
    ("recovered", 47, set()),
    ("started", LATE_DAY, set()),
    ("recovered", LATE_DAY, set()),
    ("started", 70, {"price"}),  # A fault in the accepted feature, muted after day 71 through day 74.
    ("started", 75, {"price"}),
    ("recovered", 77, set()),
    ("started", 90, {"items"}),  # Ended by an edit of the config, which is no recovery.
]
INCIDENTS = [
    (day(20), day(28), "recovered"),
    (day(43), day(46), "recovered"),
    (day(LATE_DAY), day(LATE_DAY), "recovered"),
    (day(70), day(71), "muted"),
    (day(75), day(76), "recovered"),
    (day(90), day(92), "settings_changed"),
]


def rows_of(number):
    cents = (100 if number >= 20 else 1) * (3 if 70 <= number <= 76 else 1)
    return rows_on(
        number,
        25 if number == HOLIDAY else 100,
        price=pl.col("price") * cents,
        colour=pl.lit("blue") if 24 <= number <= 28 else pl.col("colour"),
        items=pl.col("items") + 5 * (43 <= number <= 46 or number >= 90),
    )


@contextmanager
def story(folder, cli, nights, repeated=()):
    """Gives the project and its messages after a run with no date on the morning after each of `nights`."""
    project = Project(folder).configure(**SETTINGS).fill(range(FIRST), 100)

    def paste(command):
        assert cli(*shlex.split(command)[1:]).exit_code == 0

    with listening() as webhook, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOOK", webhook.url)
        for number in range(FIRST, max(nights) + 1):
            now = noon(number + 1)
            if number != LATE_DAY:
                project.write(day(number), rows_of(number))
            if number in nights:
                assert not project.run(now=now).exit_code
            if number in repeated:
                project.run(number - 3, number, now=now, force=number % 2 == 0)
            if number == 26:
                paste(webhook.messages[0]["commands"]["accept"])
            elif number == LATE_DAY:
                project.write(day(number), rows_of(number))
                project.run(now=now)
            elif number == 71:
                paste(webhook.messages[-1]["commands"]["mute"].replace(str(day(76)), str(day(74))))
            elif number == 80:
                # The colours are mended after the fact, and those days are checked again.
                for mended in range(24, 29):
                    project.fill([mended], 100, price=pl.col("price") * 100)
                project.run(19, 29, now=now)
            elif number == 92:
                project.configure(**SETTINGS | {"exclude": ["shop", "items"]})
        yield project, webhook.messages


def told(messages):
    return [
        (own["kind"], own["date"], {cause["feature"] for cause in own["causes"]} - {None}) for own in messages
    ]


def incidents(project):
    return project.sql("SELECT first_date, last_date, outcome, incident_id FROM incidents ORDER BY 1").rows()


@pytest.fixture(scope="module")
def played(request, tmp_path_factory, cli):
    """Runs come weekly and on the days of decisions, and catch up. --nightly makes all 92 of them."""
    nights = {*range(FIRST, LAST + 1, 1 if request.config.getoption("nightly") else 7), 26, LATE_DAY, 71, 92}
    with story(tmp_path_factory.mktemp("story"), cli, nights) as outcome:
        yield outcome


def test_the_team_gets_exactly_these_messages(played):
    project, messages = played
    assert told(messages) == [(kind, str(day(number)), features) for kind, number, features in MESSAGES]
    assert [row[:3] for row in incidents(project)] == INCIDENTS
    assert list(dict.fromkeys(own["incident_id"] for own in messages)) == [
        row[3] for row in incidents(project)
    ]
    second = messages[1]
    assert "colour" in second["finding"] and "price" not in second["finding"]
    assert (
        second["report_url"] == f"https://wiki.example/drift.html#monitor=orders&check={second['check_id']}"
    )
    for part in (second["incident_id"], second["report_url"], *second["commands"].values()):
        assert part in second["message"]


def test_what_was_muted_is_stored_and_what_was_accepted_still_replays(played, cli):
    project, messages = played
    muted = "SELECT DISTINCT window_date, alert, feature FROM checks JOIN causes USING (check_id) WHERE muted"
    assert {(day(number), False, "price") for number in (72, 73, 74)} <= set(project.sql(muted).rows())
    assert cli("replay", project.config, messages[0]["check_id"]).exit_code == 0
    assert project.sql("SELECT kind, feature, since FROM decisions ORDER BY decided_at").rows() == [
        ("accept", "price", day(20)),
        ("mute", "price", day(70)),
    ]


def test_repeated_and_overlapping_runs_give_the_same_incidents_and_messages(played, tmp_path, cli, request):
    """Up to the second recovery, or with --nightly to the end."""
    nights, repeated = [FIRST, 20, 26, 33, 40, 45, 48], {20, 26, 45}
    if request.config.getoption("nightly"):
        nights, repeated = [*range(FIRST, LAST, 3), LATE_DAY, 71, 92, LAST], range(20, LAST, 6)
    with story(tmp_path, cli, nights, repeated) as (project, messages):
        last = day(max(nights))
        assert incidents(project) == [row for row in incidents(played[0]) if row[0] <= last]
        assert told(messages) == [own for own in told(played[1]) if own[1] <= str(last)]
