"""A question's answers, from each form in which a field can hold them."""

import ast
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from qa_lightning.data.files.columns import as_plain
from qa_lightning.data.notes import Kind
from qa_lightning.errors import QAError


class Label(NamedTuple):
    text: str
    start: int | None
    end: int | None = None  # only while the file has given offsets and no text
    notes: tuple[Kind, ...] = ()


class MarkedSpan(NamedTuple):
    """What was marked in an annotation tool, and the name that it was marked with."""

    start: int
    end: int
    name: str

    @property
    def label(self) -> Label:
        return Label("", self.start, self.end)


def labels_of(answers: Any, starts: Any, place: str) -> list[Label]:
    """From a text, a number, a dict with `text`, a marked span, or lists of any of those."""
    answers, starts = as_plain(answers), as_plain(starts)
    if isinstance(answers, Mapping):
        keys = [key for key in ("text", "answer_text", "answer") if key in answers]
        if keys:
            start = answers.get("answer_start", answers.get("start"))
            return labels_of(answers[keys[0]], start, place)
        if span := as_span(answers):
            return [span.label]
        raise QAError(f"{place}: an answer has no `text` among {', '.join(map(str, answers))}")
    if not isinstance(starts, list | tuple):
        starts = [] if starts is None else [starts]
    if not isinstance(answers, list | tuple):
        start = as_offset(starts[0]) if starts else None
        return [Label(as_text(answers, f"{place}: answer"), start)]
    if starts and answers and len(starts) != len(answers):
        raise QAError(f"{place}: {len(answers)} answer texts but {len(starts)} answer_start values")
    labels = []
    for answer, start in zip(answers, starts or [None] * len(answers), strict=False):
        span = None if isinstance(answer, Mapping) else as_span(answer)
        labels += [span.label] if span else labels_of(answer, start, place)
    return labels


def as_span(value: Any) -> MarkedSpan | None:
    match as_plain(value):
        case [int(start), int(end)]:
            return MarkedSpan(start, end, "")
        case [int(start), int(end), str(name)]:
            return MarkedSpan(start, end, name)
        case (
            {"start": int(start), "end": int(end)}
            | {"start_offset": int(start), "end_offset": int(end)}
            | {"answer_start": int(start), "answer_end": int(end)}
        ):
            return MarkedSpan(start, end, str(value.get("label", "")))
    return None


def written_out(cell: Any) -> Any:
    """A list or dict, as pandas and `datasets` print one into a sheet's cell."""
    if not (isinstance(cell, str) and cell.startswith(("[", "{")) and len(cell) < 100_000):
        return cell
    # NumPy's `array([...], dtype=object)`, and its strings without commas between them.
    string = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d+)(\s+(?=['"\d]))?"""
    pattern = rf"{string}|array(?=\()|,\s*dtype=[^)]*"
    tidy = re.sub(pattern, lambda found: f"{found[1]}," if found[2] else found[1] or "", cell)
    try:
        return ast.literal_eval(tidy)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell


def as_text(value: Any, place: str) -> str:
    if isinstance(value, Mapping | list | tuple | set | bytes):
        raise QAError(f"{place}: expected text, not {type(value).__name__}")
    return "" if value is None else str(value)


def as_offset(value: Any) -> int | None:
    try:
        return int(number) if (number := float(value)).is_integer() else None
    except (OverflowError, TypeError, ValueError):
        return None
