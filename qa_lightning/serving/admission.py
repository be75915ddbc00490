"""What bounds the service's memory: how many requests it holds, how large, and how slow."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

QUEUE = 64  # requests that are being received, are waiting, or are being answered
LARGEST = 1_000_000  # bytes of a request's body
SECONDS_TO_ARRIVE = 30


class Admission:
    def __init__(self, app: ASGIApp) -> None:
        self.app, self.held = app, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        if self.held >= QUEUE:
            busy = {"detail": f"{QUEUE} requests are waiting already; try again"}
            return await JSONResponse(busy, 503, {"Retry-After": "1"})(scope, receive, send)
        room, deadline = LARGEST, asyncio.get_running_loop().time() + SECONDS_TO_ARRIVE

        async def within_limits() -> Message:
            nonlocal room
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"the body took over {SECONDS_TO_ARRIVE} s") from None
            if (room := room - len(message.get("body", b""))) < 0:
                raise HTTPException(413, f"the body has more than {LARGEST:,} bytes")
            return message

        self.held += 1
        try:
            await self.app(scope, within_limits, send)
        finally:
            self.held -= 1
