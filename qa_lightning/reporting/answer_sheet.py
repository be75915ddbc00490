"""The user's rows with our answers beside them, for a spreadsheet."""

import json
from collections.abc import Sequence
from typing import Any

from qa_lightning.data.files.layouts import Row
from qa_lightning.data.files.records import SheetRow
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


def _cell(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)
