"""What every request passes before it is read: its address, its token and its size."""

import secrets
import time
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jaxrec.serving.addresses import is_loopback
from jaxrec.serving.messages import MOST_BYTES

_OPEN_PATHS = "/", "/health", "/openapi.json", "/page/page.js", "/page/page.css"
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src data:; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
]


def refusal(status: int, field: str, detail: str) -> JSONResponse:
    content = {"field": field, "detail": detail[:1000]}
    # Half an emoji, which JSON can carry, cannot be written back.
    content = {name: text.encode(errors="replace").decode() for name, text in content.items()}
    return JSONResponse(content, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


class Guard:
    """ASGI middleware. It gives `record` each request's path, status and seconds."""

    def __init__(
        self, app: ASGIApp, token: str | None, record: Callable[[str, int, float], None]
    ) -> None:
        self._app, self._token, self._record = app, token, record

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, body = time.perf_counter(), bytearray()

        async def recorded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
                self._record(scope["path"], message["status"], time.perf_counter() - started)
            await send(message)

        if refused := self._refusal(scope["path"], Headers(scope=scope)):
            return await refused(scope, receive, recorded)
        message: Message = {"more_body": True}
        while message.get("more_body"):
            body += (message := await receive()).get("body", b"")
            if len(body) > MOST_BYTES:
                too_large = refusal(413, "body", f"A body may have at most {MOST_BYTES} bytes.")
                return await too_large(scope, receive, recorded)
        waiting = [message | {"body": bytes(body)}]  # type: ignore[operator]

        async def replayed() -> Message:
            return waiting.pop() if waiting else await receive()

        return await self._app(scope, replayed, recorded)

    def _refusal(self, path: str, headers: Headers) -> JSONResponse | None:
        if self._token is None:
            # A web page could otherwise reach this machine's loopback under a name of its own.
            if not is_loopback(_host_name(headers.get("host", "localhost"))):
                return refusal(403, "Host", "Without a token, ask at localhost or 127.0.0.1.")
        elif path not in _OPEN_PATHS:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = secrets.compare_digest(given.encode("latin-1"), self._token.encode())
            if not (is_right and scheme.lower() == "bearer"):
                return refusal(401, "Authorization", "Send the header Authorization: Bearer TOKEN.")
        return None


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
