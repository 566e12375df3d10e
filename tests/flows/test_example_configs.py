import shutil
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

from mmd_core.config.file import load_config
from projects import day, rows_on

EXAMPLES = sorted((Path(__file__).parents[2] / "configs").glob("*.toml"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_checks_data_of_its_kind(project, cli, example):
    orders = pl.concat(rows_on(number) for number in range(8))
    random = np.random.default_rng(0)
    tables = {
        "requests": orders,
        "sensor": orders,
        "visits": orders.with_columns(patient_id=random.integers(200, size=orders.height)),
        "searches": orders.select("at", language="colour", embedding=random.random((orders.height, 32))),
    }
    for name, table in tables.items():
        project.write(f"../{name}/rows", table)
    for number in range(8):
        project.write(f"../lake/orders/date={day(number)}/part-0", rows_on(number))
    project.write("../training", orders[:500].drop("at"))
    with duckdb.connect(project.folder / "shop.duckdb") as connection:
        connection.execute("CREATE TABLE orders AS FROM orders")
    shutil.copy(example, project.config)
    result = cli("run", project.config, "--direct", "--date", day(7))
    assert result.exit_code == 0, result.output
    assert project.sql("FROM checks WHERE p_value NOTNULL").height == len(load_config(example).monitors)
