"""Reads any system's predictions, and finds the questions that they answer."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from qa_lightning.data.files.columns import ColumnNames, Columns
from qa_lightning.data.files.examples import Example
from qa_lightning.data.files.identity import comparable, content_id, content_id_in
from qa_lightning.data.files.labels import as_offset
from qa_lightning.data.files.records import read_records
from qa_lightning.data.files.sheets import OUR_COLUMN, SheetRow
from qa_lightning.errors import QAError, about
from qa_lightning.storage.migrations import question_named_by_row

NAMED = ("prediction_text", "prediction")
TEXT = (*NAMED, "text", "answer")


class Prediction(NamedTuple):
    place: str
    text: str | None
    start: int | None  # in the context, if the file says
    id: str = ""
    question: str = ""
    context: str | None = None  # None if the file has no contexts


def read_predictions(
    path: Path, examples: Sequence[Example] = (), columns: ColumnNames = None
) -> dict[str, str]:
    """The texts of `match_predictions`."""
    found = match_predictions(path, examples, columns)
    return {name: each.text or "" for name, each in found.items()}


def match_predictions(
    path: Path, examples: Sequence[Example], columns: ColumnNames = None
) -> dict[str, Prediction]:
    """By the ids of `examples`, which are all the questions of a file, in order.

    A prediction that answers none of them keeps its own name. A null is no prediction, and of a
    list of answers the likeliest counts.
    """
    found, questions = _read(path, Columns(columns)), _Questions(examples)
    matched: dict[str, Prediction] = {}
    with about(path):
        pairs = [
            (name, each)
            for each in _in_order_if_bare(found, examples)
            for name in questions.answered_by(each)
        ]
    named = {name for name, each in pairs if name == each.id}
    for name, each in pairs:
        if name == each.id or name not in named:  # a question's own id goes before its twin's
            first = matched.setdefault(name, each)
            if comparable(first.text or "") != comparable(each.text or ""):
                cause = f"its question has two predictions; the other is at {first.place}"
                raise QAError(f"{path}: {each.place}: {cause}")
    return {name: each for name, each in matched.items() if each.text is not None}


def check_some_match(
    path: Path, predictions: Collection[str], examples: Sequence[Example], source: object
) -> None:
    if not any(example.id in predictions for example in examples):
        raise QAError(f"{path}: none of its predictions is for a question of {source}")


class _Questions:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples, self.by_id = examples, {example.id: example for example in examples}

    @cached_property
    def by_content(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for example in self.examples:
            found[content_id(example.question, example.context)].append(example.id)
        return found

    @cached_property
    def by_question(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for example in self.examples:
            found[comparable(example.question)].append(example.id)
        return found

    def answered_by(self, prediction: Prediction) -> list[str]:
        """Their ids. The texts count for more than an id, which a spreadsheet may have changed."""
        name = prediction.id
        if prediction.context is not None:
            content = content_id(prediction.question, prediction.context)
            alike = self.by_content.get(content, [])
            return [name] if name in alike else alike or [name or content]
        if own_content := content_id_in(name):
            return self.by_content.get(own_content, [name])
        if name in self.by_id:
            return [name]
        if prediction.question:
            return self._asking(prediction) or [name or prediction.place]
        return [question_named_by_row(name, prediction.text or "", self.examples) or name]

    def _asking(self, prediction: Prediction) -> list[str]:
        names = self.by_question.get(comparable(prediction.question), [])
        if len({self.by_id[name].context for name in names}) > 1:
            cause = "its question is asked of several contexts; give it an id or its context"
            raise QAError(f"{prediction.place}: {cause}")
        return names


def _in_order_if_bare(found: list[Prediction], examples: Sequence[Example]) -> list[Prediction]:
    """A column of answers and nothing else has only its order to go by."""
    if not found or any(each.id or each.question or each.context for each in found):
        return found
    if len(found) != len(examples):
        raise QAError(
            f"has {len(found):,} predictions for {len(examples):,} questions, and no id or "
            "question to match them by"
        )
    return [each._replace(id=example.id) for each, example in zip(found, examples, strict=True)]


def _read(path: Path, columns: Columns) -> list[Prediction]:
    def is_header(cells: list[str]) -> bool:
        return columns.are_among(cells, "id") or bool(set(NAMED) & set(cells))

    found: list[Prediction] = []
    for place, value in read_records(path, is_header):
        try:
            found += _predictions(value, place, columns)
        except QAError as error:
            raise QAError(f"{path}: {error}") from error
        except RecursionError:
            raise QAError(f"{path}: {place}: nested too deeply") from None
    return found


def _predictions(value: Any, place: str, columns: Columns) -> Iterator[Prediction]:
    is_list = isinstance(value, list)
    for n, record in enumerate(value if is_list else [value], 1):
        at = f"record {n}" if is_list else place
        if isinstance(record, dict) and (row := _row(record, at, columns)):
            yield row
        elif type(value) is dict and not value.keys() & {"question", "context"}:
            for name, answer in value.items():
                yield Prediction(repr(name), *_best(answer, repr(name)), name)
        else:
            expected = "ids with their answers, or `prediction_text` beside an id or a question"
            raise QAError(f"{at}: expected {expected}")


def _row(record: dict[Any, Any], place: str, columns: Columns) -> Prediction | None:
    def cell(role: str) -> str:
        value = columns.get(record, role, place)
        return "" if value is None else str(value)

    has_id, has_question = (columns.are_among(record, role) for role in ("id", "question"))
    # Beside a question, `answer` would be the gold one.
    key = _answer_key(record, TEXT if has_id and not has_question else NAMED)
    if not key or not (has_id or has_question or isinstance(record, SheetRow)):
        return None
    if not (has_id or has_question or all(OUR_COLUMN.match(name) for name in record)):
        raise QAError(f"{place}: no id, and {columns.lacking('question', record)}")
    context = cell("context") if columns.are_among(record, "question", "context") else None
    return Prediction(place, *_under(key, record, place), cell("id"), cell("question"), context)


def _best(answer: Any, place: str) -> tuple[str | None, int | None]:
    """Its text and its start."""
    match answer:
        case [*several]:
            return _best(max(several, key=_likelihood, default=None), place)
        case dict() if key := _answer_key(answer, TEXT):
            return _under(key, answer, place)
        case dict():
            raise QAError(f"{place}: expected an answer's text, as in a predictions file")
        case float() if answer.is_integer():
            return str(int(answer)), None
    return None if answer is None or answer != answer else str(answer), None


def _under(key: str, record: dict[Any, Any], place: str) -> tuple[str | None, int | None]:
    text, start = _best(record[key], place)
    # Beside a question, `start` would be the gold answer's.
    beside = record.get(f"{key}_start", None if "question" in record else record.get("start"))
    return text, as_offset(beside) if start is None else start


def _answer_key(record: dict[Any, Any], names: Sequence[str]) -> str | None:
    """Our newest column, or else the first of `names` that it has.

    Each `qa predict` on a sheet that has predictions adds a `new_` to its columns' names.
    """
    ours = (key for key in map(str, record) if re.fullmatch("(new_)+prediction", key))
    return max(ours, key=len, default=None) or next((key for key in names if key in record), None)


def _likelihood(answer: Any) -> float:
    match answer:
        case {"probability": float(x) | int(x)} | {"score": float(x) | int(x)}:
            return x
    return 0
