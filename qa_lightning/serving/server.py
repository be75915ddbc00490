"""Runs the service on uvicorn."""

import ipaddress
import socket
from importlib.util import find_spec

from qa_lightning.documents.collection import Documents
from qa_lightning.errors import QAError, missing_extra
from qa_lightning.inference.engine import Engine


class Server:
    """It takes its port at once, so that a busy one is named before a model is loaded."""

    def __init__(self, host: str, port: int) -> None:
        if not (find_spec("fastapi") and find_spec("uvicorn")):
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

    def run(self, engine: Engine, documents: Documents | None, passages: int | None) -> None:
        import uvicorn

        from qa_lightning.serving.app import build_app

        app = build_app(engine, documents, passages, self._names)
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)
        uvicorn.Server(config).run([self._socket])
