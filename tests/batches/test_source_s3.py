import pickle
import socket

import pytest

from batches.source_samples import CSV, day, hours, parts_of, read, write
from mmd_core.errors import DataError, TransientError
from mmd_core.sources.reading import read_table
from mock_s3 import bucket


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    """A local folder, and the same files in the bucket `lake` under `events/`."""
    folder = tmp_path_factory.mktemp("lake")
    for name in ("on=2024-01-01/a.parquet", "on=2024-01-02/a b.parquet"):
        write(folder / name, hours(name[3:13]))
    write(folder / "_temporary/0/a.parquet", hours("2024-01-02"))
    hours("2024-01-03").write_csv(folder / "late.csv")
    (folder / "_SUCCESS").touch()
    with bucket("lake") as client:
        for path in filter(lambda path: path.is_file(), folder.rglob("*")):
            client.put_object(Bucket="lake", Key=f"events/{path.relative_to(folder)}", Body=path.read_bytes())
        client.put_object(Bucket="lake", Key="broken/a.parquet", Body=b"PAR1 and no more")
        client.put_object(Bucket="lake", Key="broken/b.csv", Body=b"ts,x\n\xff,1\n")
        yield folder


@pytest.mark.parametrize("path", ["", "on=*/*.parquet", "on=2024-01-02/a b.parquet", "late.csv"])
def test_s3_gives_what_the_same_local_files_give(lake, path):
    parts = pickle.loads(pickle.dumps(parts_of(f"s3://lake/events/{path}")))
    spans = [day("2024-01-02"), day("2024-01-03")]
    rows = read(parts, spans=spans)
    assert rows.height
    assert rows.equals(read(parts_of(lake / path), spans=spans))


def test_a_table_on_s3_has_its_keys(lake):
    assert read_table("s3://lake/events/on=*", CSV).equals(read_table(lake / "on=*", CSV))


def test_broken_objects_are_named_by_their_url(lake):
    parts = parts_of("s3://lake/broken")
    assert [part.name for part in parts] == ["s3://lake/broken/a.parquet", "s3://lake/broken/b.csv"]
    assert all(part.name in part.error and "/tmp" not in part.error for part in parts)


@pytest.mark.parametrize("source", ["s3://lake/event", "s3://pond", "s3://pond/events/*.parquet"])
def test_a_missing_prefix_or_bucket_is_a_data_error(lake, source):
    with pytest.raises(DataError, match="does not exist"):
        parts_of(source)


def test_a_network_fault_is_transient_and_shows_no_secret(lake, monkeypatch):
    parts = parts_of("s3://lake/events")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        for attempt in (lambda: parts_of("s3://lake/events"), lambda: read(parts[1:])):
            with pytest.raises(TransientError, match="s3://lake/events") as raised:
                attempt()
            assert "dummy-secret" not in str(raised.value)
