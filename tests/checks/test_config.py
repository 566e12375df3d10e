import pytest

from mmd_core.config.file import load_config
from mmd_core.config.settings import settings_ids
from projects import day


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"permutatons": 9}, "monitor 'orders', permutatons: unknown key. Did you mean 'permutations'?"),
        ({"alert": {"min_efect": 1}}, "alert.min_efect: unknown key. Did you mean 'min_effect'?"),
        (
            {"features": ["prize"]},
            "monitor 'orders', features: there is no column 'prize'. Did you mean 'price'",
        ),
        ({"segments": ["Shop"]}, "segments: there is no column 'Shop'. Did you mean 'shop'?"),
        ({"time_column": "At"}, "Did you mean 'at'?"),
        ({"timezone": "Europe/Berln"}, "Did you mean 'Europe/Berlin'?"),
        ({"window": "daily"}, "'hour', 'day', 'week' or 'month', not 'daily'"),
        ({"reference": {"from": day(5), "through": day(1)}}, "swap them"),
        ({"reference": {"from": "01/02/2024", "through": day(9)}}, "Write it year first"),
        ({"min_rows": 1}, "min_rows"),
        ({"permutations": 9}, "raise `permutations`"),
        ({"permutations": 19, "segments": ["shop"]}, "raise `permutations`"),
        ({"schedule": "nightly"}, "not a cron line"),
        ({"grace": "soon"}, "not a duration"),
        ({"cluster_column": "shop", "time_block": "auto"}, "set only one of"),
        ({"permutations": 10**7}, "raise `permutations` under [limits]"),
        ({"segments": ["price"]}, "raise `segments` under [limits]"),
        ({"top": {"limits": {"features": 3}}}, "raise `features` under [limits]"),
        ({"top": {"limits": {"windows": 3}}}, "raise `windows` under [limits]"),
        ({"top": {"limits": {"exact_rows": 99}}, "method": "exact"}, "raise `exact_rows` under [limits]"),
    ],
    ids=lambda value: str(value)[:30],
)
@pytest.mark.parametrize(
    "command", [["validate"], ["run", "--direct", "--date", day(7)]], ids=["validate", "run"]
)
def test_a_mistake_exits_2_with_one_message_and_no_check(project, cli, command, keys, words):
    result = cli(*command, project.fill(range(8)).configure(**keys).config)
    assert result.exit_code == 2, result.output
    assert result.stderr.count("Error:") == 1 and words in result.stderr
    assert not (project.folder / "drift.duckdb").exists() or project.sql("FROM check_history").is_empty()


def test_a_missing_source_leaves_only_the_record_of_the_failure(project, cli):
    project.fill(range(8)).run(7)
    before = project.sql("FROM check_history")
    result = cli("run", project.configure(source="gone").config, "--direct")
    assert result.exit_code != 0 and "gone" in result.stderr
    assert project.sql("FROM check_history").equals(before)
    assert "gone" in project.one("FROM runs WHERE status = 'failed'")["error"]


def test_a_url_given_for_notify_is_not_repeated(project, cli):
    result = cli("validate", project.configure(alert={"notify": ["json://user:hunter2@localhost"]}).config)
    assert result.exit_code == 2 and "environment variables" in result.stderr
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: text.replace("[[monitor]]", "[monitor]"),
        lambda text: text.replace('"week"', '"Week"').replace("Europe/Berlin", "europe/berlin"),
        lambda text: text.replace("2024-01-01", '"2024/1/1"'),
        lambda text: text.replace('["shop"]', '"shop"'),
    ],
)
def test_a_config_as_people_save_it_means_the_same(project, resave):
    project.configure(window="week", timezone="Europe/Berlin", segments=["shop"])
    (clean,) = load_config(project.config).monitors
    project.config.write_bytes(resave(project.config.read_text()).encode())
    assert settings_ids(load_config(project.config).monitors[0]) == settings_ids(clean)


def test_validate_describes_the_data_and_records_nothing(project, cli):
    result = cli("validate", project.fill(range(8)).config)
    assert result.exit_code == 0
    assert "1,050 rows in 7 windows, with 4 features" in result.stdout
    assert not (project.folder / "drift.duckdb").exists()
