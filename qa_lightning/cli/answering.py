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
    output: Annotated[Path, Option(help="The .json, .csv or .tsv file to write.")] = Path(
        "predictions.json"
    ),
    details: Annotated[bool, Option("--details", help="Add offsets and probabilities.")] = False,
    top: Annotated[int, Option(min=1, help="The number of answers for each question.")] = 1,
    distinct: options.Distinct = False,
    columns: options.ColumnNames = None,
    force: Force = False,
) -> None:
    """Answer a file of questions, in SQuAD's official form or as a sheet."""
    from qa_lightning.atomic import write_json, write_text
    from qa_lightning.data.files.columns import TEXTS, Columns, check_columns
    from qa_lightning.data.files.examples import read_rows
    from qa_lightning.data.files.predictions import is_our_json
    from qa_lightning.data.notes import Kind, of_kinds
    from qa_lightning.reporting.answer_sheet import answer_sheet, can_be_replaced

    as_sheet = output.suffix.lower() in (".csv", ".tsv")
    rows = read_rows(questions, Columns(columns), labelled=False) if as_sheet else []
    if as_sheet and not rows:
        raise QAError(f"{questions}: it holds no questions")

    def is_our_sheet(path: Path) -> bool:
        return can_be_replaced(path, rows, columns)

    kinds = {".json": is_our_json, ".csv": is_our_sheet, ".tsv": is_our_sheet}
    ending = check_output(output, kinds, force, [questions])
    engine = load()
    check_not_an_input(output, engine.files)
    if as_sheet:
        corpus = engine.one_for_each(rows)
        answers = engine.answer(corpus, top=top, distinct=distinct)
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
