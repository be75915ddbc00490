"""`qa serve`, on a port of loopback."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from qa_lightning.inference.engine import Engine
from qa_lightning.serving import admission
from qa_lightning.serving.app import build_app
from tests.serving.services import ASKED, TRICKY
from tests.support import CONTEXT, QUESTION, printed_json, qa, refusal


def test_it_answers_as_qa_ask_does(served, capsys):
    for given, flags in (
        ({"context": TRICKY}, ["--context", TRICKY]),
        ({}, ["--context-file", served.documents]),
    ):
        expected = printed_json(
            capsys, "ask", served.model, *flags, "--question", ASKED, "--top", 2
        )
        if not given:  # but for the path, which is that inside the folder
            expected = [each | {"source": "<b>a.txt"} for each in expected]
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


def test_the_example_in_the_docs_page_works_without_the_internet(served, browser):
    page, outside = browser.new_page(), []

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(served.url), refuse)
    page.goto(f"{served.url}/docs")
    page.click(".opblock-post .opblock-summary-control")
    page.click("text=Try it out")
    with page.expect_response("**/answer") as sent:
        page.click("button.execute")
    asked, (answer,) = sent.value.request.post_data_json, sent.value.json()["answers"]
    assert answer["text"] == asked["context"][answer["start"] : answer["end"]] != ""
    assert outside == []
