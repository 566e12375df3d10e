"""An earlier commit of the product, to run beside this one on the same installed libraries."""

import compileall
import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "715df45"
COMMAND = [sys.executable, "-P", "-c", "from mmd_flows.cli.app import main; main()"]


def environment(commit: str | None = RELEASE) -> dict[str, str]:
    """Variables under which `COMMAND` is that commit's `mmd-monitor`; with None, this checkout's."""
    paths = os.pathsep.join(str(_folder(commit) / own) for own in ("", "flows", "warehouse"))
    return os.environ | {"PYTHONPATH": paths}


def compile_modules(commit: str | None) -> None:
    for package in ("mmd_core", "flows", "warehouse"):
        compileall.compile_dir(_folder(commit) / package, quiet=1)


def _folder(commit: str | None) -> Path:
    folder = ROOT / "benchmarks" / ".peers" / commit if commit else ROOT
    if not folder.exists():
        command = ["git", "archive", "--format=zip", commit]
        with zipfile.ZipFile(io.BytesIO(subprocess.check_output(command, cwd=ROOT))) as files:
            files.extractall(folder)
    return folder
