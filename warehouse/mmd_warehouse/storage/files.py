"""File operations that survive a crash: locks, durable renames and scratch folders."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def hold(lock_file: Path, wait: bool = True) -> Iterator[None]:
    """The operating system frees the lock when its holder dies."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock_file).acquire(blocking=wait, poll_interval=0.01):
        yield


def flush(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_durably(source: Path, target: Path) -> None:
    flush(source)
    source.replace(target)
    flush(target.parent)


def inherit_permissions(path: Path, model: Path) -> None:
    """Copy the mode, and the group and owner as far as this user may."""
    with suppress(FileNotFoundError):
        status = model.stat()
        if hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(path, -1, status.st_gid)
                os.chown(path, status.st_uid, -1)
        shutil.copymode(model, path)


@contextmanager
def scratch_folder(state_folder: Path) -> Iterator[Path]:
    """A private folder beside the warehouse, where `clear_scratch` finds it if this process is killed."""
    for slot in count():
        with ExitStack() as stack:
            folder = state_folder / f"scratch-{slot}"
            lock_file = state_folder / "locks" / folder.name
            if lock_file.exists() and not os.access(lock_file, os.W_OK):
                # Another user's.
                continue
            try:
                stack.enter_context(hold(lock_file, wait=False))
            except Timeout:
                continue
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(mode=0o700)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            yield folder
            return


@contextmanager
def reader_folder(state_folder: Path) -> Iterator[Path]:
    """A scratch folder for someone who may have no right to write beside the warehouse."""
    with ExitStack() as stack:
        folder = None
        # A state folder that a reader created might be closed to the user who runs the checks.
        if state_folder.is_dir():
            with suppress(OSError):
                folder = stack.enter_context(scratch_folder(state_folder))
        yield folder or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mmd-monitor-")))


def clear_scratch(state_folder: Path) -> None:
    for folder in state_folder.glob("scratch-*"):
        with suppress(OSError), hold(state_folder / "locks" / folder.name, wait=False):
            shutil.rmtree(folder)
