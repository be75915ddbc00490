"""Files and folders to answer from."""

import warnings
from os import PathLike
from pathlib import Path

from qa_lightning.documents import ranking
from qa_lightning.documents.files import Document, read_documents
from qa_lightning.errors import QAError, SkippedFileWarning
from qa_lightning.limits import DOCUMENTS_MB


class Documents:
    """Text, Markdown and PDF files, and folders of them, as they are now.

    `skipped` has a line for each file that could not be read, which also comes as a warning.
    """

    def __init__(self, *paths: str | PathLike[str]) -> None:
        if not paths or not all(isinstance(path, str | PathLike) for path in paths):
            raise QAError("Documents: expected files or folders, one an argument")
        self.skipped: list[str] = []
        self._documents: dict[str, Document] = {}
        room, named = DOCUMENTS_MB.value * 10**6, ", ".join(map(str, paths))
        for document in read_documents((Path(path).expanduser() for path in paths), self.skipped):
            if (room := room - len(document.text)) < 0:
                raise DOCUMENTS_MB.exceeded(named)
            self._documents[document.source] = document
        if not self._documents:
            others = f" (and {len(self.skipped) - 1:,} more that cannot be read)"
            first = self.skipped[0] if self.skipped else f"{named}: holds no files"
            raise QAError(first + others if len(self.skipped) > 1 else first)
        for line in self.skipped:
            warnings.warn(f"skipped {line}", SkippedFileWarning, stacklevel=2)
        self.ranking = ranking.Ranking.cached(list(self._documents.values()))

    def __len__(self) -> int:
        """The number of passages."""
        return len(self.ranking.places)

    def text(self, source: str) -> str:
        """The text that the offsets of an answer from `source` count in."""
        if source not in self._documents:
            raise QAError(f"{source}: is not the source of one of these documents")
        return self._documents[source].text
