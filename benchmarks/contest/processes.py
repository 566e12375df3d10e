"""Running a contender in a process and environment of its own, under caps on time and memory."""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import venv
from collections.abc import Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from contest.contenders import CONTENDERS
from contest.worker import OUT_OF_MEMORY, READY

BENCHMARKS = Path(__file__).resolve().parents[1]
ENVIRONMENTS = BENCHMARKS / ".peers"
_START_SECONDS = 300
_POLL_SECONDS = 0.2

Run = dict[str, Any]


@dataclass(frozen=True)
class Caps:
    """`seconds` holds for each test, and `megabytes` for the process with its children."""

    seconds: float
    megabytes: float


class Stopped(Exception):
    """The contender passed a cap or failed. The message says which."""


def interpreter(name: str) -> Path:
    """The contender's Python. Each peer gets its own environment, as they need different NumPy releases."""
    requirements = CONTENDERS[name].requirements
    return environment(requirements) if requirements else Path(sys.executable)


def environment(requirements: tuple[str, ...]) -> Path:
    """A Python that has these packages, installed on first use."""
    folder = ENVIRONMENTS / requirements[0].partition("==")[0]
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text().split() != list(requirements):
        print(f"Installing {' '.join(requirements)} into {folder}", file=sys.stderr)
        venv.create(folder, with_pip=True, symlinks=True)
        if subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements]).returncode:
            raise Stopped("could not be installed")
        installed.write_text("\n".join(requirements))
    return python


def runs(name: str, rows: int, seeds: Iterable[int], caps: Caps) -> Generator[Run, None, None]:
    """One result for each seed. Closing the generator ends the process."""
    command = [str(interpreter(name)), "-m", "contest.worker", name, str(rows), *map(str, seeds)]
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            command,
            cwd=BENCHMARKS,
            env=os.environ | CONTENDERS[name].variables,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            process_group=0,
        ) as worker,
    ):
        try:
            yield from _watch(worker, caps)
            if worker.wait() == OUT_OF_MEMORY:
                raise Stopped("out of memory")
            if worker.returncode:
                errors.seek(0)
                print(errors.read(), file=sys.stderr)
                raise Stopped(f"failed with exit code {worker.returncode}")
        finally:
            if worker.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(worker.pid, signal.SIGKILL)


def _watch(worker: subprocess.Popen[str], caps: Caps) -> Generator[Run, None, None]:
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def read() -> None:
        with suppress(ValueError):  # The pipe is closed when the worker is stopped early.
            for line in worker.stdout or ():
                lines.put(line.strip())
        lines.put(None)

    threading.Thread(target=read, daemon=True).start()
    process, peak = psutil.Process(worker.pid), 0.0
    allowed, since = float(_START_SECONDS), time.monotonic()
    while True:
        try:
            line = lines.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            peak = max(peak, _megabytes(process))
            if peak > caps.megabytes:
                raise Stopped(f"over {caps.megabytes:,.0f} MB") from None
            if time.monotonic() - since > allowed:
                raise Stopped(f"over {allowed:g} s") from None
            continue
        if line is None:
            return
        allowed, since = caps.seconds, time.monotonic()
        if line != READY:
            run = json.loads(line)
            yield run | {"peak_mb": max(peak, run["peak_mb"])}


def _megabytes(process: psutil.Process) -> float:
    """Forked children share their parent's pages, so only the pages that are theirs alone are added."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        total = process.memory_info().rss
        total += sum(child.memory_full_info().uss for child in process.children(recursive=True))
    return total / 1e6
