"""The user's rows with our answers beside them, for a spreadsheet."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from qa_lightning.data.files import workbooks
from qa_lightning.data.files.columns import Columns
from qa_lightning.data.files.examples import read_rows
from qa_lightning.data.files.identity import comparable, content_id
from qa_lightning.data.files.layouts import Row
from qa_lightning.data.files.sheets import OUR_COLUMN, SheetRow
from qa_lightning.data.files.workbooks import Typed
from qa_lightning.errors import QAError
from qa_lightning.inference.answers import Answer
from qa_lightning.reporting.tables import Table

OURS = ("", "_start", "_end", "_score")
PLACES = ("_source", "_page")  # of answers from documents
Answers = Sequence[Sequence[Answer]]  # for each row


def answer_sheet(rows: Sequence[Row], answers: Answers, tabs: bool, places: bool = False) -> str:
    """With the delimiter of the sheet that the rows came from, unless `tabs` are asked for."""
    delimiter = rows[0].cells.delimiter if isinstance(rows[0].cells, SheetRow) else ","
    delimiter = "\t" if tabs else delimiter.replace("\t", ",")
    point = "," if delimiter == ";" else "."  # where semicolons part cells, commas are decimal
    header, *lines = _beside(rows, answers, places, point)
    return Table(header, lines).csv(delimiter, numbers=True)


def answer_workbook(rows: Sequence[Row], answers: Answers, places: bool = False) -> bytes:
    return workbooks.workbook_of(_beside(rows, answers, places))


def check_for_a_workbook(output: Path, rows: Sequence[Row]) -> None:
    """Before they are answered. An answer is no longer than its context."""
    workbooks.check_installed(output)
    places = ["the header", *(row.place for row in rows)]
    for place, line in zip(places, _theirs(rows), strict=True):
        if not all(map(workbooks.fits_a_cell, line)):
            raise QAError(
                f"{output}: {place} of the questions has a text that is too long for Excel, whose "
                f"cells hold {workbooks.LONGEST_CELL:,} characters; write a .csv file"
            )


def _theirs(rows: Sequence[Row]) -> Iterator[list[str]]:
    """The header, and then each row."""
    names = list(dict.fromkeys(name for row in rows for name in row.cells))
    yield list(map(str, names))
    for row in rows:
        try:
            yield [_cell(row.cells.get(name)) for name in names]
        except RecursionError:
            raise QAError(f"{row.place} of the questions: nested too deeply") from None


def _beside(
    rows: Sequence[Row], answers: Answers, places: bool, point: str = "."
) -> Iterator[list[str]]:
    theirs, *lines = _theirs(rows)
    top, stem = max(map(len, answers)), "prediction"
    while any(name.startswith(stem) for name in theirs):
        stem = f"new_{stem}"
    ranks = ["", *(f"_{n}" for n in range(2, top + 1))]
    endings = OURS + PLACES if places else OURS
    header = [*theirs, *(f"{stem}{rank}{ending}" for rank in ranks for ending in endings)]
    yield header
    for line, found in zip(lines, answers, strict=True):
        for each in found:
            score = Typed(f"{each.score:.4f}".replace(".", point), round(each.score, 4), "0.0000")
            line += [each.text, _cell(each.start), _cell(each.end), score]
            line += [_cell(each.source), _cell(each.page)] if places else []
        yield line + [""] * (len(header) - len(line))


def keeps_every_label(sheet: Path, rows: Sequence[Row], columns: Columns) -> bool:
    """Whether `rows` have all that our `sheet` copied from its questions, which may be gone."""
    try:
        old = read_rows(sheet, Columns(columns.chosen, needs_context=False), labelled=False)
    except QAError:  # it was written with other columns
        return False
    return set(_labels(old, columns)) <= set(_labels(rows, columns))


def _labels(rows: Sequence[Row], columns: Columns) -> Iterator[tuple[str, str, str]]:
    """Whatever a row holds besides its question and our answers to it."""
    for row in rows:
        roles, asked = columns.roles(tuple(row.cells)), content_id(row.question, row.context)
        names = {*roles["id"], *roles["title"]}
        for name, value in row.cells.items():
            if name in names or value in (row.question, row.context):
                continue
            if (cell := comparable(_cell(value))) and not OUR_COLUMN.fullmatch(str(name)):
                yield asked, str(name), cell


def _cell(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if type(value) in (int, float) and abs(value) < 1e15 and f"{value:.15g}" == str(value):
        return Typed(str(value), value)  # Excel keeps all its digits
    if isinstance(value, str):
        return value
    return "" if value is None else str(value)
