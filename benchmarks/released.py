"""An earlier commit of the product, to run beside this one on the same installed libraries."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "7a8bc7d"
COMMAND = [sys.executable, "-P", "-c", "from mmd_flows.cli.app import main; main()"]


def environment(commit: str | None = RELEASE) -> dict[str, str]:
    """Variables under which `COMMAND` is that commit's `mmd-monitor`; with None, this checkout's."""
    folder = ROOT / "benchmarks" / ".peers" / commit if commit else ROOT
    if not folder.exists():
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    paths = os.pathsep.join(str(folder / own) for own in ("", "flows", "warehouse"))
    return os.environ | {"PYTHONPATH": paths}
