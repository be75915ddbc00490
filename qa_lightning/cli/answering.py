"""`qa predict` and `qa export`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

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
    from qa_lightning.inference.engine import Engine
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


def export(
    run: Annotated[Path, Argument(help="A run folder or checkpoint.")],
    output: Annotated[
        Path, Option(help="The .pt or .onnx file to write. ONNX needs no torch.")
    ] = Path("model.pt"),
    words: Annotated[
        int, Option(min=0, help="Also include vectors for this many common words.")
    ] = 30_000,
    int8: Annotated[bool, Option("--int8", help="Quantise an ONNX model to 8 bits.")] = False,
    vectors: options.VectorFile = None,
    plugins: options.Plugins = None,
) -> None:
    """Write a model as one file that works on another machine."""
    from qa_lightning.inference.engine import Engine

    as_onnx = output.suffix.lower() == ".onnx"
    if int8 and not as_onnx:
        raise QAError("--int8: goes with an ONNX model, as in --output model.onnx")
    if run.suffix.lower() == ".onnx":
        raise QAError(f"{run}: an ONNX model only answers; name the run that it came from")
    options.load_plugins(plugins)
    engine = Engine([run], vectors=vectors)
    (member,) = engine.members
    check_output(output, engine.files)

    saved: Any = member.saved
    if as_onnx:  # these import torch, which the engine has found to be there
        from qa_lightning.onnx.export import export as write_onnx

        added = write_onnx(saved, member.vectors, output, words, int8)
    else:
        from qa_lightning.storage.export import export as write_model

        added = write_model(saved, member.vectors, output, words)
    if member.lacks_vector_file and not added:
        remark(
            [f"{run}: its vector file is not available, so only the training words are included"]
        )
    line = f"Wrote {output}: {output.stat().st_size / 1e6:.1f} MB"
    if not engine.subwords:
        line += f", with {len(saved.vocabulary.words):,} training words and {added:,} others"
    print(line)
