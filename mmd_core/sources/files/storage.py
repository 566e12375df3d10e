"""Local disks and S3 behind one interface, with their faults as the product's errors."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import polars as pl
import pyarrow as pa
from pyarrow import fs

from mmd_core.errors import DataError, MonitorError, TransientError

S3 = "s3://"

_PASSING_FAULT = re.compile(
    r"AWS Error (NETWORK_CONNECTION|SLOW_DOWN|THROTTLING|INTERNAL_FAILURE|SERVICE_UNAVAILABLE|REQUEST_TIMEOUT"
    r"|UNKNOWN \(HTTP status (5\d\d|429))|curlCode"
)


def locate(path: str) -> tuple[fs.FileSystem, str]:
    """The file system that holds `path`, and the path within it."""
    if not path.startswith(S3):
        return fs.LocalFileSystem(), path
    inner = path.removeprefix(S3)
    settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    return _bucket(inner.partition("/")[0], settings), inner


@lru_cache(maxsize=8)
def _bucket(name: str, settings: frozenset[tuple[str, str]]) -> fs.FileSystem:
    setting = dict(settings).get
    endpoint = setting("AWS_ENDPOINT_URL_S3") or setting("AWS_ENDPOINT_URL") or None
    region = setting("AWS_REGION") or setting("AWS_DEFAULT_REGION") or None
    if not endpoint and not region:
        region = fs.resolve_s3_region(name)
    return fs.S3FileSystem(endpoint_override=endpoint, region=region, connect_timeout=10, request_timeout=60)


@contextmanager
def reading(path: str, advice: str = "Rewrite the file or remove it.") -> Iterator[None]:
    """Report whatever goes wrong inside as one of the product's errors, naming `path`."""
    try:
        yield
    except MonitorError as error:
        if os.path.basename(path) in str(error):  # noqa: PTH119 (may be a URL)
            raise
        raise type(error)(f"{path}: {error}") from error
    except MemoryError:
        raise
    except (
        OSError,
        ValueError,
        pa.ArrowException,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if _PASSING_FAULT.search(cause):
            raise TransientError(f"Cannot reach {path}: {cause}. Check the network and endpoint.") from error
        if isinstance(error, PermissionError) or "AWS Error" in cause:
            advice = "Check the path and your right to read it."
        raise DataError(f"Cannot read {path}: {cause}. {advice}") from error
