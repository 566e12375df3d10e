import pickle
import socket
import sys

import polars as pl
import pytest
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.table import DataScan, FileScanTask

from batches.source_samples import day, hours, listing_of, parts_of, read, stamps, write
from mmd_core.config.options import IcebergSource
from mmd_core.errors import ConfigError, DataError, TransientError

ORDERS = IcebergSource(iceberg="shop.orders", catalog="lake")


@pytest.fixture
def table(catalog):
    rows = hours("2024-01-01", 4).with_columns(shop=pl.lit("north"), size=pl.struct(width=pl.lit(1.5)))
    table = catalog.create_table("shop.orders", rows.to_arrow().schema)
    with table.update_spec() as spec:
        spec.add_identity("shop")
    assert [part.rows for part in parts_of(ORDERS)] == [0]
    table.append(rows.to_arrow())
    return table


def test_each_snapshot_is_read_under_its_own_schema(table, tmp_path):
    first = listing_of(ORDERS)
    assert first.version == str(table.current_snapshot().snapshot_id)
    with table.update_schema() as schema:
        schema.rename_column("x", "count").rename_column("size.width", "x").delete_column("ts")
    renamed = listing_of(ORDERS, None)
    rows = read(pickle.loads(pickle.dumps(renamed.parts)), ["count", "size.x", "shop", "ts"])
    assert rows.row(3, named=True) == {"count": 3, "size.x": 1.5, "shop": "north"}
    table.delete("count > 1")
    folder = table.location().removeprefix("file://")
    for source in (ORDERS, folder, f"{folder}/data", IcebergSource(iceberg=table.metadata_location[7:])):
        assert read(parts_of(source, None), ["count"])["count"].to_list() == [0, 1]
    assert stamps(parts_of(ORDERS, version=first.version)) == stamps(first.parts)
    assert stamps(parts_of(ORDERS, None, version=renamed.version)) == stamps(renamed.parts)
    with pytest.raises(DataError, match="no longer has the snapshot 5"):
        parts_of(ORDERS, version="5")


def test_files_that_were_added_without_field_ids(table, tmp_path):
    path = write(tmp_path / "a.parquet", hours("2024-01-02", 2).with_columns(shop=pl.lit("south")))
    before = parts_of(ORDERS)
    table.add_files([str(path)])
    assert stamps(before) < stamps(parts_of(ORDERS))
    with table.update_schema() as schema:
        schema.rename_column("x", "count")
    assert read(parts_of(ORDERS), ["count"], [day("2024-01-02")])["count"].to_list() == [0, 1]


def test_rows_in_a_position_delete_file_are_left_out(table, tmp_path, monkeypatch):
    # pyiceberg writes no delete files, so one is put into its plan.
    (task,) = table.scan().plan_files()
    rows = pl.DataFrame({"file_path": [task.file.file_path, "another"], "pos": [2, 0]})
    deletes = DataFile.from_args(
        content=DataFileContent.POSITION_DELETES,
        file_path=str(write(tmp_path / "deletes.parquet", rows)),
        file_format=FileFormat.PARQUET,
    )
    monkeypatch.setattr(DataScan, "plan_files", lambda _: [FileScanTask(task.file, {deletes})])
    assert read(parts_of(ORDERS))["x"].to_list() == [0, 1, 3]


def test_faults_are_named_and_show_no_secret(catalog, monkeypatch, tmp_path):
    with pytest.raises(ConfigError, match=r"no table 'shop\.orders'"):
        parts_of(ORDERS)
    with pytest.raises(ConfigError, match="PYICEBERG_CATALOG__POND__URI"):
        parts_of(IcebergSource(iceberg="shop.orders", catalog="pond"))
    with pytest.raises(DataError, match="is no Iceberg table"):
        parts_of(IcebergSource(iceberg=str(tmp_path)))
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv(
            "PYICEBERG_CATALOG__LAKE__URI", f"http://me:hunter2@127.0.0.1:{not_listening.getsockname()[1]}"
        )
        with pytest.raises(TransientError, match="Cannot reach the catalog") as raised:
            parts_of(ORDERS)
        assert "hunter2" not in str(raised.value)
    monkeypatch.setitem(sys.modules, "mmd_core.sources.lakes.iceberg", None)
    with pytest.raises(ConfigError, match=r"mmd-monitor\[iceberg\]"):
        parts_of(ORDERS)
