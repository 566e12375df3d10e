"""Finding the Prefect server that serves a config, and calling it over plain HTTP."""

import hashlib
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from mmd_core.config.monitors import Config
from mmd_core.errors import TransientError
from mmd_warehouse.store import Warehouse

_PAUSES_WHEN_BUSY = (0.5, 1, 2, 4, 8)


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

    def connect(self) -> httpx.Client:
        if self.is_own:
            # A proxy from the environment cannot reach this machine's loopback.
            return httpx.Client(base_url=self.url, timeout=60, trust_env=False, transport=PatientTransport())
        from prefect.client.orchestration import SyncPrefectClient
        from prefect.settings import get_current_settings

        # Prefect's own client retries too, and knows the key, custom headers, certificates and CSRF tokens.
        api = get_current_settings().api
        return SyncPrefectClient(
            self.url,
            api_key=api.key.get_secret_value() if api.key else None,
            auth_string=api.auth_string.get_secret_value() if api.auth_string else None,
        )._client

    def call(self, client: httpx.Client, method: str, route: str, body: Any = None) -> Any:
        try:
            response = client.request(method, route, json=body)
            response.raise_for_status()
            return response.json() if response.content else None
        except httpx.HTTPStatusError as error:
            problem = f"answered HTTP {error.response.status_code} to {method} {route}"
        except httpx.HTTPError as error:
            problem = f"cannot be reached ({type(error).__name__})"
        except ValueError:
            problem = "does not answer as Prefect's API does"
        advice = (
            "Start `mmd-monitor serve` again."
            if self.is_own
            else "Check that it is up, that PREFECT_API_URL is its API's address, and the credentials."
        )
        raise TransientError(f"The Prefect server at {self.address} {problem}. {advice}")


def configured_api() -> PrefectApi | None:
    """The server or Cloud workspace in Prefect's settings: the environment, `prefect.toml` or the profile."""
    from prefect.settings import get_current_settings

    url = get_current_settings().api.url
    return PrefectApi(url, is_own=False) if url else None


def find_api(path: Path, config: Config) -> PrefectApi:
    try:
        return PrefectApi(address_file(serve_folder(path, config)).read_text(), is_own=True)
    except FileNotFoundError:
        if api := configured_api():
            return api
    except OSError as error:
        raise TransientError(f"Cannot read {error.filename}: {error.strerror}. Check its rights.") from None
    raise TransientError(
        f"Nothing is serving {path}, and no Prefect server is configured. Start `mmd-monitor serve`, "
        "set PREFECT_API_URL, or check the day now with `mmd-monitor run --date`."
    )
