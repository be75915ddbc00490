"""The user's rows with our answers beside them, for a spreadsheet."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from qa_lightning.data.files.columns import ColumnNames, Columns
from qa_lightning.data.files.examples import read_rows
from qa_lightning.data.files.identity import comparable, content_id
from qa_lightning.data.files.layouts import Row, as_offset
from qa_lightning.data.files.records import OUR_COLUMN, SheetRow
from qa_lightning.errors import QAError
from qa_lightning.inference.answers import Answer
from qa_lightning.reporting.tables import Table

OURS = ("", "_start", "_end", "_score")


def answer_sheet(rows: Sequence[Row], answers: Sequence[Sequence[Answer]], tabs: bool) -> str:
    """With the delimiter of the sheet that the rows came from, unless `tabs` are asked for."""
    theirs = list(dict.fromkeys(name for row in rows for name in row.cells))
    delimiter = rows[0].cells.delimiter if isinstance(rows[0].cells, SheetRow) else ","
    delimiter = "\t" if tabs else delimiter.replace("\t", ",")
    point = "," if delimiter == ";" else "."  # where semicolons part cells, commas are decimal
    top, stem = max(map(len, answers)), "prediction"
    while any(str(name).startswith(stem) for name in theirs):
        stem = f"new_{stem}"
    ranks = ["", *(f"_{n}" for n in range(2, top + 1))]
    ours = [f"{stem}{rank}{ending}" for rank in ranks for ending in OURS]
    lines = []
    for row, found in zip(rows, answers, strict=True):
        try:
            line = [_cell(row.cells.get(name)) for name in theirs]
        except RecursionError:
            raise QAError(f"{row.place} of the questions: nested too deeply") from None
        for each in found:
            line += [
                each.text,
                str(each.start),
                str(each.end),
                f"{each.score:.4f}".replace(".", point),
            ]
        lines.append(line + [""] * (len(theirs) + len(ours) - len(line)))
    return Table([*map(str, theirs), *ours], lines).csv(delimiter, numbers=True)


def can_be_replaced(sheet: Path, rows: Sequence[Row], names: ColumnNames) -> bool:
    """Whether we wrote it, and answering `rows` in its place would lose nobody's labels.

    People label in the sheet of answers itself: in a column of their own, or over our answers.
    """
    columns = Columns(names)
    old = read_rows(sheet, columns, labelled=False)
    stems = [name.removesuffix("_score") for name in (old[0].cells if old else [])]
    stems = [s for s in stems if OUR_COLUMN.fullmatch(s) and f"{s}_score" in old[0].cells]
    if not stems or any(_is_corrected(row, stem) for row in old for stem in stems):
        return False
    return set(_labels(old, columns)) <= set(_labels(rows, columns))


def _is_corrected(row: Row, stem: str) -> bool:
    start, end = (as_offset(row.cells.get(stem + ending)) or 0 for ending in ("_start", "_end"))
    return comparable(row.cells[stem]) != comparable(row.context[start:end])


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
    return "" if value is None else str(value)
