"""`qa ask`, `qa predict` and `qa export`."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import check_output, print_json, printable, remark, remark_on
from qa_lightning.errors import QAError, complain

if TYPE_CHECKING:
    from qa_lightning.inference.engine import Answer


def ask(
    runs: options.Runs,
    question: Annotated[str | None, Option(help="Without one, it keeps asking for more.")] = None,
    context: Annotated[str | None, Option(help="The text to read.")] = None,
    context_file: Annotated[Path | None, Option(help="Default: standard input.")] = None,
    top: Annotated[int, Option(min=1, help="How many answers to give.")] = 1,
    distinct: options.Distinct = False,
    as_json: options.AsJson = False,
    search: options.SearchName = None,
    max_tokens: options.MaxTokens = None,
    width: options.Width = None,
    vectors: options.VectorFile = None,
    device: options.Device = "cpu",
    plugins: options.Plugins = None,
) -> None:
    """Answer questions about a text."""
    from qa_lightning.data.containers import decode, read_text
    from qa_lightning.data.tokenizer import tokenize

    if context is not None and context_file is not None:
        raise QAError("--context and --context-file: give one of them")
    piped = context is None and context_file in (None, Path("-"))
    if piped:
        if sys.stdin.isatty():
            remark(["Paste the context, then press Ctrl-D."])
        context = decode(sys.stdin.buffer.read(), "standard input")
    elif context is None:
        context = read_text(context_file or Path())
    tokenize(context, f"{context_file}: the context" if context_file else "the context")

    from qa_lightning.inference.engine import Engine, one_question  # after the quick refusals

    options.load_plugins(plugins)
    engine = Engine(runs, search, max_tokens, width, vectors, device)
    for asked in _typed_questions(piped) if question is None else [question]:
        try:
            corpus = one_question(asked, context, engine.tokenizer)
        except QAError as error:
            if question is not None:
                raise
            complain(error)
            continue
        (answers,) = engine.answer(corpus, top, distinct)
        remark(engine.fallbacks(corpus))
        if as_json:
            print_json(asdict(answers[0]) if top == 1 else [asdict(each) for each in answers])
            continue
        for answer in answers:
            _show(answer, context)


def _typed_questions(context_was_piped: bool) -> Iterator[str]:
    if context_was_piped:
        try:
            with Path("/dev/tty").open() as terminal:
                os.dup2(terminal.fileno(), 0)
        except OSError:
            raise QAError("--question: is needed with a piped context and no terminal") from None
    prompt = "Question (Ctrl-D ends): " if os.isatty(0) and sys.stdout.isatty() else ""
    if prompt and find_spec("readline"):
        import_module("readline")  # gives `input` its editing keys and history
    with suppress(EOFError):
        while True:
            if line := input(prompt).strip():
                yield line


def _show(answer: "Answer", context: str) -> None:
    from qa_lightning.data.tokenizer import sentence_around

    if not answer.text:
        print("(no answer: greedy search put the end before the start; try --search global)")
        return
    start, end = sentence_around(context, (answer.start, answer.end))
    before, text, after = (
        re.sub(r"\s+", " ", printable(part))
        for part in (context[start : answer.start], answer.text, context[answer.end : end])
    )
    marked = typer.style(text, bold=True, reverse=True) if sys.stdout.isatty() else f"[{text}]"
    print(f"{text}  (probability {answer.score:.2f}, characters {answer.start}-{answer.end})")
    print(f"  {before[-300:]}{marked}{after[:300]}", flush=True)


def predict(
    runs: options.Runs,
    questions: Annotated[Path, Argument(help="A data file. It needs no answers.")],
    output: Annotated[Path, Option(help="A .json, .csv or .tsv file.")] = Path("predictions.json"),
    details: Annotated[bool, Option("--details", help="Add offsets and probabilities.")] = False,
    top: Annotated[int, Option(min=1, help="Answers for each question, with details.")] = 1,
    distinct: options.Distinct = False,
    columns: options.ColumnNames = None,
    search: options.SearchName = None,
    max_tokens: options.MaxTokens = None,
    width: options.Width = None,
    vectors: options.VectorFile = None,
    device: options.Device = "cpu",
    plugins: options.Plugins = None,
) -> None:
    """Answer a file of questions, in SQuAD's official form or as a sheet."""
    from qa_lightning.data.columns import Columns
    from qa_lightning.data.examples import NO_ID, read_rows
    from qa_lightning.inference.engine import Engine
    from qa_lightning.reporting.answer_sheet import answer_sheet
    from qa_lightning.storage.atomic import write_json, write_text

    options.load_plugins(plugins)
    engine = Engine(runs, search, max_tokens, width, vectors, device)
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
    print(f"Wrote {output}. Questions answered: {corpus.usable.sum():,}")


def export(
    run: Annotated[Path, Argument(help="A run folder or checkpoint.")],
    output: Annotated[Path, Option(help="The file to write.")] = Path("model.pt"),
    words: Annotated[int, Option(min=0, help="Common words to add to the training ones.")] = 30_000,
    vectors: options.VectorFile = None,
    plugins: options.Plugins = None,
) -> None:
    """Write a model as one file that works on another machine."""
    from qa_lightning.inference.engine import Engine
    from qa_lightning.storage.export import export as write_model

    options.load_plugins(plugins)
    engine = Engine([run], vectors=vectors)
    (member,) = engine.members
    check_output(output, engine.files)
    added = write_model(member.saved, member.vectors, output, words)
    if member.lacks_vector_file and not added:
        remark([f"{run}: its vector file is not at hand, so only the training words are included"])
    print(
        f"Wrote {output}: {output.stat().st_size / 1e6:.1f} MB, with "
        f"{len(member.saved.vocabulary.words):,} training words and {added:,} others"
    )
