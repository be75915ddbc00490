"""A busy server answers others, stops work that nobody waits for, and ends when it is told to."""

import asyncio
import signal
import time
from contextlib import ExitStack, nullcontext
from threading import Event

import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

from qa_lightning.serving import admission
from tests.serving.services import ASKED, OBEDIENT, PATIENCE, running
from tests.support import CONTEXT

SHORT = {"question": ASKED, "context": CONTEXT}


def test_a_question_passes_long_work_which_ends_when_its_client_leaves(model):
    with running(OBEDIENT, model) as served:
        alone = served(json=SHORT).json()
        with served.sending(SHORT | {"question": "Work on."}):
            assert served.says() == "began"
            assert served(json=SHORT).json() == alone
        assert served.says() == "ended"
        assert served.stop() == ""


@pytest.mark.parametrize("work", ["Work on.", "Hang."])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_busy_server_quietly(model, number, work):
    with running(OBEDIENT, model) as served, ExitStack() as held:
        busy = held.enter_context(served.sending(SHORT | {"question": work}))
        assert served.says() == "began"
        unfinished = held.enter_context(served.sending(SHORT, missing=1))
        assert served("/health", "GET").ok
        served.process.send_signal(number)
        for client in (busy, unfinished):
            response = held.enter_context(client.makefile()).read()
            assert response.startswith("HTTP/1.1 503") and "the server is stopping" in response
        assert served.process.communicate(timeout=PATIENCE)[1] == ""
        assert served.process.returncode in (128 + number, -number)


def test_so_does_ctrl_c_that_is_pressed_again_and_again(model):
    with running(OBEDIENT, model) as served, served.sending(SHORT | {"question": "Hang."}):
        assert served.says() == "began"
        for _ in range(10 * PATIENCE):
            if served.process.poll() is None:
                served.process.send_signal(signal.SIGINT)
                time.sleep(0.1)
        assert served.process.communicate(timeout=PATIENCE)[1] == ""


@pytest.mark.parametrize("body_is_whole", [True, False])
def test_the_time_limit_is_for_the_body_and_not_for_the_answer(monkeypatch, body_is_whole):
    monkeypatch.setattr(admission, "SECONDS_TO_ARRIVE", 0.2)
    messages = [{"type": "http.request", "more_body": not body_is_whole}]

    async def receive():
        return messages.pop() if messages else await asyncio.sleep(PATIENCE)

    async def route(scope, receive, send):
        await receive()
        await admission.while_wanted(Request(scope, receive), asyncio.sleep(0.4))

    request = admission.Admission(route, Event())({"type": "http", "method": "POST"}, receive, None)
    with nullcontext() if body_is_whole else pytest.raises(HTTPException, match="408"):
        asyncio.run(request)
