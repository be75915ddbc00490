"""A file's text, with the places of its headings and pages."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import NamedTuple

from qa_lightning.errors import QAError
from qa_lightning.limits import DOCUMENT_MB, PACKING

LONGEST_HEADING = 200  # characters
SMALLEST_TYPE = 1.5  # points; no reader sees type of this size
FAINT = 5  # of 255 shades; nor a difference this small
STANDARD_INPUT = "standard input"  # as a source
_ALWAYS_UNPACKED = 10**7  # bytes, which take a few seconds to read
_ENDINGS = re.compile(r"(?<=.)\.(?:log\.\d+|(?!\d+$)[a-z\d]{1,10})(?:\.gz)?$", re.I)
_BETWEEN_WORDS = re.compile(r"[\s_]+|(?<!\d)-|-(?!\d)|(?<=[a-z]{2})(?=[A-Z][a-z])")


class Heading(NamedTuple):
    start: int
    end: int
    level: int  # 1 is the highest


class Document(NamedTuple):
    source: str
    text: str
    headings: tuple[Heading, ...] | None = None  # None for plain text, which marks its own
    pages: tuple[tuple[int, int], ...] = ()  # of a PDF: offsets, and the page that begins at each
    image_pages: tuple[int, ...] = ()  # those that have a picture and no text
    unread: tuple[str, ...] = ()  # what else could not be read, as in "page 3 is damaged"

    @property
    def title(self) -> str:
        """The words of its file's name, or of its folder's if it is that folder's front page."""
        path = PurePath("" if self.source == STANDARD_INPUT else self.source)
        name = _ENDINGS.sub("", path.name)
        if name.lower() in ("readme", "index"):
            name = path.parent.name or name
        return " ".join(_BETWEEN_WORDS.sub(" ", name).split())

    @property
    def is_log(self) -> bool:
        return bool(re.search(r"\.log(\.\d+)?(\.gz)?$", self.source, re.I))

    def page_at(self, offset: int) -> int | None:
        if not self.pages:
            return None
        return self.pages[bisect_right(self.pages, offset, key=lambda mark: mark[0]) - 1][1]


class Paragraph(NamedTuple):
    """What every format but plain text is reduced to."""

    text: str
    level: int = 0  # of a heading
    pages: Sequence[tuple[int, int]] = ()  # as a document's, counted in this text


def document_of(paragraphs: Iterable[Paragraph]) -> Document:
    """With a blank line between paragraphs, and no source yet."""
    texts, headings, start = [], [], 0
    pages: list[tuple[int, int]] = []
    for text, level, marks in paragraphs:
        if text.strip():
            if level and len(text) <= LONGEST_HEADING:
                headings.append(Heading(start, start + len(text), level))
            for offset, page in marks:
                if not pages or pages[-1][1] != page:
                    pages.append((start + offset, page))
            texts.append(text)
            start += len(text) + 2
    return Document("", "\n\n".join(texts), tuple(headings), tuple(pages))


def check_unpacked_size(packed: int, unpacked: int, source: object) -> None:
    """A small file must not cost the time and memory of a huge one."""
    if unpacked > DOCUMENT_MB.value * 10**6:
        raise DOCUMENT_MB.exceeded(source)
    if unpacked > max(PACKING.value * packed, _ALWAYS_UNPACKED):
        raise PACKING.exceeded(source)


def check_not_binary(text: str, source: object) -> None:
    if "\0" in text:
        raise QAError(f"{source}: is binary, or UTF-16 without a byte order mark; save it as UTF-8")


def with_whole_characters(text: str) -> str:
    """Of a text in UTF-16's units, where a rare character takes two."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
