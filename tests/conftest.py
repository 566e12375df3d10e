import os
import runpy
import tempfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

# Before Prefect is imported: the tests must never reach a server that the developer has configured.
_prefect_home = tempfile.TemporaryDirectory(prefix="mmd-prefect-", ignore_cleanup_errors=True)
for _name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[_name]
os.environ["PREFECT_HOME"] = _prefect_home.name
# The tests already fill every core, and idle threads spin.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = "1"
# Memory that glibc gives back is soon asked for again, at a page fault for each page.
os.environ["MALLOC_MMAP_THRESHOLD_"], os.environ["MALLOC_TRIM_THRESHOLD_"] = str(2**25), str(2**28)
os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
_startup = Path(__file__).with_name("startup")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(_startup)]))
runpy.run_path(str(_startup / "sitecustomize.py"))

from mmd_flows.cli.app import app  # noqa: E402
from projects import Project  # noqa: E402
from shortcuts import take_shortcuts  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def _shortcuts(request):
    with pytest.MonkeyPatch.context() as patch:
        take_shortcuts(patch, request.path)
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def cli():
    def invoke(*arguments):
        return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)

    return invoke


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A worker takes a whole file, or all that share a server. Short tests go last, to even out the ends."""
    for item in items:
        shared = item.path.parent if item.path.parent.name == "with_server" else item.path
        item.add_marker(pytest.mark.xdist_group(shared.stem))
    items.sort(key=lambda item: item.path.parent.name in ("stats", "batches"))


def pytest_addoption(parser):
    parser.addoption(
        "--nightly", action="store_true", help="Play the three-month story with a run every night."
    )
