"""The checks that every request must pass: pages, static files, uploads and the websocket.

The token is the first part of the path, not a cookie, which browsers would send to every other
local port too.
"""

import secrets
from dataclasses import dataclass
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
MAX_UPLOAD_BYTES = 2**36
TOO_LARGE_MESSAGE = (
    f"An upload may hold {MAX_UPLOAD_BYTES >> 30} GB at most. Use the command line for larger files."
)

# NiceGUI needs inline scripts and eval. The policy keeps the page from contacting any other host.
_CONTENT_SECURITY_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; connect-src 'self' ws://{host}; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


@dataclass(frozen=True)
class Guard:
    """Middleware that rejects a request unless its Host, Origin and token are those of this server."""

    app: ASGIApp
    port: int
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        rejection = self._check_request(scope["path"], headers)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {
                        "Content-Security-Policy": _CONTENT_SECURITY_POLICY.format(host=headers["host"]),
                        "Referrer-Policy": "same-origin",
                        "X-Content-Type-Options": "nosniff",
                    }
                )
            await send(message)

        if rejection is None:
            await self.app(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": WS_1008_POLICY_VIOLATION})
        else:
            await rejection(scope, receive, send)

    def _check_request(self, path: str, headers: Headers) -> PlainTextResponse | None:
        host = headers.get("host", "").lower()
        port = "" if self.port == 80 else f":{self.port}"
        if host not in (LOOPBACK + port, "localhost" + port):
            return PlainTextResponse(f"The workbench answers only as {LOOPBACK}{port}.", HTTPStatus.FORBIDDEN)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("The workbench answers only its own page.", HTTPStatus.FORBIDDEN)
        if not secrets.compare_digest(path[1:].partition("/")[0].encode(), self.token.encode()):
            return PlainTextResponse(
                "Open the whole address that `discerna serve` printed.", HTTPStatus.FORBIDDEN
            )
        if "transfer-encoding" in headers:
            return PlainTextResponse("An upload must state its length.", HTTPStatus.LENGTH_REQUIRED)
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            return PlainTextResponse(TOO_LARGE_MESSAGE, HTTPStatus.CONTENT_TOO_LARGE)
        return None
