"""A table is read without the cells that the question's own words rule out.

A model that was trained on prose confuses neighbouring rows, and columns that look alike.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qa_lightning.documents.units import READ_AS, Unit


class Cell(NamedTuple):
    unit: Unit
    column: set[str]  # the words of its column's name
    words: set[str]
    shape: str  # the same for all dates, or all prices; empty if it has no digit


def narrowed(text: str, units: Sequence[Unit], question: str) -> list[Unit]:
    """The units, without the rows and the figures that the question does not mean.

    A row is quoted if the question has all the words of one of its cells. Another row is left out
    if a quoted row has all of the words that it shares with the question, and more.
    """
    if not any(unit.after.endswith(READ_AS["name"]) for unit in units):
        return list(units)
    asked, kept = _words(question), []
    lines = [(line, _cells(text, line)) for line in _lines(units)]
    quoted = [
        _shared(cells, asked)
        for _, cells in lines
        if any(cell.words and cell.words <= asked for cell in cells)
    ]
    for line, cells in lines:
        shared = _shared(cells, asked)
        is_outmatched = bool(cells) and any(shared < other for other in quoted)
        if not is_outmatched:
            kept += _without(line, _look_alikes(cells, asked))
    return kept


def _look_alikes(cells: Sequence[Cell], asked: set[str]) -> set[Unit]:
    """If the question names a column of figures, these are the other figures of the same shape."""
    figures = [cell for cell in cells if cell.shape and cell.column and not cell.words & asked]
    wanted = {cell.shape for cell in figures if cell.column <= asked}
    return {cell.unit for cell in figures if cell.shape in wanted and not cell.column & asked}


def _without(row: Sequence[Unit], cells: set[Unit]) -> list[Unit]:
    kept: list[Unit] = []
    for unit in row:
        if unit not in cells:
            kept.append(unit)
            continue
        if kept[-1].is_name:
            kept.pop()
        if kept:
            kept[-1] = kept[-1]._replace(after=unit.after)
    return kept


def _lines(units: Sequence[Unit]) -> Iterator[Sequence[Unit]]:
    """Each is a row, or something that stands between rows."""
    first = 0
    for beyond, unit in enumerate(units, 1):
        if unit.after in (READ_AS["end"], "\n\n") or beyond == len(units):
            yield units[first:beyond]
            first = beyond


def _cells(text: str, line: Sequence[Unit]) -> list[Cell]:
    """The list is empty unless the line is a row in which a cell has a column's name."""
    cells, name = [], ""
    for unit in line:
        own = text[unit.start : unit.end].strip()
        if unit.is_name:
            name = own
            continue
        shape = re.sub(r"\d+", "0", own) if re.search(r"\d", own) else ""
        cells.append(Cell(unit, _words(name), _words(own), shape))
        # In a typed table, the next cell's name is read in the gap.
        name = unit.after.rpartition(READ_AS["name"])[0].removeprefix(READ_AS["bar before a name"])
    return cells if any(cell.column for cell in cells) else []


def _shared(cells: Sequence[Cell], asked: set[str]) -> set[str]:
    return {word for cell in cells for word in cell.words & asked}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
