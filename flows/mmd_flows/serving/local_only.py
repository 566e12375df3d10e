"""Keeping web pages away from a server on the loopback, which any page in the user's browser can address."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

Channel = Callable[..., Awaitable[Any]]
Application = Callable[[Any, Channel, Channel], Awaitable[None]]

_LOOPBACK_NAMES = ("127.0.0.1", "localhost")
_REFUSAL = b"This server answers only programs on its own machine and its own pages.\n"


def comes_from_elsewhere(headers: Mapping[str, str]) -> bool:
    """Browsers set these headers themselves, and a page cannot change them."""
    host = headers.get("host", "").lower()
    # A page whose own name has been pointed at this machine passes for the same origin, but not by that name.
    rebound = host.partition(":")[0] not in _LOOPBACK_NAMES
    # CORS only hides the answer: a form or a plain POST would still be carried out.
    foreign_origin = headers.get("origin", f"http://{host}") != f"http://{host}"
    # Frames, images and scripts name no origin. Following a link to the UI is harmless.
    embedded = (
        headers.get("sec-fetch-site") in ("cross-site", "same-site")
        and headers.get("sec-fetch-dest") != "document"
    )
    return rebound or foreign_origin or embedded


def local_only(application: Application) -> Application:
    """The ASGI application, with 403 for requests and WebSockets that another site's page makes."""

    async def guarded(scope: Any, receive: Channel, send: Channel) -> None:
        headers = {name.decode("latin-1"): text.decode("latin-1") for name, text in scope.get("headers", ())}
        if scope["type"] == "lifespan" or not comes_from_elsewhere(headers):
            await application(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await send({"type": "http.response.start", "status": 403, "headers": []})
            await send({"type": "http.response.body", "body": _REFUSAL})

    return guarded
