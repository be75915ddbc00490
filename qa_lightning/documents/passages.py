"""A document's text, cut into passages of about a paragraph, each under its headings."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

import regex

from qa_lightning.data.text.plain import LINE_END
from qa_lightning.documents.document import Document
from qa_lightning.documents.headings import Slice, sections
from qa_lightning.documents.pauses import pausing

# In characters, of which a run of white space is one, so that wrapping does not move a cut.
SHORTEST, LONGEST = 120, 1600  # a shorter paragraph joins the next one under its heading
OVERLAP = 300  # of the parts of a longer one, so that a fact at a cut is whole in one of them
AFTER_A_HEADING = ": "
_BREAK = re.compile(rf"(?:{LINE_END}[^\S\r\n\f]*+{LINE_END}|\f)\s*")
_CUTS = [re.compile(each) for each in (r"[.!?][\"”’)]?\s|[。！？]", r"\n", r"\s")]


class Passage(NamedTuple):
    document: Document
    start: int
    end: int
    headings: tuple[Slice, ...] = ()  # the highest first
    relevance: float = 0.0  # its BM25 score for a question

    @property
    def text(self) -> str:
        """As it is ranked and read: its headings, and then its own text."""
        return AFTER_A_HEADING.join(self.document.text[a:b] for a, b in self._slices)

    @property
    def _slices(self) -> tuple[Slice, ...]:
        return *self.headings, (self.start, self.end)

    def in_document(self, start: int, end: int) -> Slice:
        """A slice of `text` as one of the document.

        One that runs on from a heading keeps its larger part. The colon stands for its heading.
        """
        found, at = [], 0
        for a, b in self._slices:
            if at <= start or at < end:
                found.append((a + max(start - at, 0), min(a + end - at, b)))
            at += b - a + len(AFTER_A_HEADING)
        a, b = max(found, key=lambda part: part[1] - part[0])
        return (a, b) if a < b or start == end else self._slices[len(found) - 1]

    def in_text(self, start: int, end: int) -> Slice | None:
        """A slice of the document as one of `text`, if it lies there."""
        at = 0
        for a, b in self._slices:
            if a <= start and end <= b:
                return at + start - a, at + end - a
            at += b - a + len(AFTER_A_HEADING)
        return None


def passages(document: Document) -> Iterator[Passage]:
    """With their headings, they cover all of its words. None crosses a form feed."""
    text = document.text
    for first, last, headings in sections(document):
        for paragraph in _paragraphs(text, first, last):
            for start, end in pausing(_parts(text, *paragraph)):
                if text[start:end].strip():
                    yield Passage(document, start, end, headings)


def is_longer(text: str, count: int) -> bool:
    return len(text) > count and _after(text, 0, count) < len(text.rstrip())


def _paragraphs(text: str, start: int, end: int) -> Iterator[Slice]:
    for found in pausing(_BREAK.finditer(text, start, end)):
        if "\f" in found[0] or _after(text, start, SHORTEST - 1) < found.end():
            yield start, found.end()
            start = found.end()
    yield start, end


def _parts(text: str, start: int, end: int) -> Iterator[Slice]:
    while end - start > LONGEST and _after(text, start, LONGEST) < end:
        half = _after(text, start, LONGEST // 2)
        stop = _cut(text, half, _after(text, half, LONGEST // 4), last=True)
        yield start, stop
        start = _cut(text, _before(text, stop, OVERLAP), _before(text, stop, 10), last=False)
    yield start, end


def _cut(text: str, low: int, high: int, last: bool) -> int:
    """At a sentence's end if there is one, or else at a line's, or at a word's."""
    for pattern in _CUTS:
        if found := [match.end() for match in pattern.finditer(text, low, high)]:
            return found[-1 if last else 0]
    return high if last else low


def _after(text: str, start: int, count: int) -> int:
    return _characters(count, "").match(text, start).end()


def _before(text: str, end: int, count: int) -> int:
    return _characters(count, "r").match(text, 0, end).start()


@functools.cache
def _characters(most: int, flags: str) -> regex.Pattern:
    return regex.compile(rf"(?{flags}s)(?:\s++|\xad?.){{0,{most}}}+")
