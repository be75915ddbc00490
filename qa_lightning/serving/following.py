"""The server's documents, kept as their files are now."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from qa_lightning.documents.collection import Documents
from qa_lightning.errors import QAError, one_line

SECONDS_BETWEEN_LOOKS = 1.0


class Followed:
    """It compares sizes and times, which also works on a network drive that sends no events."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._failure: str | None = None

    @property
    def now(self) -> Documents:
        """A request keeps these to its end, so that its offsets and excerpts fit together."""
        if self._failure:
            raise QAError(f"the documents could not be read again: {self._failure}")
        return self._documents

    def look(self) -> None:
        try:
            self._documents, self._failure = self._documents.updated(), None
        except Exception as error:  # whatever it was, the old texts must not be quoted
            self._failure = one_line(error) or type(error).__name__

    @contextmanager
    def in_the_background(self) -> Iterator[None]:
        ended = threading.Event()

        def follow() -> None:
            while not ended.wait(SECONDS_BETWEEN_LOOKS):
                self.look()

        threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
