"""From records to rows: one small adapter for each way in which tools lay questions out."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from qa_lightning.data.files import annotation_tools
from qa_lightning.data.files.columns import TEXTS, Columns, reached
from qa_lightning.data.files.labels import Label, as_offset, as_text, labels_of, written_out
from qa_lightning.errors import QAError

TRUE, FALSE = ("true", "1", "1.0", "yes"), ("false", "0", "0.0", "no")


class Row(NamedTuple):
    """One question, as its file has it."""

    place: str
    id: str
    article: str
    context: str
    question: str
    labels: list[Label] | None  # empty if it is unanswerable, and None if it is unlabelled
    cells: Mapping[str, Any]  # the user's own fields


class Layouts:
    def __init__(self, columns: Columns, labelled: bool = True) -> None:
        """Unless `labelled`, answers are not read, so nothing can be wrong with them."""
        self.columns, self.labelled, self.first = columns, labelled, True

    def rows(self, value: Any, place: str, title: str = "") -> Iterator[Row]:
        if isinstance(value, Mapping):
            value = annotation_tools.flat_argilla(reached(value, self.columns.chosen.values()))
        is_flat = isinstance(value, Mapping) and self.columns.are_among(value, "question")
        match value:
            case [*records] if not title:  # a list is a whole document, or the `data` of one
                for n, record in enumerate(records):
                    inner = f"data[{n}]" if place == "data" else f"record {n + 1}"
                    yield from self.rows(record, inner, f"untitled article {n}")
            case {"paragraphs": [*paragraphs]} if not is_flat:  # SQuAD's article
                for n, paragraph in enumerate(paragraphs):
                    name = str(value.get("title") or title or place)
                    yield from self._paragraph(paragraph, f"{place}.paragraphs[{n}]", name)
            case {"qas": _}:  # MRQA's line, or one of a list of paragraphs
                yield from self._paragraph(value, place, "")
            case {"columns": [*names], "data": [*table]}:  # pandas, orient="split"
                records = [
                    dict(zip(map(str, names), row, strict=False)) if isinstance(row, list) else row
                    for row in table
                ]
                yield from self.rows(records, place)
            case {"data": [*records]} if not is_flat:
                yield from self.rows(records, "data")
            case {"data": {**data}} if not is_flat or "annotations" in value:
                dotted = {key: each for key, each in value.items() if "." in str(key)}
                yield self._label_studio(value, data | dotted, place)
            case {"header": _} if len(value) == 1:  # MRQA's first line
                pass
            case {} if not title and _is_table(value):
                yield from self.rows(_table(value, is_flat), place)
            case {}:
                yield from self._record(value, place)
            case _:
                kind = type(value).__name__
                raise QAError(f"{place}: expected a record with a question, not {kind}")

    def _paragraph(self, paragraph: Any, place: str, title: str) -> Iterator[Row]:
        match paragraph:
            case {"qas": [*questions]} if all(isinstance(each, Mapping) for each in questions):
                not_shared = ("qas", "context_tokens", "id")
                shared = {key: v for key, v in paragraph.items() if key not in not_shared}
                shared |= {"title": title} if title else {}
            case _:
                raise QAError(f"{place}: expected a context, and a list of questions as `qas`")
        for role in TEXTS:  # this layout has those very names
            self.columns.assume(role, role)
        for n, asked in enumerate(questions):
            record = reached(shared | dict(asked), self.columns.chosen.values())
            row = self._flat(record, f"{place}.qas[{n}]")
            detected = asked.get("detected_answers")
            yield _with_detected(row, detected) if row.labels and detected else row

    def _label_studio(self, task: Mapping[str, Any], data: dict[Any, Any], place: str) -> Row:
        """The names under `data` are the user's own. A span says which of them it points into."""
        try:
            annotations = task.get("annotations") or task.get("completions") or []
            done = [each for each in annotations if not each.get("was_cancelled")]
            results = [result for each in done for result in each.get("result") or []]
            spans = [r for r in results if "start" in r.get("value", {})]
            typed = [t for r in results if r.get("type") == "textarea" for t in r["value"]["text"]]
            contexts = self.columns.roles(tuple(data))["context"] or data
            if spans and spans[0].get("to_name") in contexts:
                self.columns.assume("context", spans[0]["to_name"])
            row = self._flat({"id": task.get("id")} | data, place)
            answers = [dict(span["value"]) for span in spans]
        except (AttributeError, LookupError, TypeError) as error:
            raise QAError(f"{place}: not as Label Studio exports a task") from error
        for answer in answers:  # it writes a line break inside a span as two characters
            if "\\n" in str(answer.get("text")) and "\\n" not in row.context:
                answer["text"] = answer["text"].replace("\\n", "\n")
        found = labels_of(answers or typed, None, place) if self.labelled else None
        return row._replace(labels=found or row.labels)

    def _record(self, record: Mapping[str, Any], place: str) -> Iterator[Row]:
        """An annotation tool may have added spans to it."""
        if self.labelled:
            if (accepted := annotation_tools.without_verdict(record)) is None:
                return
            record = accepted
        spans = annotation_tools.doccano_spans(record)
        if spans is not None and not self.columns.are_among(record, "question"):
            questions = annotation_tools.by_question(spans)
            if questions is not None:  # the record's id is its text's, and no question's
                for question, labels in questions.items():
                    row = self._flat({"question": question, **record}, place)
                    yield row._replace(id="", labels=labels if self.labelled else None)
                return
        row = self._flat(record, place)
        if self.labelled:
            marked = annotation_tools.marked_answers(record, self.columns, place)
            row = row if marked is None else row._replace(labels=marked or None)
        yield row

    def _flat(self, record: Mapping[str, Any], place: str) -> Row:
        """A later record may lack a text. That costs only its own question."""
        columns = self.columns
        for role in columns.needed:
            if self.first and not columns.are_among(record, role):
                raise QAError(f"{place}: not in SQuAD's form, and {columns.lacking(role, record)}")
        self.first = False
        columns.seen.update(dict.fromkeys(record))
        name, title, context, question = (
            as_text(columns.get(record, role, place), f"{place}: {role}")
            for role in ("id", "title", "context", "question")
        )
        labels = self._answers(record, place) if self.labelled else None
        return Row(place, name, title or context, context, question, labels, record)

    def _answers(self, record: Mapping[str, Any], place: str) -> list[Label] | None:
        flag = self.columns.get(record, "is_impossible", place)
        spelling = str(flag).strip().lower()
        if flag is not None and spelling not in (*TRUE, *FALSE):
            raise QAError(f"{place}: is_impossible is {flag!r}; expected true or false")
        if spelling in TRUE:
            return []
        answers = self.columns.get(record, "answer", place)
        starts = self.columns.get(record, "answer_start", place)
        if not self.columns.are_among(record, "answer"):
            start, end = as_offset(starts), as_offset(self.columns.get(record, "answer_end", place))
            return None if start is None or end is None else [Label("", start, end)]
        written = written_out(answers)
        context = as_text(self.columns.get(record, "context", place), place)
        if written is not answers and answers not in context:
            answers = written  # and not an answer such as "[1]"
        labels = None if answers is None else labels_of(answers, written_out(starts), place)
        return labels if labels or flag is None else None  # possible, but nobody has answered it


def _is_table(value: Mapping[str, Any]) -> bool:
    return bool(value) and all(isinstance(each, dict | list) for each in value.values())


def _table(value: Mapping[str, Any], by_column: bool) -> list[Any]:
    """pandas' default JSON, a dict of lists, or records by their index."""
    if not by_column:
        return list(value.values()) if all(isinstance(v, dict) for v in value.values()) else [value]
    columns = {k: v if isinstance(v, dict) else dict(enumerate(v)) for k, v in value.items()}
    index = dict.fromkeys(row for column in columns.values() for row in column)
    return [{name: column.get(row) for name, column in columns.items()} for row in index]


def _with_detected(row: Row, detected: Any) -> Row:
    """MRQA's `char_spans` include their last character."""
    try:
        spans = [each["char_spans"][0] for each in detected]
        placed = [Label(row.context[first : last + 1], first) for first, last in spans]
    except (LookupError, TypeError, ValueError) as error:
        cause = "expected `char_spans` in each of `detected_answers`"
        raise QAError(f"{row.place}: {cause}") from error
    texts = {label.text for label in placed}
    others = [label for label in row.labels or [] if label.text not in texts]
    return row._replace(labels=placed + others)
