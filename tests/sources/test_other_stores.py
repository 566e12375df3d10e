"""Google Cloud Storage and Azure, against a stand-in for their documented REST protocols."""

import base64
import os
import subprocess
import sys

import pytest

import store_stand_in
from batches.source_samples import hours, listing_of, read, write
from mmd_core.errors import ConfigError, DataError


@pytest.fixture
def lake(tmp_path, monkeypatch):
    write(tmp_path / "events/on=2024-01-01/a.parquet", hours("2024-01-01"))
    hours("2024-01-02").write_csv(tmp_path / "events/b.csv")
    (tmp_path / "events/c.orc").write_text("words")
    for name in list(os.environ):
        if name.startswith(("AZURE_", "GOOGLE_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    with subprocess.Popen(
        [sys.executable, store_stand_in.__file__, tmp_path], stdout=subprocess.PIPE
    ) as server:
        address = f"http://127.0.0.1:{int(server.stdout.readline())}"
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", address)
        monkeypatch.setenv("AZURE_STORAGE_ENDPOINT", f"{address}/account")
        monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", base64.b64encode(b"dummy").decode())
        yield tmp_path
        server.terminate()


@pytest.mark.parametrize("root", ["gs://lake", "abfs://lake@account.dfs.core.windows.net"])
def test_a_store_gives_what_the_same_local_files_give(lake, root):
    found = listing_of(f"{root}/events")
    assert read(found.parts).equals(read(listing_of(lake / "events").parts))
    assert [own.path for own in found.skipped] == [f"{root}/events/c.orc"]
    with pytest.raises(DataError, match="does not exist"):
        listing_of(f"{root}/nothing")


def test_a_container_needs_its_account(lake):
    with pytest.raises(ConfigError, match="AZURE_STORAGE_ACCOUNT_NAME"):
        listing_of("abfs://lake/events")
