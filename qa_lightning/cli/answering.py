"""`qa predict` and `qa export`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import check_output, remark, remark_on
from qa_lightning.errors import QAError


def predict(
    runs: options.Runs,
    questions: Annotated[Path, Argument(help="A data file. It needs no answers.")],
    output: Annotated[Path, Option(help="A .json, .csv or .tsv file.")] = Path("predictions.json"),
    details: Annotated[bool, Option("--details", help="Add offsets and probabilities.")] = False,
    top: Annotated[int, Option(min=1, help="Answers for each question, with details.")] = 1,
    distinct: options.Distinct = False,
    min_score: options.MinScore = None,
    columns: options.ColumnNames = None,
    search: options.SearchName = None,
    max_tokens: options.MaxTokens = None,
    width: options.Width = None,
    vectors: options.VectorFile = None,
    device: options.Device = "cpu",
    plugins: options.Plugins = None,
) -> None:
    """Answer a file of questions, in SQuAD's official form or as a sheet."""
    from qa_lightning.atomic import write_json, write_text
    from qa_lightning.data.files.columns import Columns
    from qa_lightning.data.files.examples import NO_ID, read_rows
    from qa_lightning.inference.engine import Engine
    from qa_lightning.reporting.answer_sheet import answer_sheet

    options.load_plugins(plugins)
    engine = Engine(runs, search, max_tokens, width, vectors, device, min_score)
    check_output(output, [questions, *engine.files])
    if (suffix := output.suffix.lower()) in (".csv", ".tsv"):
        if not (rows := read_rows(questions, Columns(columns), labelled=False)):
            raise QAError(f"{questions}: it holds no questions")
        corpus = engine.one_for_each(rows)
        write_text(
            output, answer_sheet(rows, engine.answer(corpus, top, distinct), suffix == ".tsv")
        )
    elif details or top > 1:
        corpus = engine.read(questions, columns)
        found = zip(corpus.examples, engine.answer(corpus, top, distinct), strict=True)
        write_json(output, {example.id: list(map(asdict, answers)) for example, answers in found})
    else:
        corpus = engine.read(questions, columns)
        write_json(output, engine.predictions(corpus))
    remark_on(
        questions, {k: n for k, n in corpus.notes.items() if k.startswith((NO_ID, "unusable"))}
    )
    remark(engine.fallbacks(corpus))
    if suffix not in (".json", ".csv", ".tsv"):
        remark([f"{output}: holds JSON, whatever its name; for a sheet, name a .csv or .tsv file"])
    print(f"Wrote {output}. Questions answered: {corpus.usable.sum():,}")


def export(
    run: Annotated[Path, Argument(help="A run folder or checkpoint.")],
    output: Annotated[Path, Option(help="A .pt file, or .onnx to answer without torch.")] = Path(
        "model.pt"
    ),
    words: Annotated[int, Option(min=0, help="Common words to add to the training ones.")] = 30_000,
    int8: Annotated[bool, Option("--int8", help="Quantise an ONNX model.")] = False,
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
        from qa_lightning.onnx import export

        added = export.export(member, output, words, int8)
    else:
        from qa_lightning.storage.export import export as write_model

        added = write_model(saved, member.vectors, output, words)
    if member.lacks_vector_file and not added:
        remark([f"{run}: its vector file is not at hand, so only the training words are included"])
    held = f", with {len(saved.vocabulary.words):,} training words and {added:,} others"
    print(f"Wrote {output}: {output.stat().st_size / 1e6:.1f} MB{held * (not engine.subwords)}")
