"""How `qa serve` treats a short question, a changed file and Ctrl-C while it is busy."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import requests

from benchmarks.harness import Bench, Figure
from benchmarks.processes import untrained_model
from benchmarks.shipping import exported
from qa_lightning.shipped import BUILTIN_ONNX

LONG_TEXT = 950_000  # characters, which nearly fill a request
SHORT = {"question": "When did it open?", "context": "The bridge opened in 1932."}


def serving(bench: Bench) -> Iterator[Figure]:
    paragraphs = dict.fromkeys(e.context for e in bench.data.train.examples if e.context.isascii())
    prose = "\n\n".join(paragraphs)
    text = (prose * (LONG_TEXT // len(prose) + 1))[:LONG_TEXT]
    (folder := bench.scratch / "served").mkdir()
    (folder / "large.txt").write_text(text)
    minilm = exported(untrained_model(bench, "experiment=minilm"))
    for preset, model in (("builtin", BUILTIN_ONNX), ("minilm", minilm)):
        (note := folder / "note.txt").write_text("Zyzzyva.")
        with _server(model, folder) as (process, url), _kept_busy(url, text):
            waits = [bench.seconds(lambda: _ask(url, SHORT)) for _ in range(10 * bench.rounds)]
            name = f"qa serve, {preset} in ONNX, busy: a short question, at worst"
            yield Figure(name, max(waits), "s", at_most=1)
            yield Figure("  a changed file shows after", _until_shown(url, note), "s", at_most=5)
            process.send_signal(signal.SIGINT)
            yield Figure("  Ctrl-C ends it after", bench.seconds(process.wait), "s", at_most=5)


@contextmanager
def _server(model: Path, folder: Path) -> Iterator[tuple[subprocess.Popen[str], str]]:
    program = Path(sys.executable).with_name("qa")
    command: list[Any] = [program, "serve", model, "--documents", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process, process.stdout.readline().split()[2].rstrip(";")
        finally:
            process.kill()


@contextmanager
def _kept_busy(url: str, text: str) -> Iterator[None]:
    """With one largest request after another. Each differs, so that none finds a kept index."""

    def client() -> None:
        with suppress(requests.RequestException):  # which is how the server's end shows
            for number in count():
                _ask(url, {"question": "Who won the war?", "context": f"{number} {text}"})

    (thread := threading.Thread(target=client, daemon=True)).start()
    time.sleep(0.2)
    yield
    thread.join()


def _until_shown(url: str, note: Path) -> float:
    note.write_text("Quokka.")
    began = time.perf_counter()
    while _ask(url, {"question": "Quokka?", "top": 100}).count("Quokka") == 0:
        time.sleep(0.05)
    return time.perf_counter() - began


def _ask(url: str, asked: dict[str, Any]) -> str:
    with requests.Session() as session:
        session.trust_env = False  # no proxy
        response = session.post(f"{url}/answer", json=asked, timeout=600)
    response.raise_for_status()
    return response.text
