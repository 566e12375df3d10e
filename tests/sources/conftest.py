import pytest
from pyiceberg.catalog import load_catalog

import postgres_server


@pytest.fixture(scope="session")
def postgres_url():
    if not postgres_server.programs():
        pytest.skip("Postgres is not installed")
    with postgres_server.running() as url:
        yield url


@pytest.fixture
def postgres(postgres_url, monkeypatch):
    """The server's URL, which ORDERS_URL holds."""
    monkeypatch.setenv("ORDERS_URL", postgres_url)
    return postgres_url


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    """A local Iceberg catalog called `lake`, with the namespace `shop`."""
    uri = f"sqlite:///{tmp_path}/catalog.db"
    monkeypatch.setenv("PYICEBERG_CATALOG__LAKE__URI", uri)
    with load_catalog("lake", uri=uri, warehouse=f"file://{tmp_path}/lake") as catalog:
        catalog.create_namespace("shop")
        yield catalog
