"""What every request passes first: who may ask, from which page, and how much they may send."""

import base64
import binascii
import ipaddress
import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 64 * 2**20
MAX_OTHER_BYTES = 2**16  # of a body that holds no files
SAFETY_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'none'",
    "cross-origin-resource-policy": "same-origin",  # other sites cannot even show a crop
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",  # what is removed must not live on in browsers
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, received = Headers(scope=scope), 0
        is_upload = headers.get("content-type", "").startswith("multipart/form-data")
        limit = MAX_UPLOAD_BYTES if is_upload else MAX_OTHER_BYTES
        too_large = HTTPException(413, f"the request is larger than the limit of {limit:,} bytes")

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:  # it was sent in chunks, with no length given
                raise too_large
            return message

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
            await send(message)

        refusal = self._refusal(headers, scope["path"])
        if refusal is None and int(headers.get("content-length", 0)) > limit:
            refusal = too_large
        if refusal is None:
            await self.app(scope, receive_within_limit, send_safely)
        else:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await answer(scope, receive, send_safely)

    def _refusal(self, headers: Headers, path: str) -> HTTPException | None:
        host = headers.get("host", "")
        # Another site can point a name of its own at this computer. It cannot know the token.
        if self.token is None and not is_loopback(re.sub(r":\d+$", "", host)):
            return HTTPException(403, "without a token, this server answers to localhost only")
        own_origins = (None, f"http://{host}", f"https://{host}")
        from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if headers.get("origin") not in own_origins or (from_elsewhere and path != "/"):
            return HTTPException(403, "requests from other web sites are refused")
        if self.token is not None and not secrets.compare_digest(
            _token(headers), self.token.encode()
        ):
            # A browser then asks for a name, which may be any, and for the token as the password.
            challenge = {"www-authenticate": 'Basic realm="aaver", charset="UTF-8"'}
            return HTTPException(
                401, "send 'Authorization: Bearer TOKEN', or the token as a password", challenge
            )
        return None


def _token(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").encode("latin-1").partition(b" ")
    if scheme.lower() != b"basic":
        return value if scheme.lower() == b"bearer" else b""
    try:
        return base64.b64decode(value).partition(b":")[2]
    except binascii.Error:
        return b""
