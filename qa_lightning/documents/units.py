"""The parts of a text that no answer crosses: paragraphs, a table's cells, a log's records, and
what stands between footnote marks. They are found by their `notation`."""

import functools
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from qa_lightning.documents.document import Document
from qa_lightning.documents.typed_tables import typed_rows

_TIME = r"\d\d:\d\d"
_DATE = rf"\d{{4}}[-/]\d\d[-/]\d\d[ T]{_TIME}|[A-Z][a-z]{{2}} +\d+ {_TIME}|{_TIME}:\d\d"
RECORD = re.compile(rf"\n(?=\[?(?:{_DATE}))")  # a line that begins with a time, in any file
_LINE = re.compile(r"[^\n]+")
_BLANK_LINE = re.compile(r"\n\n")
_MARK = re.compile(r"\[\^[^\s\[\]]{1,12}\]")
_IN_A_ROW = re.compile(
    r"(?:^|(?<= \| ))(?:(?! \| ).){1,250}?(?P<name>: )|(?P<bar> \| )|(?P<end>;$)", re.M
)
_LONGEST_ROW = 10_000  # characters that are looked at, of a row that a passage has a part of
# What a model reads between two units. It was trained on prose, and sees no line ends.
READ_AS = {"name": " is ", "bar": ", ", "bar before a name": ", the ", "end": ". "}


class Unit(NamedTuple):
    start: int
    end: int
    after: str  # what the model reads between it and the next
    is_name: bool = False  # of a column, which is repeated in each row and is no answer there


def units(document: Document, start: int, end: int, last: str = "") -> list[Unit]:
    """Those of a slice of the text. `last` comes after them all."""
    found: list[Unit] = []
    at = start
    for first, beyond, read_as in sorted(_gaps(document, start, end)):
        if at <= first < end:
            is_name = read_as == READ_AS["name"]
            if is_name and found and found[-1].after == READ_AS["bar"]:
                found[-1] = found[-1]._replace(after=READ_AS["bar before a name"])
            found.append(Unit(at, first, read_as, is_name))
            at = min(beyond, end)
    return [*found, Unit(at, end, last)]


@functools.lru_cache(maxsize=8)
def has_records(document: Document) -> bool:
    return document.is_log or len(list(islice(RECORD.finditer(document.text), 2))) > 1


def _gaps(document: Document, start: int, end: int) -> Iterator[tuple[int, int, str]]:
    text = document.text
    for found in (re.compile(r"\n") if document.is_log else RECORD).finditer(text, start, end):
        is_ended = text.endswith((".", ".\r"), start, found.start())
        yield *found.span(), " " if is_ended else READ_AS["end"]
    if document.headings is None:  # plain text has no notation of ours
        yield from () if document.is_log else _in_typed_tables(text, start, end)
        return
    for found in _BLANK_LINE.finditer(text, start, end):
        yield *found.span(), found[0]
    for found in _MARK.finditer(text, start, end):
        yield *found.span(), " " if text[found.end() : found.end() + 1].isalnum() else ""
    low = max(0, start - _LONGEST_ROW)
    for line in _LINE.finditer(text, max(low, text.rfind("\n", low, start)), end + _LONGEST_ROW):
        if line.start() >= end:
            break
        is_row = " | " in line[0]  # one with a single cell may be prose, and is read as it stands
        if line[0].endswith(";") and (is_row or ": " in line[0]):
            for found in _IN_A_ROW.finditer(text, *line.span()):
                kind = found.lastgroup or ""
                yield *found.span(kind), READ_AS[kind] if is_row else found[kind]


def _in_typed_tables(text: str, start: int, end: int) -> Iterator[tuple[int, int, str]]:
    """Their rows do not hold the names of their columns, so the model reads those in the gaps."""
    last = start
    for row in typed_rows(text, start, end):
        for n, (first, beyond, name) in enumerate(row):
            named = name and name + READ_AS["name"]
            if first < start:
                continue
            if n:
                yield last, first, READ_AS["bar before a name" if name else "bar"] + named
            else:
                yield first, first, named
            last = beyond
        if row and row[-1].end > start:
            yield last, last, READ_AS["end"]
