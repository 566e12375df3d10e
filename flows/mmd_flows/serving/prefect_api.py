"""Finding the Prefect server that serves a config, and calling it over plain HTTP."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from mmd_core.config.monitors import Config
from mmd_core.errors import MonitorError, TransientError
from mmd_warehouse.store import Warehouse

_PAUSES_WHEN_BUSY = (0.5, 1, 2, 4, 8)
_REFUSED = (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)

# Takes a method, a route and perhaps a body, and gives the answer's JSON.
Call = Callable[..., Any]


class PatientTransport(httpx.HTTPTransport):
    """Asks again on 503, which a Prefect server answers while its SQLite database is locked."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        for pause in _PAUSES_WHEN_BUSY:
            response = super().handle_request(request)
            if response.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                return response
            response.close()
            time.sleep(pause)
        return super().handle_request(request)


def config_key(path: Path) -> str:
    """Tells configs apart that share a warehouse or a Prefect server."""
    return hashlib.sha256(os.fsencode(path.absolute().parent.resolve() / path.name)).hexdigest()[:8]


def serve_folder(path: Path, config: Config) -> Path:
    return Warehouse(config.warehouse).state_folder / "serve" / config_key(path)


def address_file(folder: Path) -> Path:
    """Holds the API address of the server that `serve` started, for as long as it is serving."""
    return folder / "api-url"


@dataclass(frozen=True)
class PrefectApi:
    url: str = field(repr=False)
    is_own: bool

    @property
    def address(self) -> str:
        return str(httpx.URL(self.url).copy_with(userinfo=b""))

    @contextmanager
    def connect(self) -> Iterator[Call]:
        client: Any
        if self.is_own:
            # A proxy from the environment cannot reach this machine's loopback.
            client = httpx.Client(
                base_url=self.url, timeout=60, trust_env=False, transport=PatientTransport()
            )
        else:
            from prefect import get_client

            # Prefect's own client retries too, and knows the key, headers, certificates and CSRF tokens.
            client = get_client(sync_client=True)
        with client:
            yield partial(self._call, client)

    def require_access(self) -> None:
        with self.connect() as call:
            call("POST", "/deployments/count", {})

    def answers(self) -> bool:
        try:
            self.require_access()
        except MonitorError:
            return False
        return True

    def _call(self, client: Any, method: str, route: str, body: Any = None) -> Any:
        try:
            response = client.request(method, route, json=body)
            response.raise_for_status()
            return response.json() if response.content else None
        except httpx.HTTPStatusError as error:
            if (status := error.response.status_code) in _REFUSED:
                raise MonitorError(
                    f"The Prefect server at {self.address} refused the credentials (HTTP {status}). Set "
                    "PREFECT_API_AUTH_STRING to its user:password, or PREFECT_API_KEY for Prefect Cloud."
                ) from None
            problem = f"answered HTTP {status} to {method} {route}"
        except httpx.HTTPError as error:
            problem = f"cannot be reached ({type(error).__name__})"
        except ValueError:
            problem = "does not answer as Prefect's API does"
        advice = (
            "Start `mmd-monitor serve` again."
            if self.is_own
            else "Check that it is up, and that PREFECT_API_URL is its API's address."
        )
        raise TransientError(f"The Prefect server at {self.address} {problem}. {advice}")


def configured_api() -> PrefectApi | None:
    """The server or Cloud workspace in Prefect's settings: the environment, `prefect.toml` or the profile."""
    from prefect.settings import get_current_settings

    url = get_current_settings().api.url
    return PrefectApi(url, is_own=False) if url else None


def served_api(path: Path, config: Config) -> PrefectApi | None:
    """The server that `serve` has started for this config."""
    try:
        return PrefectApi(address_file(serve_folder(path, config)).read_text(), is_own=True)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise TransientError(f"Cannot read {error.filename}: {error.strerror}. Check its rights.") from None


def find_api(path: Path, config: Config) -> PrefectApi:
    if api := served_api(path, config) or configured_api():
        return api
    raise TransientError(
        f"Nothing is serving {path}, and no Prefect server is configured. Start `mmd-monitor serve`, "
        "set PREFECT_API_URL, or check the day now with `mmd-monitor run --date`."
    )
