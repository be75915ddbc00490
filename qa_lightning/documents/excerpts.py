"""The text around an answer, within its own section, for showing it."""

import re
from typing import NamedTuple

from qa_lightning.documents.document import Document
from qa_lightning.documents.headings import section_at
from qa_lightning.documents.units import has_records

# Not after an initial or a title, nor before a small letter.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b[DMS][rst])[.!?][\"”’)]?\s+(?![a-z\s])|[。！？]|\n\s*\n|\f"
)
_LINE_END, _WORD_END = re.compile(r"\n"), re.compile(r"\s+")
_BLANK = re.compile(r"\s*+")


class Side(NamedTuple):
    text: str
    has_more: bool  # of the section, beyond it
    is_cut: bool  # inside a sentence


def around(
    document: Document, start: int, end: int, most: int, least: int = 0
) -> tuple[Side, Side]:
    """What stands before a slice and after it.

    Each side has `least` characters and the rest of their sentence, or of a log's line. If that is
    more than `most`, it is cut at a line's end, or else at a word's.
    """
    text, whole = document.text, _LINE_END if has_records(document) else _SENTENCE_END

    section = section_at(document, start).start
    first = max(section, start - most)
    ends = [at for at in _ends(whole, text, first, start + 1) if at <= start - least]
    if is_cut := not ends and first > section:
        first = min(_cuts(text, first, start), default=first)
    first = max(ends, default=first)
    words = re.sub(r"\A\s*[\n\f]", "", text[first:start])  # with the indent of its first line
    before = Side(words, not _BLANK.fullmatch(text, section, first), is_cut)

    section = max(end, section_at(document, end - 1).end)
    last = min(section, end + most)
    ends = _ends(whole, text, max(start, end - 1) + least, last)
    if is_cut := not ends and not _BLANK.fullmatch(text, last, section):
        last = max(_cuts(text, end + least, last), default=last)
    last = min(ends, default=last)
    return before, Side(text[end:last].rstrip(), not _BLANK.fullmatch(text, last, section), is_cut)


def _cuts(text: str, low: int, high: int) -> list[int]:
    return _ends(_LINE_END, text, low, high) or _ends(_WORD_END, text, low, high)


def _ends(pattern: re.Pattern[str], text: str, low: int, high: int) -> list[int]:
    return [found.end() for found in pattern.finditer(text, low, high)]
