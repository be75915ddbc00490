"""Questions take turns with the model, so that a long one does not hold up the others.

Only one runs at a time, on all the cores and in batches of its own. An answer therefore never
depends on who else is asking. Threads serve only to keep the place of a suspended question.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from qa_lightning.documents.pauses import on_pause

SECONDS_A_TURN = 0.1  # after which a question gives way at its next pause
T = TypeVar("T")


class Turns:
    def __init__(self, most: int) -> None:
        """At `most` this many calls of `run` are under way at once."""
        self._line, self._threads = ThreadPoolExecutor(1), ThreadPoolExecutor(most)

    async def run(self, work: Callable[[], T]) -> T:
        """If this is cancelled, `work` ends at its next pause, or never starts."""
        job, ended = _Job(work, self._threads), None
        try:
            while not ended:
                ended = await asyncio.wrap_future(self._line.submit(job.take_turn))
        finally:
            job.abandon()
        return ended.result()


class _Abandoned(BaseException):
    """Ends a job from inside. As with KeyboardInterrupt, no `except Exception` catches it."""


class _Job(Generic[T]):
    def __init__(self, work: Callable[[], T], threads: ThreadPoolExecutor) -> None:
        self._work, self._threads = work, threads
        self._outcome: Future[T] | None = None
        self._resume, self._turn_over = threading.Semaphore(0), threading.Semaphore(0)
        self._deadline, self._abandoned = 0.0, False

    def take_turn(self) -> Future[T] | None:
        """Lets the work run until it gives way or ends. Once it has ended, gives its outcome."""
        self._deadline = time.monotonic() + SECONDS_A_TURN
        if self._outcome is None:
            self._outcome = self._threads.submit(self._run)
            self._outcome.add_done_callback(lambda _: self._turn_over.release())
        else:
            self._resume.release()
        self._turn_over.acquire()
        return self._outcome if self._outcome.done() else None

    def abandon(self) -> None:
        self._abandoned = True
        self._resume.release()

    def _run(self) -> T:
        on_pause.set(self._pause)
        return self._work()

    def _pause(self) -> None:
        if time.monotonic() > self._deadline and not self._abandoned:
            self._turn_over.release()
            self._resume.acquire()
        if self._abandoned:
            raise _Abandoned
