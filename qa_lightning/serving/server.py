"""Runs the service on uvicorn."""

import ipaddress
import socket
from collections.abc import Callable
from contextlib import nullcontext
from importlib.util import find_spec

from qa_lightning.documents.collection import Documents
from qa_lightning.errors import QAError, missing_extra
from qa_lightning.inference.engine import Engine
from qa_lightning.serving.following import Followed


class Server:
    """It takes its port at once, so that a busy one is named before a model is loaded."""

    def __init__(self, host: str, port: int) -> None:
        if not all(map(find_spec, ("fastapi", "fastapi_offline", "uvicorn"))):
            raise missing_extra("qa serve", "serve")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except (OSError, TypeError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
            raise QAError(f"--host {host} --port {port}: {cause}") from error
        address, port = self._socket.getsockname()[:2]
        name = f"[{address}]" if family == socket.AF_INET6 else address
        self.url = f"http://{name}:{port}"
        # Against DNS rebinding, by which a web page could read the documents.
        self._names = [name, host, "localhost"] if ipaddress.ip_address(address).is_loopback else []

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def run(
        self,
        engine: Engine,
        documents: Documents | None,
        passages: int | None,
        when_ready: Callable[[], None],
    ) -> None:
        import uvicorn

        from qa_lightning.serving.app import build_app
        from qa_lightning.serving.stopping import PromptServer

        # A first question imports and compiles things, with no pause in which to answer another.
        engine.ask("Who asks?", "Nobody asks.", passages=1)
        followed = None if documents is None else Followed(documents)
        app = build_app(engine, followed, passages, self._names)
        server = PromptServer(uvicorn.Config(app, log_level="warning"), app.state.stopping)
        when_ready()
        with followed.in_the_background() if followed else nullcontext():
            server.run([self._socket])
