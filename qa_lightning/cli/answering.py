"""`qa predict`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import remark_on
from qa_lightning.cli.outputs import Force, check_not_an_input, check_output
from qa_lightning.errors import QAError


@options.with_a_model
def predict(
    load: options.Load,
    questions: Annotated[Path, Argument(help="A file of questions. It needs no answers.")],
    output: Annotated[Path, Option(help="The .json, .csv, .tsv or .xlsx file to write.")] = Path(
        "predictions.json"
    ),
    details: Annotated[bool, Option("--details", help="Add offsets and probabilities.")] = False,
    top: Annotated[int, Option(min=1, help="The number of answers for each question.")] = 1,
    distinct: options.Distinct = False,
    columns: options.ColumnNames = None,
    force: Force = False,
) -> None:
    """Answer a file of questions, in SQuAD's official form or as a sheet."""
    from qa_lightning.atomic import atomic_write, write_json, write_text
    from qa_lightning.data.files.columns import TEXTS, Columns, check_columns
    from qa_lightning.data.files.examples import read_rows
    from qa_lightning.data.files.workbooks import is_untouched
    from qa_lightning.data.notes import Kind, of_kinds
    from qa_lightning.reporting.answer_sheet import (
        answer_sheet,
        answer_workbook,
        can_be_replaced,
        check_for_a_workbook,
    )
    from qa_lightning.storage.predictions import is_our_json

    as_sheet = output.suffix.lower() in (".csv", ".tsv", ".xlsx")
    rows = read_rows(questions, Columns(columns), labelled=False) if as_sheet else []
    if as_sheet and not rows:
        raise QAError(f"{questions}: it holds no questions")

    def is_our_sheet(path: Path) -> bool:
        return can_be_replaced(path, rows, columns)

    def is_our_workbook(path: Path) -> bool:
        return is_untouched(path) and is_our_sheet(path)

    sheets = {".csv": is_our_sheet, ".tsv": is_our_sheet, ".xlsx": is_our_workbook}
    ending = check_output(output, {".json": is_our_json, **sheets}, force, [questions])
    if ending == ".xlsx":
        check_for_a_workbook(output, rows)
    engine = load()
    check_not_an_input(output, engine.files)
    if as_sheet:
        corpus = engine.one_for_each(rows)
        answers = engine.answer(corpus, top=top, distinct=distinct)
        if ending == ".xlsx":
            with atomic_write(output) as file:
                file.write(answer_workbook(rows, answers))
        else:
            write_text(output, answer_sheet(rows, answers, tabs=ending == ".tsv"))
    else:
        corpus = engine.read(questions, columns)
        check_columns(columns, {questions: corpus.fields}, (*TEXTS, "id"))
        found = zip(corpus.examples, engine.answer(corpus, top=top, distinct=distinct), strict=True)
        if details or top > 1:
            write_json(output, {e.id: list(map(asdict, each)) for e, each in found})
        else:
            write_json(output, {e.id: best.text for e, (best,) in found})
    remark_on(questions, of_kinds(corpus.notes, Kind.NO_ID, Kind.UNUSABLE))
    stream = sys.stdout if output.is_file() else sys.stderr  # a pipe may be standard output itself
    print(f"Wrote {output}. Questions answered: {corpus.usable.sum():,}", file=stream)


COMMANDS = [predict]
