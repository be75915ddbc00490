"""`qa predict`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import remark_on
from qa_lightning.cli.outputs import Force, Output
from qa_lightning.errors import QAError


@options.with_a_model
def predict(
    load: options.Load,
    questions: Annotated[Path, Argument(help="A file of questions. It needs no answers.")],
    output: Annotated[Path, Option(help="The .json, .csv, .tsv or .xlsx file to write.")] = Path(
        "predictions.json"
    ),
    documents: options.DocumentPaths = None,
    details: Annotated[bool, Option("--details", help="Add offsets and probabilities.")] = False,
    top: Annotated[int, Option(min=1, help="The number of answers for each question.")] = 1,
    distinct: options.Distinct = False,
    columns: options.ColumnNames = None,
    force: Force = False,
) -> None:
    """Answer a file of questions, in SQuAD's official form or as a sheet.

    With --documents, the questions need no contexts, and each answer comes with its file.
    """
    from qa_lightning.data.files.columns import TEXTS, Columns, check_columns
    from qa_lightning.data.files.examples import read_rows
    from qa_lightning.data.notes import Kind, of_kinds
    from qa_lightning.reporting.answer_sheet import (
        answer_sheet,
        answer_workbook,
        check_for_a_workbook,
        keeps_every_label,
    )

    as_sheet = output.suffix.lower() in (".csv", ".tsv", ".xlsx")
    names = Columns(columns, needs_context=not documents)
    rows = read_rows(questions, names, labelled=False) if as_sheet else []
    if as_sheet and not rows:
        raise QAError(f"{questions}: it holds no questions")
    target = Output(output, "answers", [".json", ".csv", ".tsv", ".xlsx"], force, [questions])
    if as_sheet and target.replaces_unasked and not keeps_every_label(output, rows, names):
        raise target.refusal(f"has labels or notes that {questions} lacks")
    if target.ending == ".xlsx":
        check_for_a_workbook(output, rows)
    engine = load()
    target.check_not_among(engine.files)
    read = options.read_documents(documents) if documents else None
    if as_sheet:
        corpus = engine.one_for_each(rows, names, read)
        answers = engine.answer(corpus, top=top, distinct=distinct)
        if target.ending == ".xlsx":
            target.write(answer_workbook(rows, answers, bool(documents)))
        else:
            target.write(answer_sheet(rows, answers, target.ending == ".tsv", bool(documents)))
    else:
        corpus = engine.read(questions, columns, read)
        check_columns(columns, {questions: corpus.fields}, (*TEXTS, "id"))
        found = zip(corpus.examples, engine.answer(corpus, top=top, distinct=distinct), strict=True)
        if details or documents or top > 1:
            target.write_json({e.id: list(map(asdict, each)) for e, each in found})
        else:
            target.write_json({e.id: best.text for e, (best,) in found})
    remark_on(questions, of_kinds(corpus.notes, Kind.NO_ID, Kind.UNUSABLE))
    stream = sys.stdout if output.is_file() else sys.stderr  # a pipe may be standard output itself
    print(f"Wrote {output}. Questions answered: {corpus.usable.sum():,}", file=stream)


COMMANDS = [predict]
