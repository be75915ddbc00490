"""The answers that were marked in doccano, Argilla or Prodigy, which export only their offsets."""

from collections.abc import Mapping
from typing import Any

from qa_lightning.data.files.columns import Columns, as_plain, two_candidates
from qa_lightning.data.files.labels import Label, MarkedSpan, as_span, labels_of, written_out
from qa_lightning.errors import QAError

DOCCANO = ("label", "labels", "entities")
RESPONSES = ".responses"
PRODIGY = ("spans", "_input_hash", "_task_hash", "_view_id")


def marked_answers(record: Mapping[str, Any], columns: Columns, place: str) -> list[Label] | None:
    """The marked answers, which may be none yet. None means: use the record's answer field."""
    answer_fields = columns.roles(tuple(record))["answer"]
    spans = doccano_spans(record)
    if spans is not None and all(key in DOCCANO for key in answer_fields):
        return _named_answer(spans, place)
    if not any(str(key).endswith(RESPONSES) for key in record):
        return None
    responses = _argilla_answers(record, columns, place)
    if responses or any(str(key).endswith(RESPONSES) for key in answer_fields):
        return responses
    return None


def doccano_spans(record: Mapping[str, Any]) -> list[MarkedSpan] | None:
    """None if it has no list of spans."""
    for key in DOCCANO:
        if isinstance(marked := written_out(as_plain(record.get(key))), list):
            spans = [span for span in map(as_span, marked) if span]
            if len(spans) == len(marked):
                return spans
    return None


def by_question(spans: list[MarkedSpan]) -> dict[str, list[Label]] | None:
    """For a project whose label names are its questions. None for names such as `ANSWER`."""
    questions: dict[str, list[Label]] = {}
    for span in spans:
        if not (span.name.rstrip().endswith(("?", "\uff1f", "\u061f")) or span.name.count(" ") > 1):
            return None
        questions.setdefault(span.name, []).append(span.label)
    return questions


def without_verdict(record: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """Prodigy's `answer` is its verdict on a record. An accepted one takes doccano's form.

    None if it was rejected or ignored. Any other tool's record stays as it is.
    """
    verdict = record.get("answer")
    is_verdict = isinstance(verdict, str) and verdict in ("accept", "reject", "ignore")
    if not (is_verdict and any(key in record for key in PRODIGY)):
        return record
    if verdict != "accept":
        return None
    others = {key: each for key, each in record.items() if key != "answer"}
    return others | {"entities": written_out(as_plain(record.get("spans"))) or []}


def flat_argilla(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Argilla's nested export of a record, in the form of its flat one."""
    match record:
        case {"fields": {**fields}, "responses": {**responses}}:
            flat: dict[Any, Any] = {k: v for k, v in record.items() if k != "fields"} | fields
            for name, given in responses.items():
                given = [x for x in given if isinstance(x, dict)] if isinstance(given, list) else []
                flat[f"{name}{RESPONSES}"] = [each.get("value") for each in given]
                flat[f"{name}{RESPONSES}.status"] = [each.get("status") for each in given]
            return flat
    return record


def _argilla_answers(record: Mapping[str, Any], columns: Columns, place: str) -> list[Label]:
    """Of the tool's questions, the one that is named as the answer, or else the one with spans."""
    forms = {
        key.removesuffix(RESPONSES): _submitted(record, key)
        for key in map(str, record)
        if key.endswith(RESPONSES)
    }
    chosen = columns.chosen.get("answer", "").removesuffix(RESPONSES)
    if chosen in forms:
        columns.seen[chosen] = None
        names = [chosen]
    elif chosen:
        return []
    else:
        with_spans = [name for name, values in forms.items() if any(map(_has_spans, values))]
        names = columns.roles(tuple(forms))["answer"] or with_spans
    if len(names) > 1:
        raise two_candidates(place, "answer", names[0], names[1])
    return [label for name in names for x in forms[name] for label in labels_of(x, None, place)]


def _submitted(record: Mapping[str, Any], key: str) -> list[Any]:
    """Each user's response, without drafts and discarded ones."""
    values, states = (written_out(as_plain(record.get(name))) for name in (key, f"{key}.status"))
    if not isinstance(values, list):
        return []
    if not isinstance(states, list) or len(states) != len(values):
        states = [None] * len(values)
    pairs = zip(values, states, strict=True)
    return [as_plain(x) for x, state in pairs if x is not None and state in (None, "submitted")]


def _has_spans(value: Any) -> bool:
    return isinstance(value, list) and any(map(as_span, value))


def _named_answer(spans: list[MarkedSpan], place: str) -> list[Label]:
    """A project may mark other things too, such as the evidence."""
    answers = [span for span in spans if span.name.casefold() == "answer"] or spans
    if len(names := sorted({span.name for span in answers})) > 1:
        raise QAError(
            f"{place}: its spans are labelled {names[0]!r} and {names[1]!r}; "
            "give the answers the label ANSWER"
        )
    return [span.label for span in answers]
