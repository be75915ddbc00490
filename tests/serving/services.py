"""Servers on a port of loopback, each in a process of its own."""

import json
import signal
import socket
from contextlib import contextmanager

import requests

from tests.support import CONTEXT, start

ASKED = "How many apples did the fox hide?"
TRICKY = f"😀👩‍🔬 <img src=x onerror=alert(1)> &amp; {'w' * 90}. {CONTEXT}"
PATIENCE = 60  # seconds, after which a test that hangs fails
WITHOUT_TORCH = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts out ignoring it
sys.modules["torch"] = None  # so that importing it fails
"""
QA = f"""{WITHOUT_TORCH}
from qa_lightning.cli.app import main
main()
"""
# Its reader does what the question says, and prints when its long work begins and ends.
OBEDIENT = f"""{WITHOUT_TORCH}
import time
from qa_lightning.documents.pauses import on_pause
from qa_lightning.errors import one_line_errors
from qa_lightning.inference.engine import Engine
from qa_lightning.serving.server import Server

class Obedient(Engine):
    def ask(self, question, context, **options):
        if question in ("Work on.", "Hang."):
            print("began", flush=True)
            try:
                while True:
                    time.sleep(0.01)
                    if question == "Work on.":
                        on_pause.get()()
            finally:
                print("ended", flush=True)
        return super().ask(question, context, **options)

with one_line_errors(), Server("127.0.0.1", 0) as server:
    ready = f"Answering at {{server.url}};"
    server.run(Obedient(sys.argv[1:]), None, None, lambda: print(ready, flush=True))
"""


class Served:
    def __init__(self, process):
        self.process, line = process, process.stdout.readline()
        assert line.startswith("Answering at http://127.0.0.1:"), process.stderr.read()
        self.url = line.split()[2].rstrip(";")

    def __call__(self, path="/answer", method="POST", **request):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.url + path, timeout=PATIENCE, **request)

    def sending(self, asked, missing=0):
        """A connection on which a request has been sent, but for its last `missing` bytes."""
        body = json.dumps(asked).encode()
        head = "POST /answer HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        sent = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body[: len(body) - missing]
        client = socket.create_connection(("127.0.0.1", int(self.url.split(":")[2])), PATIENCE)
        client.sendall(sent)
        return client

    def says(self):
        return self.process.stdout.readline().strip()

    def stop(self):
        """Gives what it wrote to standard error."""
        self.process.send_signal(signal.SIGINT)
        return self.process.communicate(timeout=PATIENCE)[1]


@contextmanager
def running(program, *arguments):
    with start("-c", program, *arguments) as process:
        try:
            yield Served(process)
        finally:
            process.kill()


def serving(*arguments, port=0):
    return running(QA, "serve", *arguments, "--port", port)
