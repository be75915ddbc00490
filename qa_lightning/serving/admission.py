"""Limits how many requests the service holds, and for how long it holds each."""

import asyncio
import threading
from collections.abc import Awaitable
from typing import NoReturn, TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

QUEUE = 64  # requests that are being received, are waiting, or are being answered
SECONDS_TO_ARRIVE = 30
T = TypeVar("T")


class Admission:
    def __init__(self, app: ASGIApp, stopping: threading.Event) -> None:
        """Once `stopping` is set, whatever waits for a request's client gets a 503."""
        self.app, self.stopping, self.held = app, stopping, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        if self.held >= QUEUE:
            busy = {"detail": f"{QUEUE} requests are waiting already; try again"}
            return await JSONResponse(busy, 503, {"Retry-After": "1"})(scope, receive, send)
        deadline: float | None = asyncio.get_running_loop().time() + SECONDS_TO_ARRIVE

        async def receive_in_time() -> Message:
            nonlocal deadline
            try:
                async with asyncio.timeout_at(deadline):
                    message = await _first_of(receive(), self._stopped())
            except TimeoutError:
                raise HTTPException(408, f"the body took over {SECONDS_TO_ARRIVE} s") from None
            if not message.get("more_body"):
                deadline = None  # the answer may take as long as it needs
            return message

        self.held += 1
        try:
            await self.app(scope, receive_in_time, send)
        finally:
            self.held -= 1

    async def _stopped(self) -> NoReturn:
        while not self.stopping.is_set():
            await asyncio.sleep(0.1)
        raise HTTPException(503, "the server is stopping")


async def while_wanted(request: Request, work: Awaitable[T]) -> T:
    """Cancels `work` if the client leaves or the server stops. The body must have been read."""

    async def gone() -> NoReturn:
        await request.receive()  # after the body, the only message is that of a disconnection
        raise HTTPException(499, "the client has gone")

    return await _first_of(work, gone())


async def _first_of(*rivals: Awaitable[T]) -> T:
    """The outcome of the one that ends first. The others are cancelled."""
    tasks = [asyncio.ensure_future(rival) for rival in rivals]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            task.cancel()
