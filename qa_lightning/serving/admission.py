"""Limits how many requests the service holds, and how long a body may take to arrive."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

QUEUE = 64  # requests that are being received, are waiting, or are being answered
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
        deadline = asyncio.get_running_loop().time() + SECONDS_TO_ARRIVE

        async def receive_in_time() -> Message:
            try:
                async with asyncio.timeout_at(deadline):
                    return await receive()
            except TimeoutError:
                raise HTTPException(408, f"the body took over {SECONDS_TO_ARRIVE} s") from None

        self.held += 1
        try:
            await self.app(scope, receive_in_time, send)
        finally:
            self.held -= 1
