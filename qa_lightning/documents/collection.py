"""Files and folders to answer from."""

import copy
import functools
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from os import PathLike
from pathlib import Path

from qa_lightning.cache import tidy
from qa_lightning.documents.document import Document
from qa_lightning.documents.files import check_ending, read_document
from qa_lightning.documents.folders import Found, find
from qa_lightning.documents.ranking import Ranking, Terms
from qa_lightning.documents.worker import Worker
from qa_lightning.errors import QAError, SkippedFileWarning
from qa_lightning.limits import DOCUMENTS_MB

NO_MEMORY = "is too large for the memory that is left"


@dataclass
class Entry:
    """A file that was found. It has a `document` if it was read."""

    found: Found
    document: Document | None
    cause: str | None  # why it, or some of its pages, were left out

    @classmethod
    def of(cls, found: Found, worker: Worker) -> "Entry":
        if found.cause:
            return cls(found, None, found.cause)
        try:
            document = read_document(found.path, worker)
        except (QAError, OSError) as error:
            return cls(found, None, _cause(error, found.path))
        except MemoryError:
            return cls(found, None, NO_MEMORY)
        return cls(found, document, unread_parts(document))

    @property
    def name(self) -> str:
        """Its path inside the folder."""
        return self.found.name

    @functools.cached_property
    def terms(self) -> Terms:
        assert self.document
        return Terms.of(self.document)


class Documents:
    """Text, Markdown, PDF, Word, HTML and RTF files, and folders of them, as they are now.

    `skipped` has a line for each file or page that was not read, which also comes as a warning.
    """

    def __init__(self, *paths: str | PathLike[str]) -> None:
        if not paths or not all(isinstance(path, str | PathLike) for path in paths):
            raise QAError("Documents: expected files or folders, one an argument")
        self._paths, named = [Path(path).expanduser() for path in paths], ", ".join(map(str, paths))
        for path in self._paths:
            if not os.path.exists(path):  # noqa: PTH110, as `exists` raises without permission
                raise QAError(f"{path}: no such file or folder")
            if not path.is_dir():
                check_ending(path)
        self._entries: dict[Found, Entry] = {}
        self._documents: dict[str, Entry] = {}  # those that were read, by their sources
        if not self._read(find(self._paths)):
            raise DOCUMENTS_MB.exceeded(named)
        self._index(Ranking.cached)
        if not self._documents:
            others = f" (and {len(self.skipped) - 1:,} more that cannot be read)"
            first = self.skipped[0] if self.skipped else f"{named}: holds no files"
            raise QAError(first + others if len(self.skipped) > 1 else first)
        for line in self.skipped:
            warnings.warn(f"skipped {line}", SkippedFileWarning, stacklevel=2)

    @classmethod
    def of(cls, document: Document) -> "Documents":
        """Of one that has been read already. They cannot be updated."""
        entry = Entry(Found(Path(document.source), document.source), document, None)
        documents = cls.__new__(cls)
        documents._entries, documents._documents = {entry.found: entry}, {entry.name: entry}
        documents._index(Ranking.cached if entry.found.path.is_file() else Ranking.of)
        if documents.skipped and not documents._ranking:
            raise QAError(documents.skipped[0])
        return documents

    def __len__(self) -> int:
        """The number of passages."""
        return len(self._ranking.places) if self._ranking else 0

    @property
    def ranking(self) -> Ranking:
        if not self._ranking:
            raise QAError("there are no documents left that can be read")
        return self._ranking

    @property
    def entries(self) -> list[Entry]:
        """Every file that was found, whether it was read or not."""
        return list(self._entries.values())

    @property
    def skipped(self) -> list[str]:
        return [f"{entry.found.path}: {entry.cause}" for entry in self.entries if entry.cause]

    def entry(self, source: str) -> Entry:
        if source not in self._documents:
            raise QAError(f"{source}: is not the source of one of these documents")
        return self._documents[source]

    def document(self, source: str) -> Document:
        document = self.entry(source).document
        assert document
        return document

    def text(self, source: str) -> str:
        """The text that the offsets of an answer from `source` count in."""
        return self.document(source).text

    def updated(self) -> "Documents":
        """These documents if no file has changed, and otherwise new ones. They may be empty.

        Only the files that have changed are read again. It gives no warnings.
        """
        if (found := find(self._paths)) == list(self._entries):
            return self
        new = copy.copy(self)
        new._read(found)
        if new._texts() != self._texts():
            new._index(Ranking.of)
        tidy()
        return new

    def _read(self, found: list[Found]) -> bool:
        """Whether there was room for all of them."""
        known, self._entries = self._entries, {}
        room = DOCUMENTS_MB.value * 10**6
        no_room = str(DOCUMENTS_MB.exceeded("the folder"))
        with Worker() as worker:
            for each in found:
                if room >= 0:
                    is_known = each in known and known[each].cause != no_room
                    entry = known[each] if is_known else Entry.of(each, worker)
                    room -= len(entry.document.text) if entry.document else 0
                self._entries[each] = entry if room >= 0 else Entry(each, None, no_room)
        self._documents = {x.document.source: x for x in self.entries if x.document}
        return room >= 0

    def _texts(self) -> list[Document]:
        return list(map(self.document, self._documents))

    def _index(self, index: Callable[[list[Document], Iterator[Terms]], Ranking]) -> None:
        """While the memory does not hold the index, the longest text is left out."""
        self._ranking: Ranking | None = None
        while self._documents:
            with suppress(MemoryError):
                self._ranking = index(self._texts(), (x.terms for x in self._documents.values()))
                return
            longest = max(self._documents, key=lambda source: len(self.text(source)))
            found = self._documents.pop(longest).found
            self._entries[found] = Entry(found, None, NO_MEMORY)


def unread_parts(document: Document) -> str | None:
    """A remark that names the pages which are images, and whatever else was not read."""
    return "; ".join(filter(None, [_image_pages(document), *document.unread])) or None


def _image_pages(document: Document) -> str | None:
    ranges = []
    for _, group in groupby(enumerate(document.image_pages), lambda each: each[1] - each[0]):
        first, *others = (page for _, page in group)
        ranges.append(f"{first}-{others[-1]}" if others else str(first))
    if len(document.image_pages) > 1:
        return f"pages {', '.join(ranges)} are images without text; run OCR to read them"
    return f"page {ranges[0]} is an image without text; run OCR to read it" if ranges else None


def _cause(error: Exception, path: object) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error).removeprefix(f"{path}: ")
