import json

import pytest

from mmd_core import ConfigError
from mmd_core.config.file import load_config
from projects import day

DEFAULTS = """
[defaults]
source = "data"
time_column = "at"
reference = { from = 2024-01-01, through = 2024-01-03 }
permutations = 39
"""


def monitors(project, text):
    project.config.write_text(DEFAULTS + text, encoding="utf-8")
    return load_config(project.config).monitors


def test_a_monitor_takes_the_defaults_that_it_does_not_set(project):
    plain, own = monitors(
        project,
        """
        schedule = "0 6 * * *"
        watch = true
        segments = ["shop"]
        cluster_column = "customer"
        alert = { sensitivity = 2, min_effect = 0.1 }
        [[monitor]]
        name = "plain"
        [[monitor]]
        name = "own"
        reference = { trailing = 7 }
        schedule = false
        watch = false
        segments = []
        time_block = 50
        alert = { min_effect = 0.2 }
        """,
    )
    assert (plain.source, plain.schedule, plain.watch) == (str(project.data), "0 6 * * *", True)
    assert (plain.segments, plain.cluster_column, plain.alert.min_effect) == (("shop",), "customer", 0.1)
    assert (own.reference.trailing, own.reference.first) == (7, None)
    assert (own.schedule, own.watch, own.segments) == (None, False, ())
    assert (own.cluster_column, own.time_block) == (None, 50)
    assert (own.alert.sensitivity, own.alert.min_effect) == (2, 0.2)


def test_a_monitor_is_the_same_with_its_keys_in_the_defaults(project):
    (inherited,) = monitors(project, '[[monitor]]\nname = "a"')
    project.config.write_text(DEFAULTS.replace("[defaults]", '[[monitor]]\nname = "a"'))
    assert load_config(project.config).monitors == (inherited,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'windw = "day"\n[[monitor]]\nname = "a"',
            r"\[defaults\], windw: unknown key. Did you mean 'window'",
        ),
        (
            'alert.min_effect = -1\n[[monitor]]\nname = "a"\nalert.sensitivity = 2',
            r"\[defaults\], alert.min_e",
        ),
        ('alpha = 0.1\n[[monitor]]\nname = "a"\nalpha = 2', "monitor 'a', alpha: "),
        ('[default]\n[[monitor]]\nname = "a"', "Did you mean 'defaults'"),
        ("", "monitor: this key is required"),
    ],
)
def test_a_mistake_is_placed_where_it_was_made(project, text, message):
    with pytest.raises(ConfigError, match=message):
        monitors(project, text)


def test_defaults_are_one_table(project):
    project.config.write_text(project.config.read_text() + "[[defaults]]\nseed = 1\n")
    with pytest.raises(ConfigError, match=r"Write \[defaults\]"):
        load_config(project.config)


def test_run_prints_every_check_as_json(project, cli):
    project.fill(range(4), 40)
    monitors(project, '[[monitor]]\nname = "a"\n[[monitor]]\nname = "gone"\nsource = "nowhere"')
    first, again = (cli("run", project.config, "--direct", "--json", "--date", day(3)) for _ in range(2))
    (found,), stored = json.loads(first.stdout)["results"], project.one("FROM checks")
    shared = ("monitor", "check_id", "status", "alert", "mmd2", "p_value", "message")
    assert [found[name] for name in shared] == [stored[name] for name in shared]
    assert (found["window_date"], found["recorded"]) == ("2024-01-04", True)
    assert [own["monitor"] for own in json.loads(first.stdout)["errors"]] == ["gone"]
    assert first.exit_code != 0
    (standing,) = json.loads(again.stdout)["results"]
    assert (standing["check_id"], standing["recorded"]) == (stored["check_id"], False)
