"""Tables that are typed as plain text, with spaces, tabs or bars between their columns."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from qa_lightning.documents.notation import looks_like_a_header

# Justified prose has two spaces between words, and more may follow a sentence or a list's marker.
_GAP = r"[^\s.!?)*•-](?: {3}| *\t| +\| )[ \t]*+\S"
_ROW, _RULE = rf"[^\n]*?{_GAP}[^\n]*+", r"[-=+|: \t\r]{5,}+"
_TABLE = re.compile(rf"^(?>{_ROW})(?:(?:\n{_RULE})?\n(?>{_ROW}))+", re.M)
_HAS_A_GAP = re.compile(_GAP)
_CELL = re.compile(r"[^\s|]++(?: [^\s|]++)*+")
_ABOVE = 10_000  # characters, within which a row's header is looked for


class Cell(NamedTuple):
    start: int
    end: int
    name: str  # of its column, if that is known


def has_table(text: str) -> bool:
    return bool(_TABLE.search(text))


def typed_rows(text: str, start: int, end: int) -> Iterator[list[Cell]]:
    """Those of the tables that a slice of the text has a part of."""
    if not _HAS_A_GAP.search(text, start, end):
        return
    low = max(0, start - _ABOVE)
    for table in _TABLE.finditer(text, low, end + _ABOVE // 10):
        if table.end() <= start or table.start() >= end:
            continue
        header: list[re.Match[str]] = []
        for line in re.compile(r"[^\n]+").finditer(text, *table.span()):
            is_first = line.start() == table.start()
            if (line.end() <= start and not is_first) or re.fullmatch(_RULE, line[0]):
                continue
            cells = list(_CELL.finditer(line[0]))
            names = _names(cells, header)
            yield [
                Cell(line.start() + cell.start(), line.start() + cell.end(), name)
                for cell, name in zip(cells, names, strict=True)
            ]
            is_whole = not low or text.count("\n", low, table.start()) > 2  # and not its lower part
            if is_first and is_whole and looks_like_a_header([cell[0] for cell in cells]):
                header = cells


def _names(cells: list[re.Match[str]], header: list[re.Match[str]]) -> list[str]:
    """In a row with empty cells, each of the others is named by what stands above it."""
    if len(cells) == len(header):
        return [name[0] for name in header]
    if header and "\t" in (line := header[0].string):
        names = line.split("\t")
        columns = (cell.string.count("\t", 0, cell.start()) for cell in cells)
        return ["".join(names[n : n + 1]).strip() for n in columns]
    return [
        " ".join(x[0] for x in header if x.start() < cell.end() and cell.start() < x.end())
        for cell in cells
    ]
