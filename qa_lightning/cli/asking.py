"""`qa ask` and `qa serve`."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import print_json, printable, read_documents, remark
from qa_lightning.cli.outputs import Force, Output
from qa_lightning.errors import QAError, complain
from qa_lightning.shipped import BUILTIN_TORCH, is_builtin

if TYPE_CHECKING:
    from qa_lightning.documents.collection import Documents
    from qa_lightning.documents.document import Document
    from qa_lightning.inference.answers import Answer
    from qa_lightning.inference.engine import Engine

STANDARD_INPUT = Path("-")


@options.with_a_model
def ask(
    load: options.Load,
    question: Annotated[
        str | None, Option(help="Without this, you are prompted for questions.")
    ] = None,
    context: Annotated[str | None, Option(help="The text to read.")] = None,
    context_file: Annotated[
        list[Path] | None,
        Option(
            help="A text, Markdown, PDF, Word, HTML or RTF file, or a folder. It can be repeated. "
            "The default is standard input."
        ),
    ] = None,
    documents: options.DocumentPaths = None,
    top: Annotated[int, Option(min=1, help="How many answers to give.")] = 1,
    distinct: options.Distinct = False,
    passages: options.Passages = None,
    as_json: options.AsJson = False,
) -> None:
    """Answer questions about a text, or from documents."""
    if documents and context is not None:
        raise QAError("--context and --documents: give one of them")
    files = [*(context_file or []), *(documents or [])]
    files = files or ([STANDARD_INPUT] if context is None else [])
    piped, read = files == [STANDARD_INPUT], _context(context, files, bool(passages or documents))
    engine = load()
    for asked in _typed_questions(piped) if question is None else [question]:
        try:
            answers = engine.ask(asked, read, top=top, distinct=distinct, passages=passages)
        except QAError as error:
            if question is not None:
                raise
            complain(error)
            continue
        if as_json:
            if piped or (files and isinstance(read, str)):
                source = None if piped else str(files[0])
                answers = [replace(x, source=source) if x.text else x for x in answers]
            print_json(asdict(answers[0]) if top == 1 else [asdict(each) for each in answers])
            continue
        for answer in answers:
            print(_shown(answer, read) if answer.text else _why_none(answer, engine), flush=True)


def inspect(
    question: Annotated[str, Option(help="The question to ask.")],
    run: Annotated[
        Path | None, Argument(help="A run folder, model file or hf:NAME. The default is builtin.")
    ] = None,
    context: Annotated[str | None, Option(help="The text to read.")] = None,
    context_file: Annotated[
        Path | None, Option(help="A document to read. The default is standard input.")
    ] = None,
    output: Annotated[Path, Option(help="The .pdf, .svg or .png file to write.")] = Path(
        "maps.pdf"
    ),
    force: Force = False,
    vectors: options.VectorFile = None,
    plugins: options.Plugins = None,
) -> None:
    """Draw where a model points and what it attends to, for one question."""
    from qa_lightning.inference.engine import Engine
    from qa_lightning.reporting.inspection_figure import draw

    if run is None or is_builtin(run):
        run = BUILTIN_TORCH  # as an ONNX model gives no attention
    target = Output(output, "maps", [".pdf", ".svg", ".png"], force, [run, context_file])
    text = _one_document(context, context_file).text
    options.load_plugins(plugins)
    target.write(draw(Engine([run], vectors=vectors).inspect(question, text), target.ending[1:]))
    print(f"Wrote {output}")


@options.with_a_model
def serve(
    load: options.Load,
    documents: options.DocumentPaths = None,
    host: Annotated[str, Option(help="Use 0.0.0.0 to let other machines connect.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="Use 0 for any free port.")] = 8000,
    passages: options.Passages = None,
) -> None:
    """Answer over HTTP, and on a page for the browser."""
    from qa_lightning.serving.server import Server

    with Server(host, port) as server:
        engine = load()
        read = read_documents(documents) if documents else None
        ready = f"Answering at {server.url}; Ctrl-C ends it."
        server.run(engine, read, passages, lambda: print(ready, flush=True))


def _context(text: str | None, files: list[Path], in_passages: bool) -> "str | Documents":
    """One file of prose is a plain context. Anything more is documents."""
    from qa_lightning.documents.collection import Documents
    from qa_lightning.documents.typed_tables import has_table
    from qa_lightning.documents.units import has_records

    named = text is None and files != [STANDARD_INPUT]
    if named and (len(files) > 1 or files[0].is_dir() or in_passages):
        return read_documents(files)
    document = _one_document(text, files[0] if files else None)
    is_prose = document.headings is None and not (has_records(document) or has_table(document.text))
    if text is not None or is_prose:
        return document.text
    return Documents.of(document)


def _one_document(text: str | None, file: Path | None) -> "Document":
    """From `--context`, a file or standard input. It is refused before the model is loaded."""
    from qa_lightning.data.text.tokenizer import check_not_empty
    from qa_lightning.documents.collection import unread_parts
    from qa_lightning.documents.document import Document
    from qa_lightning.documents.files import read_document, read_standard_input
    from qa_lightning.documents.worker import Worker

    if text is not None and file:
        raise QAError("--context and --context-file: give one of them")
    with Worker() as worker:
        if text is not None:
            document = Document("", text)
        elif file and file != STANDARD_INPUT:
            document = read_document(file, worker)
        else:
            if sys.stdin.isatty():
                remark(["Paste the context, then press Ctrl-D."])
            document = read_standard_input(worker)
    if cause := unread_parts(document):
        remark([f"skipped {document.source}: {cause}"])
    check_not_empty(document.text, f"{file}: the context" if file else "the context")
    return document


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


def _why_none(answer: "Answer", engine: "Engine") -> str:
    if engine.min_score and answer.score < 0.5:
        return f"(no answer: none has a probability of {engine.min_score:g} or more)"
    if engine.abstains:
        return f"(no answer: the text does not seem to hold one; probability {answer.score:.2f})"
    if engine.search.name == "greedy":
        return "(no answer: the sequence decoder stopped at its first step; try --search global)"
    return "(no answer: the text has no words)"


def _shown(answer: "Answer", read: "str | Documents") -> str:
    from qa_lightning.documents.document import Document
    from qa_lightning.documents.excerpts import around

    document = Document("", read) if isinstance(read, str) else read.document(answer.source or "")
    left, right = around(document, answer.start, answer.end, 300)
    opening, closing = "… " if left.is_cut else "", " …" if right.is_cut else ""
    parts = answer.text, opening + left.text.lstrip(), right.text + closing
    text, before, after = (
        re.sub(r"\s+", " ", printable(part).replace("\xad", "")) for part in parts
    )
    marked = typer.style(text, bold=True, reverse=True) if sys.stdout.isatty() else f"[{text}]"
    where = [] if isinstance(read, str) else [printable(answer.source or "")]
    if answer.page:
        where.append(f"page {answer.page}")
    where.append(f"characters {answer.start}-{answer.end}")
    return (
        f"{text}  (probability {answer.score:.2f}, {', '.join(where)})\n  {before}{marked}{after}"
    )


COMMANDS = [ask, inspect, serve]
