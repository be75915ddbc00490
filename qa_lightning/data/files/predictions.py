"""Reads any system's predictions."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from qa_lightning.data.files.examples import id_by_place
from qa_lightning.data.files.records import SheetRow, read_records
from qa_lightning.errors import QAError

NAMED = ("prediction_text", "prediction")
TEXT = (*NAMED, "text", "answer")


def read_predictions(path: Path) -> dict[str, str]:
    """By id. A null is no prediction, and of several for one question the likeliest counts."""
    found: dict[str, str | None] = {}
    for place, value in read_records(path, lambda cells: bool({"id", *NAMED} & set(cells))):
        if isinstance(value, SheetRow) and not value.get("id") and _answer_key(value, NAMED):
            value["id"] = id_by_place(len(found) + 1)
        try:
            for name, answer in _pairs(value, f"{path}: {place}"):
                if name in found:
                    raise QAError(f"{path}: {name!r}: has two predictions")
                found[name] = _text(answer, f"{path}: {name!r}")
        except RecursionError:
            raise QAError(f"{path}: {place}: nested too deeply") from None
    return {name: text for name, text in found.items() if text is not None}


def _pairs(value: Any, place: str) -> Iterator[tuple[str, Any]]:
    for record in value if isinstance(value, list) else [value]:
        match record:
            # Beside a question, `answer` would be the gold one.
            case {"id": name} if _answer_key(record, NAMED if "question" in record else TEXT):
                yield str(name), record
            case dict() if record is value and not record.keys() & {"question", "context"}:
                yield from record.items()
            case _:
                expected = "ids with their answers, or `id` and `prediction_text`"
                raise QAError(f"{place}: expected {expected}")


def _text(answer: Any, place: str) -> str | None:
    match answer:
        case [*several]:
            return _text(max(several, key=_likelihood, default=None), place)
        case dict() if key := _answer_key(answer, TEXT):
            return _text(answer[key], place)
        case dict():
            raise QAError(f"{place}: expected an answer's text, as in a predictions file")
        case float() if answer.is_integer():
            return str(int(answer))
    return None if answer is None or answer != answer else str(answer)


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
