"""Clients of S3, Google Cloud Storage and Azure, set up by each store's usual environment variables."""

import os
import re
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from pyarrow import fs

from mmd_core.errors import ConfigError

_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_", "STORAGE_EMULATOR_HOST")
# Google's client would go on for a quarter of an hour. The run has retries of its own.
_GOOGLE_PATIENCE = timedelta(seconds=15)
_TRUE_REGION = re.compile(r"the bucket is located in '([\w-]+)'")


class AzureAccount(NamedTuple):
    name: str
    key: str | None
    sas_token: str | None
    endpoint: str | None


def in_object_store(url: str) -> tuple[fs.FileSystem, str]:
    scheme, _, rest = url.partition("://")
    authority, slash, key = rest.partition("/")
    settings = frozenset(item for item in os.environ.items() if item[0].startswith(_VARIABLES))
    return _client(scheme, authority, settings), authority.partition("@")[0] + slash + key


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or None


def s3_region(url: str) -> str:
    return str(in_object_store(url)[0].region)


def azure_account(url: str) -> AzureAccount:
    setting = os.environ.get
    pairs = (pair.partition("=") for pair in setting("AZURE_STORAGE_CONNECTION_STRING", "").split(";"))
    stated = {name: value for name, _, value in pairs}.get
    in_url = urlsplit(url).netloc.partition("@")[2].partition(".")[0]
    if not (name := in_url or setting("AZURE_STORAGE_ACCOUNT_NAME") or stated("AccountName")):
        raise ConfigError(
            f"{url} names no storage account. Write abfs://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH, "
            "or set AZURE_STORAGE_ACCOUNT_NAME."
        )
    return AzureAccount(
        name,
        setting("AZURE_STORAGE_ACCOUNT_KEY") or stated("AccountKey"),
        setting("AZURE_STORAGE_SAS_TOKEN") or stated("SharedAccessSignature"),
        setting("AZURE_STORAGE_ENDPOINT") or stated("BlobEndpoint"),
    )


@lru_cache(maxsize=8)
def _client(scheme: str, authority: str, settings: frozenset[tuple[str, str]]) -> fs.FileSystem:
    """`settings` is here so that a change of the environment makes a new client."""
    if scheme == "s3":
        return _s3(authority)
    return _google() if scheme == "gs" else _azure(azure_account(f"{scheme}://{authority}"))


def _s3(bucket: str) -> fs.FileSystem:
    def client(region: str | None) -> fs.FileSystem:
        return fs.S3FileSystem(
            endpoint_override=s3_endpoint(), region=region, connect_timeout=10, request_timeout=60
        )

    first = client(os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1")
    try:
        first.get_file_info(bucket)
    except OSError as error:
        if elsewhere := _TRUE_REGION.search(str(error)):
            return client(elsewhere[1])
        # A role may have the right to read a prefix, but none to ask about its bucket.
        if "ACCESS_DENIED" not in str(error):
            raise
    return first


def _google() -> fs.FileSystem:
    if not (emulator := os.environ.get("STORAGE_EMULATOR_HOST")):
        return fs.GcsFileSystem(retry_time_limit=_GOOGLE_PATIENCE)
    scheme, _, host = emulator.rstrip("/").rpartition("://")
    return fs.GcsFileSystem(
        anonymous=True, scheme=scheme or "http", endpoint_override=host, retry_time_limit=_GOOGLE_PATIENCE
    )


def _azure(account: AzureAccount) -> fs.FileSystem:
    settings = {}
    if account.endpoint:
        url = urlsplit(account.endpoint)
        # Arrow puts the account before a host that begins with a dot, and after any other.
        host = re.sub(rf"^{re.escape(account.name)}(?=\.)", "", url.netloc)
        settings = {"blob_storage_authority": host, "dfs_storage_authority": host.replace(".blob.", ".dfs.")}
        settings |= {"blob_storage_scheme": url.scheme, "dfs_storage_scheme": url.scheme}
    if account.sas_token and not account.key:
        settings["sas_token"] = "?" + account.sas_token.removeprefix("?")
    return fs.AzureFileSystem(account.name, account_key=account.key, **settings)
