"""The order in which questions get the model, and the end of work that nobody waits for."""

import asyncio
import itertools
import threading

import pytest

from qa_lightning.documents.pauses import WithPauses, on_pause
from qa_lightning.serving import turns
from qa_lightning.serving.turns import Turns

PATIENCE = 60  # seconds, after which a test that hangs fails


def run(main):
    return asyncio.run(asyncio.wait_for(main(), PATIENCE))


async def happens(event):
    assert await asyncio.to_thread(event.wait, PATIENCE)


class Endless:
    """Work that pauses again and again, until it is told to finish."""

    def __init__(self):
        self.began, self.finish, self.ended = (threading.Event() for _ in range(3))

    def __call__(self):
        self.began.set()
        try:
            while not self.finish.wait(0.001):
                on_pause.get()()
            return "long"
        finally:
            self.ended.set()


def test_short_work_passes_long_work():
    async def main():
        line, long = Turns(4), Endless()
        waiting = asyncio.create_task(line.run(long))
        await happens(long.began)
        assert await line.run(lambda: "short") == "short" and not waiting.done()
        long.finish.set()
        assert await waiting == "long"

    run(main)


def test_jobs_take_turns_and_never_run_at_once(monkeypatch):
    monkeypatch.setattr(turns, "SECONDS_A_TURN", -1)  # each gives way at every pause
    steps, all_asked = [], threading.Event()

    def work(name):
        assert all_asked.wait(PATIENCE)
        for _ in WithPauses(range(3)):
            steps.append(name)
            threading.Event().wait(0.002)
            steps.append(name)
        return name

    async def main():
        line = Turns(4)
        jobs = [asyncio.create_task(line.run(lambda name=name: work(name))) for name in "abc"]
        await asyncio.sleep(0)
        all_asked.set()
        return await asyncio.gather(*jobs)

    assert run(main) == ["a", "b", "c"]
    assert [name for name, _ in itertools.groupby(steps)] == list("abc" * 3)


@pytest.mark.parametrize("suspended", [False, True])
def test_cancelled_work_ends_at_its_next_pause(suspended):
    async def main():
        line, long, began, go_on = Turns(4), Endless(), threading.Event(), threading.Event()
        waiting = asyncio.create_task(line.run(long))
        await happens(long.began)
        if suspended:
            other = asyncio.create_task(line.run(lambda: (began.set(), go_on.wait(PATIENCE))))
            await happens(began)
        waiting.cancel()
        await happens(long.ended)
        go_on.set()
        assert not suspended or await other == (None, True)
        assert await line.run(lambda: "next") == "next"

    run(main)


def test_cancelled_work_that_has_not_begun_never_does():
    async def main():
        line, go_on, done = Turns(4), threading.Event(), []
        first = asyncio.create_task(line.run(lambda: go_on.wait(PATIENCE)))
        second = asyncio.create_task(line.run(lambda: done.append("second")))
        await asyncio.sleep(0)
        second.cancel()
        await asyncio.wait([second])
        go_on.set()
        await asyncio.gather(first, line.run(lambda: done.append("third")))
        return done

    assert run(main) == ["third"]


def test_an_error_reaches_its_own_caller_only():
    async def main():
        line = Turns(4)
        jobs = line.run(lambda: 1 / 0), line.run(lambda: "fine")
        return await asyncio.gather(*jobs, return_exceptions=True)

    failed, fine = run(main)
    assert isinstance(failed, ZeroDivisionError) and fine == "fine"
