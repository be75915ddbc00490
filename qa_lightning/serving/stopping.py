"""How Ctrl-C and SIGTERM end the server, however busy it is."""

import asyncio
import os
import signal
import socket
import threading
from types import FrameType

import uvicorn

SECONDS_TO_FINISH = 1  # for the requests under way, after which they are refused
SECONDS_TO_EXIT = 3


class PromptServer(uvicorn.Server):
    """Uvicorn's own time limit would cancel requests with a traceback for each."""

    def __init__(self, config: uvicorn.Config, stopping: threading.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            super().run(sockets)
        finally:  # Python now waits for its threads, where another Ctrl-C would be a traceback
            signal.signal(signal.SIGINT, signal.SIG_DFL)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.should_exit:
            return
        super().handle_exit(sig, frame)
        # Nothing can interrupt a large model's batch, nor make a client read its response.
        last_resort = threading.Timer(SECONDS_TO_EXIT, os._exit, [128 + sig])
        last_resort.daemon = True
        last_resort.start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(SECONDS_TO_FINISH, self._stopping.set)
        await super().shutdown(sockets)
