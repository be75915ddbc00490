"""Reads question files: SQuAD's nested JSON or flat records, plain or gzipped."""

import gzip
import json
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from qa_lightning.errors import QAError

UNANSWERABLE = "questions without an answer, left out of training and scores"
NO_ID = "questions without an id, named question-N by their place"
MOVED = "answers moved to the nearest occurrence of their text"
LOCATED = "answers without an answer_start, placed at the first occurrence of their text"
NOT_FOUND = "answers that are not in their context, scored but not trained on"
BLANK = "blank answers, ignored"

Label = str | int | float
Shape = TypeVar("Shape")


class Example(Struct, array_like=True, gc=False):
    id: str
    article: str  # what a holdout keeps together
    context: str
    question: str
    answers: list[str]  # empty if it is unanswerable or unlabelled
    span: tuple[int, int] | None  # the characters of the first answer that is in the context


class _Answer(Struct):
    text: Label | None
    answer_start: int | None = None


class _Columns(Struct):
    """How Hugging Face `datasets` writes answers."""

    text: list[Label | None]
    answer_start: list[int | None] | None = None


class _Question(Struct, kw_only=True):
    question: str
    id: Label | None = None
    answers: list[_Answer] | _Columns | None = None
    is_impossible: bool | None = None


class _Record(_Question, kw_only=True):
    context: str
    title: Label | None = None


class _Paragraph(Struct):
    context: str
    qas: list[_Question]


class _Article(Struct):
    paragraphs: list[_Paragraph]
    title: Label | None = None


class _Nested(Struct):
    data: list[_Article]


def decode(data: bytes, source: object) -> str:
    """Line ends are kept as they are, so that offsets count the file's own characters."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise QAError(f"{source}: byte {error.start} is not UTF-8; save it as UTF-8") from error


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return decode(gzip.decompress(data) if path.suffix == ".gz" else data, path)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise QAError(f"{path}: broken gzip file: {error}") from error
    except OSError as error:
        raise QAError(f"{path}: {error.strerror}") from error


def read_json(path: Path) -> list[tuple[int, Any]]:
    """The file's JSON values, each with its line: one in a document, many in JSON Lines."""
    text, decoder, content = read_text(path), json.JSONDecoder(), re.compile(r"\S")
    values, line, counted, end = [], 1, 0, 0
    while found := content.search(text, end):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise QAError(f"{path}: {place}: not valid JSON: {error.msg}") from error
        except (RecursionError, ValueError) as error:
            raise QAError(
                f"{path}: line {line}: nested too deeply, or a number is too long"
            ) from error
        values.append((line, value))
    if not values:
        raise QAError(f"{path}: the file is empty")
    return values


def read_predictions(path: Path) -> dict[str, str]:
    """A predictions file in SQuAD's official form."""
    values = read_json(path)
    predictions = values[0][1]
    if len(values) > 1 or not isinstance(predictions, dict):
        raise QAError(f"{path}: expected one JSON object that maps question ids to answers")
    for key, answer in predictions.items():
        if not isinstance(answer, Label):
            raise QAError(f"{path}: {key!r}: expected an answer's text, as in a predictions file")
    return {key: str(answer) for key, answer in predictions.items()}


def read_examples(path: Path) -> tuple[list[Example], Counter[str]]:
    """Every question of the file, and a count of each kind of repair and omission."""
    examples: list[Example] = []
    notes: Counter[str] = Counter()
    places: dict[str, str] = {}
    for place, article, context, asked in _questions(path):
        name = "" if asked.id is None else str(asked.id)
        notes[NO_ID] += not name
        name = name or f"question-{len(examples) + 1}"
        if name in places:
            raise QAError(f"{path}: {place}: the id {name!r} is already used at {places[name]}")
        places[name] = place
        for field, text in (("context", context), ("question", asked.question)):
            if not text.strip():
                raise QAError(f"{path}: {place}: the {field} is empty")

        answers, spans = [], []
        for answer in _answers(asked, f"{path}: {place}"):
            text = "" if answer.text is None else str(answer.text)
            if not text.strip():
                notes[BLANK] += 1
                continue
            answers.append(text)
            spans.append(_locate(text, answer.answer_start, context, notes))
        notes[UNANSWERABLE] += not answers
        span = next(filter(None, spans), None)
        examples.append(Example(name, article, context, asked.question, answers, span))
    if not examples:
        raise QAError(f"{path}: the file holds no questions")
    return examples, +notes


def _questions(path: Path) -> Iterator[tuple[str, str, str, _Question]]:
    """Each question's place in the file, article, context and own fields."""

    def check(value: Any, shape: type[Shape], place: str) -> Shape:
        try:
            return msgspec.convert(value, shape, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise QAError(f"{path}: {place}: {error}") from error

    values = read_json(path)
    first = values[0][1]
    match first:
        case {"data": [{"question": _}, *_] as wrapped}:  # records, as `datasets` reads a field
            first = wrapped
    if len(values) == 1 and isinstance(first, dict) and "question" not in first:
        for a, article in enumerate(check(first, _Nested, "not in SQuAD's form").data):
            title = str(article.title or f"untitled article {a}")
            for p, paragraph in enumerate(article.paragraphs):
                for q, asked in enumerate(paragraph.qas):
                    yield f"data[{a}].paragraphs[{p}].qas[{q}]", title, paragraph.context, asked
        return
    records = [(f"line {line}", value) for line, value in values]
    if len(values) == 1 and isinstance(first, list):
        records = [(f"record {n}", value) for n, value in enumerate(first, 1)]
    for place, value in records:
        record = check(value, _Record, place)
        yield place, str(record.title or record.context), record.context, record


def _answers(asked: _Question, place: str) -> list[_Answer]:
    if asked.is_impossible or asked.answers is None:
        return []
    if isinstance(asked.answers, list):
        return asked.answers
    texts = asked.answers.text
    starts = asked.answers.answer_start or [None] * len(texts)
    if len(starts) != len(texts):
        raise QAError(f"{place}: {len(texts)} answer texts but {len(starts)} answer_start values")
    return list(map(_Answer, texts, starts))


def _locate(
    text: str, start: int | None, context: str, notes: Counter[str]
) -> tuple[int, int] | None:
    if start is not None and start >= 0 and context.startswith(text, start):
        return start, start + len(text)
    # Tools rewrite line ends and accents in one field and not in the other.
    spellings = [text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)]
    pattern = "|".join(r"\s+".join(map(re.escape, each.split())) for each in spellings)
    found = [match.span(1) for match in re.finditer(f"(?=({pattern}))", context)]
    notes[NOT_FOUND if not found else LOCATED if start is None else MOVED] += 1
    return min(found, key=lambda span: abs(span[0] - (start or 0)), default=None)
