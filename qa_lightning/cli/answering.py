"""`qa predict`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import check_output, remark, remark_on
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
) -> None:
    """Answer a file of questions, in SQuAD's official form or as a sheet."""
    from qa_lightning.atomic import write_json, write_text
    from qa_lightning.data.files.columns import Columns
    from qa_lightning.data.files.examples import read_rows
    from qa_lightning.data.notes import Kind, of_kinds
    from qa_lightning.reporting.answer_sheet import answer_sheet

    if (suffix := output.suffix.lower()) not in (".json", ".csv", ".tsv"):
        raise QAError(f"{output}: the name must end in .json, .csv or .tsv")
    engine = load()
    check_output(output, [questions, *engine.files])
    if suffix != ".json":
        if not (rows := read_rows(questions, Columns(columns), labelled=False)):
            raise QAError(f"{questions}: it holds no questions")
        corpus = engine.one_for_each(rows)
        write_text(
            output,
            answer_sheet(rows, engine.answer(corpus, top=top, distinct=distinct), suffix == ".tsv"),
        )
    elif details or top > 1:
        corpus = engine.read(questions, columns)
        found = zip(corpus.examples, engine.answer(corpus, top=top, distinct=distinct), strict=True)
        write_json(output, {example.id: list(map(asdict, answers)) for example, answers in found})
    else:
        corpus = engine.read(questions, columns)
        write_json(output, {name: x.text for name, x in engine.best_answers(corpus).items()})
    remark_on(questions, of_kinds(corpus.notes, Kind.NO_ID, Kind.UNUSABLE))
    remark(engine.fallbacks(corpus))
    print(f"Wrote {output}. Questions answered: {corpus.usable.sum():,}")


COMMANDS = [predict]
