"""Exports of annotation tools, nested fields, and answers that a spreadsheet has changed."""

from pathlib import Path

import pandas as pd
import pytest

from qa_lightning import QAError
from qa_lightning.data.files.examples import read_examples
from qa_lightning.data.notes import Kind, Note
from tests.support import SHARED, qa, read_json, write_records

TEXT = "Orla Finch restored the mill in 1964. It now grinds rye."
WHO, WHEN = "Who restored the mill?", "When was it restored?"
SPANS = {WHO: (0, 10), WHEN: (32, 36)}
RIGHT = {WHO: (["Orla Finch"], (0, 10)), WHEN: (["1964"], (32, 36))}


def read(records, columns=None):
    return {e.question: (e.answers, e.span) for e in read_examples(records, columns)[0]}


def each(form):
    return [form(question, *span) for question, span in SPANS.items()]


def argilla(question, start, end, **others):
    marked = [{"label": "a", "start": start, "end": end}]
    return {"question": question, "context": TEXT, "span.responses": [marked]} | others


def prodigy(question, start, end, verdict="accept"):
    spans = [{"start": start, "end": end, "token_start": 0, "label": "ANSWER"}]
    return {"text": TEXT, "question": question, "spans": spans, "answer": verdict}


FORMS = {
    "prodigy": [*each(prodigy), prodigy("What?", 52, 55, "reject"), prodigy(WHO, 0, 4, "ignore")],
    "doccano": each(lambda q, a, z: {"text": TEXT, "question": q, "label": [[a, z, "A"]]}),
    "doccano with evidence": each(
        lambda q, a, z: {"text": TEXT, "question": q, "label": [[0, 37, "WHY"], [a, z, "Answer"]]}
    ),
    "doccano with relations": each(
        lambda q, a, z: {
            "text": TEXT,
            "question": q,
            "entities": [{"label": "A", "start_offset": a, "end_offset": z}],
        }
    ),
    "questions as labels": [
        {"id": 1, "text": "Nothing is marked here.", "label": []},
        {"id": 2, "text": TEXT, "label": each(lambda q, a, z: [a, z, q])},
    ],
    "argilla": each(lambda *x: argilla(*x, **{"rating.responses": [4]})),
    "argilla, nested": each(
        lambda q, a, z: {
            "fields": {"question": q, "context": TEXT},
            "suggestions": {"span": {"value": [{"start": 52, "end": 55}]}},
            "responses": {
                "span": [
                    {"value": [{"start": 52, "end": 55}], "status": "discarded"},
                    {"value": [{"start": a, "end": z}]},
                ]
            },
        }
    ),
    "label studio without texts": each(
        lambda q, a, z: {
            "data": {"question": q, "text": TEXT},
            "annotations": [{"result": [{"value": {"start": a, "end": z}}]}],
        }
    ),
    "columns": each(
        lambda q, a, z: {"question": q, "context": TEXT, "answer_start": a, "answer_end": z}
    ),
    "ends that include": each(
        lambda q, a, z: {"question": q, "context": TEXT, "answers": [[a, z - 1]]}
    ),
    "haystack": each(
        lambda q, a, z: {"text": TEXT[a:z], "answer_start": a, "question": q, "context": TEXT}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_export_gives_the_marked_text(form):
    assert read(write_records("export.jsonl", *FORMS[form])) == RIGHT


@pytest.mark.parametrize("form", ["doccano", "argilla", "prodigy", "columns", "haystack"])
def test_an_export_that_went_through_a_sheet(form):
    pd.DataFrame(FORMS[form]).to_csv("export.csv", index=False)
    assert read("export.csv") == RIGHT


def test_naming_the_field_of_spans_gives_their_texts_and_not_their_numbers():
    assert read(FORMS["doccano"], "answer=label") == RIGHT
    assert read(FORMS["argilla"], "answer=span") == RIGHT
    assert read(FORMS["argilla"], "answer=span.responses") == RIGHT


def test_accept_is_an_answer_unless_prodigy_wrote_it():
    record = {"question": WHO, "context": "They accept it.", "answer": "accept"}
    assert read([record]) == {WHO: (["accept"], (5, 11))}
    assert read([record | {"_task_hash": 1}]) == {WHO: ([], None)}


def test_a_record_with_nothing_submitted_is_unlabelled():
    draft = argilla(WHO, 0, 4, **{"span.responses.status": ["draft"]})
    examples, notes = read_examples([draft, {"text": TEXT, "question": WHEN, "label": []}])
    assert [(e.answers, e.unanswerable) for e in examples] == [([], False)] * 2
    assert sum(n for note, n in notes.items() if note.kind is Kind.UNLABELLED) == 2


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"text": TEXT, "Frage": WHO, "label": [[0, 10, "ANSWER"]]}, "no 'question' among"),
        ({"text": TEXT, "question": WHO, "label": [[0, 10, "A"], [32, 36, "B"]]}, "'A' and 'B'"),
        ({"text": TEXT, "question": WHO, "label": [[50, 90, "A"]]}, "50 to 90 are no part"),
        (argilla(WHO, 0, 10, **{"why.responses": [[{"start": 0, "end": 4}]]}), "'span' and 'why'"),
        ({"id": 1, "item": {"prompt": WHO}}, r"\(id, item.prompt\)"),
    ],
)
def test_what_cannot_be_settled_is_refused(record, cause):
    with pytest.raises(QAError, match=cause):
        read([record])


