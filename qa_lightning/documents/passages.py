"""A document's text, cut into passages of about a paragraph, each under its headings."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

import regex

from qa_lightning.data.text.plain import LINE_END
from qa_lightning.documents.cells import narrowed
from qa_lightning.documents.document import Document
from qa_lightning.documents.headings import Slice, sections
from qa_lightning.documents.pauses import pausing
from qa_lightning.documents.units import RECORD, Unit, units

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
    match: float = 0.0  # that score, as a share of the highest that the question could give
    among: int = 1  # the number of passages that were searched
    question: str = ""  # that it was found for, which decides what is read of a table

    @property
    def words(self) -> str:
        """Its headings and its own text, as the document has them."""
        slices = *self.headings, (self.start, self.end)
        return AFTER_A_HEADING.join(self.document.text[a:b] for a, b in slices)

    @property
    def text(self) -> str:
        """As the model reads it: its file's name, its headings, and then its own text."""
        text = self.document.text
        return self.opening + "".join(text[a:b] + after for a, b, after, _ in self._units)

    @property
    def units(self) -> list[Slice]:
        """The slices of `text` within one of which an answer lies."""
        return [(at, at + x.end - x.start) for at, x in self._placed() if not x.is_name]

    @property
    def opening(self) -> str:
        """Its file's name, unless a heading says the same. That is no part of the document."""
        title, own = self.document.title, (self.document.text[a:b] for a, b in self.headings)
        is_new = title and title.casefold() not in map(str.casefold, own)
        return title + AFTER_A_HEADING if is_new else ""

    @property
    def _units(self) -> list[Unit]:
        """A context that is given as a string is read as it stands."""
        if not self.document.source:
            headings = (Unit(*each, AFTER_A_HEADING) for each in self.headings)
            return [*headings, Unit(self.start, self.end, "")]
        found = [x for a, b in self.headings for x in units(self.document, a, b, AFTER_A_HEADING)]
        own = units(self.document, self.start, self.end)
        return found + narrowed(self.document.text, own, self.question)

    def _placed(self) -> Iterator[tuple[int, Unit]]:
        """Each unit, with its start in `text`."""
        at = len(self.opening)
        for unit in self._units:
            yield at, unit
            at += unit.end - unit.start + len(unit.after)

    def in_document(self, start: int, end: int) -> Slice:
        """A slice of `text` as one of the document.

        One that runs through several units keeps its largest part, and what joins two stands for
        the first.
        """
        found: list[Slice] = []
        for at, unit in self._placed():
            if at <= start or at < end or not found:
                first = unit.start + max(start - at, 0)
                found.append((first, min(unit.start + end - at, unit.end)))
                last = unit.start, unit.end
        a, b = max(found, key=lambda part: part[1] - part[0])
        return (a, b) if a < b or (a == b and start == end) else last

    def in_text(self, start: int, end: int) -> Slice | None:
        """A slice of the document as one of `text`, if it lies there."""
        for at, unit in self._placed():
            if unit.start <= start and end <= unit.end:
                return at + start - unit.start, at + end - unit.start
        return None


def passages(document: Document) -> Iterator[Passage]:
    """With their headings, they cover all of its words. None crosses a form feed."""
    text = document.text
    cuts = _CUTS[1:] if document.is_log else [RECORD, *_CUTS] if document.source else _CUTS
    for first, last, headings in sections(document):
        for paragraph in _paragraphs(text, first, last):
            for start, end in pausing(_parts(text, *paragraph, cuts)):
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


def _parts(text: str, start: int, end: int, cuts: list[re.Pattern[str]]) -> Iterator[Slice]:
    while end - start > LONGEST and _after(text, start, LONGEST) < end:
        half = _after(text, start, LONGEST // 2)
        stop = _cut(text, half, _after(text, half, LONGEST // 4), cuts, last=True)
        yield start, stop
        start = _cut(text, _before(text, stop, OVERLAP), _before(text, stop, 10), cuts, last=False)
    yield start, end


def _cut(text: str, low: int, high: int, cuts: list[re.Pattern[str]], last: bool) -> int:
    """At a record's end if there is one, or else at a sentence's, a line's or a word's."""
    for pattern in cuts:
        if found := [match.end() for match in pattern.finditer(text, low, high)]:
            return found[-1 if last else 0]
    return high if last else low


def _after(text: str, start: int, count: int) -> int:
    if _is_dense(text[start : start + count + 1], count):
        return start + count
    return _characters(count, "").match(text, start).end()


def _before(text: str, end: int, count: int) -> int:
    return _characters(count, "r").match(text, 0, end).start()


def _is_dense(text: str, count: int) -> bool:
    """Whether each of its characters counts, which is far quicker to tell than to count them."""
    return len(" ".join(f"x{text}x".split())) == count + 3 and "\xad" not in text


@functools.cache
def _characters(most: int, flags: str) -> regex.Pattern:
    return regex.compile(rf"(?{flags}s)(?:\s++|\xad?.){{0,{most}}}+")
