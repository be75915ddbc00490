"""`qa serve`, on a port of loopback."""

import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import requests
from fastapi.testclient import TestClient

from qa_lightning.inference.engine import Engine
from qa_lightning.serving import admission
from qa_lightning.serving.app import build_app
from tests.support import CONTEXT, QUESTION, printed_json, qa, refusal, start

ASKED = "How many apples did the fox hide?"
TRICKY = f"😀👩‍🔬 <img src=x onerror=alert(1)> &amp; {'w' * 90}. {CONTEXT}"
PROGRAM = """
import sys
sys.modules["torch"] = None  # so that importing it fails
from qa_lightning.cli.app import main
main()
"""


class Served:
    def __init__(self, url, folder):
        self.url, self.model, self.documents = url, folder / "model.onnx", folder / "notes"

    def __call__(self, path="/answer", method="POST", **request):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.url + path, timeout=60, **request)


@pytest.fixture(scope="module")
def served(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    qa("export", run, "--output", folder / "model.onnx")
    (folder / "notes").mkdir()
    (folder / "notes/<b>a.txt").write_text(TRICKY, "utf-8")
    arguments = folder / "model.onnx", "--documents", folder / "notes", "--port", 0
    with start("-c", PROGRAM, "serve", *arguments) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("Answering at http://127.0.0.1:"), process.stderr.read()
            yield Served(line.split()[2].rstrip(";"), folder)
        finally:
            process.send_signal(subprocess.signal.SIGINT)
        assert process.communicate(timeout=30)[1] == ""


def test_it_answers_as_qa_ask_does(served, capsys):
    for given, flags in (
        ({"context": TRICKY}, ["--context", TRICKY]),
        ({}, ["--context-file", served.documents]),
    ):
        expected = printed_json(
            capsys, "ask", served.model, *flags, "--question", ASKED, "--top", 2
        )
        assert served(json={"question": ASKED, "top": 2} | given).json() == {"answers": expected}
    assert served(json={"question": ASKED, "min_score": 1}).json()["answers"][0]["text"] == ""
    assert served(json={"question": "\ud83d?", "context": "\ud83d", "excerpts": True}).ok
    assert served("/health", "GET").json() == {"status": "ok", "documents": True}
    assert "/answer" in served("/openapi.json", "GET").json()["paths"] and served("/docs", "GET").ok


@pytest.mark.parametrize(
    "body, status, cause",
    [
        ({}, 422, "question: Field required"),
        ({"question": " "}, 422, "the question is empty"),
        ({"question": "a", "context": ""}, 422, "the context is empty"),
        ({"question": "a " * 2000}, 422, "1,000 tokens"),
        ({"question": 7}, 422, "question: "),
        ({"question": "a", "top": 0}, 422, "top: "),
        ({"question": "a", "top": 10**9}, 422, "top: "),
        ({"question": "a", "min_score": float("nan")}, 422, "min_score: "),
        ({"question": "a", "context_file": "notes.txt"}, 422, "context_file: "),
        (b"[1]", 422, "JSON object"),
        (b"{", 422, "JSON object"),
        (b'{"question": "\xff"}', 400, "parsing"),
        (b"[" * 100_000, 400, "parsing"),
    ],
    ids=range(13),
)
def test_a_bad_request_gets_its_cause(served, body, status, cause):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    for sent in (data, iter([data])):  # with a length, and in chunks
        reply = served(data=sent, headers={"Content-Type": "application/json"})
        assert reply.status_code == status and cause in reply.json()["detail"]


def test_a_body_over_the_limit_is_refused(served):
    data = json.dumps({"question": "a", "context": "a " * 500_000}).encode()
    for sent in (data, iter([data])):  # with a length, and in chunks
        assert served(data=sent, headers={"Content-Type": "application/json"}).status_code == 413


def test_it_is_this_machines_alone(served, capsys):
    assert served("/health", "GET", headers={"Host": "elsewhere.test"}).status_code == 400
    port = served.url.rpartition(":")[2]
    assert "in use" in refusal(capsys, qa, "serve", served.model, "--port", port)


def test_32_clients_get_what_each_would_alone(served):
    asked = [{"question": QUESTION, "context": f"{CONTEXT} " * n, "top": 2} for n in range(1, 33)]
    alone = [served(json=each).json() for each in asked]
    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(lambda each: served(json=each).json(), asked * 3)) == alone * 3


def test_past_the_queue_it_answers_503_and_then_recovers(served):
    def status_becomes(status):
        for _ in range(200):
            if served(json={"question": ASKED}).status_code == status:
                return True
            time.sleep(0.05)

    port = int(served.url.rpartition(":")[2])
    head = b"POST /answer HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"
    with ExitStack() as held:
        for _ in range(admission.QUEUE):
            held.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(head)
        served("/health", "GET")
        assert status_becomes(503) and served("/health", "GET").ok
    assert status_becomes(200)


def test_without_documents_it_needs_a_context(run):
    client = TestClient(build_app(Engine([run]), None, None))
    assert "context: is needed" in client.post("/answer", json={"question": ASKED}).json()["detail"]
    assert client.post("/answer", json={"question": ASKED, "context": CONTEXT}).status_code == 200


@pytest.mark.parametrize("width", [1100, 360])
def test_the_page(served, browser, width):
    page, problems = browser.new_page(viewport={"width": width, "height": 700}), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda r: r.url.startswith(served.url) or problems.append(r.url))
    page.goto(served.url)
    page.wait_for_selector("#choice")
    page.fill("#question", ASKED)
    for from_documents in (True, False):
        page.set_checked("#documents", from_documents)
        if not from_documents:
            page.click("button")
            page.wait_for_selector("text=the context is empty")
            page.fill("#context", TRICKY)
        page.click("button")
        best = page.locator("article").first
        expected = served(json={"question": ASKED, "context": TRICKY}).json()["answers"][0]
        assert best.locator("mark").text_content() == expected["text"] != ""
        before = best.locator("mark").evaluate("mark => mark.previousSibling.textContent")
        assert before == TRICKY[: expected["start"]]
        assert best.locator(".passage").text_content() == TRICKY
        assert ("<b>a.txt" in best.text_content()) == from_documents
        assert f"probability {expected['score']:.2f}" in best.text_content()
        assert page.locator("text=Runner-up").count() == 2 and page.locator("img, b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.locator("#context").evaluate("box => { box.hidden = true; box.value = 'a '.repeat(5e5); }")
    page.click("button")
    page.wait_for_selector("text=a request may have up to 1 MB")
    assert problems == []