def test_bare_offsets_in_utf_16_units():
    record = {"text": f"\U0001f33e\U0001f33e {TEXT}", "question": WHO, "label": [[5, 15, "A"]]}
    assert read([record]) == {WHO: (["Orla Finch"], (3, 13))}


def test_a_span_that_cuts_a_word_is_kept_and_named():
    records = [*FORMS["doccano"], {"text": TEXT, "question": "Which?", "label": [[1, 10, "A"]]}]
    examples, notes = read_examples(records)
    assert [e.doubt for e in examples] == [None, None, "'rla Finch' starts or ends inside a word"]
    assert notes[Note(Kind.CUT)] == 1


def test_dotted_names_reach_into_dicts_and_lists():
    records = each(
        lambda q, a, z: {
            "item": {"prompt": q},
            "pages": [{"body": TEXT}, {"body": "Another page."}],
            "votes": [{"said": TEXT[a:z]}],
        }
    )
    assert read(records, "question=item.prompt,context=pages.0.body,answer=votes.said") == RIGHT


def test_one_id_on_two_contexts_is_two_questions():
    texts = [(TEXT, "Orla Finch"), ("Ben Ash restored it.", "Ben Ash"), (TEXT, "Finch")]
    rows = [{"id": 7, "question": WHO, "context": text, "answer": x} for text, x in texts]
    examples, notes = read_examples(rows)
    assert [e.answers for e in examples] == [["Orla Finch", "Finch"], ["Ben Ash"]]
    assert len({e.id for e in examples}) == notes[Note(Kind.SHARED_ID)] == 2
    assert {e.id for e in read_examples(rows[::-1])[0]} == {e.id for e in examples}


@pytest.mark.parametrize(
    ("context", "answer", "start"),
    [
        ("It falls on April 9.", "9-Apr", None),
        ("It shut in May 1994.", "May-94", None),
        ("They won 3-1.", "3/1/2026", None),
        ("See John 3:16.", "3:16:00", None),
        ("Its code is 123456789012.", "1.23457E+11", None),
        ("Take bus 042.", "42", None),
        ("Bus 042 has 42 seats.", "42", 4),
    ],
)
def test_a_retyped_answer_is_named_with_that_cause(context, answer, start):
    record = {"question": "Which?", "context": context, "answer": answer, "answer_start": start}
    (example,), notes = read_examples([record])
    assert example.span is None and "retyped by a spreadsheet" in example.doubt
    assert notes[Note(Kind.RETYPED)] == 1


def test_an_answer_that_is_merely_wrong_or_really_a_date_is_not_called_retyped():
    rows = [{"question": x, "context": "On 9-Apr, 1007 came.", "answer": x} for x in ("9-Apr", "7")]
    assert [e.doubt for e in read_examples(rows)[0]] == [None, "'7' is not in the context"]


def test_score_names_retyped_predictions(capsys):
    data = write_records("q.jsonl", {"id": "a", "question": "?", "context": "007", "answer": "007"})
    Path("said.csv").write_text("id,prediction\na,7\n")
    qa("score", data, "said.csv")
    assert "retyped, such as '7': 1" in capsys.readouterr().err


def test_the_shared_cases():
    cases = SHARED / "cases"
    if not cases.is_dir():
        pytest.skip("../shared/cases is absent")
    for name, expected in read_json(cases / "annotations-expected.json").items():
        found = read(cases / "annotations" / name)
        assert {q: [texts[0], span[0]] for q, (texts, span) in found.items()} == expected, name
