"""Predictions find their questions by content, however the rows have moved."""

from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning import Answer, QAError
from qa_lightning.data.files.columns import Columns
from qa_lightning.data.files.examples import read_examples, read_rows
from qa_lightning.reporting.answer_sheet import answer_sheet
from qa_lightning.storage.predictions import match_predictions, read_predictions
from tests.support import printed_json, qa, read_json, refusal, write_json

ROWS = [
    {"question": "Who?", "context": "A fox hid\r\n12 apples.", "answer": "fox"},
    {"question": "How many?", "context": "A fox hid\r\n12 apples.", "answer": "12"},
    {"question": "Who?", "context": "- An owl watched.", "answer": "owl"},
    {"question": "=Sum?", "context": "It was -5 degrees.", "answer": "-5 degrees"},
]
GOLD = [row["answer"] for row in ROWS]


def sheet(name, rows):
    pd.DataFrame(rows).to_csv(name, index=False)
    return Path(name)


def answered(source, columns=None, backwards=True):
    """The sheet that `qa predict` writes for a model that is always right, then turned round."""
    rows = read_rows(source, Columns(columns), labelled=False)
    golds = (row.cells["answer"] for row in rows)
    answers = [
        [Answer(gold, at := row.context.index(gold), at + len(gold), 1.0)]
        for row, gold in zip(rows, golds, strict=True)
    ]
    step = -1 if backwards else 1
    text = answer_sheet(rows[::step], answers[::step], tabs=False)
    Path("answers.csv").write_bytes(text.encode())
    return Path("answers.csv")


def found(predictions, source, columns=None):
    examples = read_examples(source, columns)[0]
    said = read_predictions(predictions, examples, columns)
    return [said.get(example.id) for example in examples]


def ids(rows):
    return [example.id for example in read_examples(rows)[0]]


@given(st.permutations(range(len(ROWS))))
def test_an_id_survives_sorting_an_inserted_row_and_a_corrected_answer(order):
    moved = [ROWS[0] | {"question": "New?"}, *(ROWS[n] | {"answer": "A"} for n in order)]
    assert ids(moved)[1:] == [ids(ROWS)[n] for n in order] and len(set(ids(moved))) == 5


def test_the_id_of_a_question_never_changes_as_stored_predictions_hold_it():
    assert ids(ROWS)[0] == "question-993ae36c88d129b4"


def test_copies_of_a_question_stay_apart_and_share_a_prediction():
    (first,), copies = ids(ROWS[:1]), [ROWS[0], ROWS[0] | {"answer": "A fox"}, ROWS[0]]
    assert ids(copies) == [first, f"{first}-2", f"{first}-3"]
    assert ids([ROWS[0], ROWS[1] | {"id": first}]) == [f"{first}-2", first]
    assert found(write_json("p.json", {first: "fox"}), copies) == ["fox"] * 3
    own = dict(zip(ids(copies), "abc", strict=True))
    assert found(write_json("p.json", own), copies) == list("abc")
    with pytest.raises(QAError, match=r"p.csv: line 4: .* two predictions; the other is at line 2"):
        found(sheet("p.csv", [ROWS[0] | {"prediction": x} for x in "ab"]), copies)


@pytest.mark.parametrize("name", [None, "id", "ID", "qid", "Question ID"])
def test_a_sorted_sheet_of_answers_is_matched(name):
    names = ["-a", "@b", "007", "d"]
    rows = [row | ({name: id} if name else {}) for row, id in zip(ROWS, names, strict=True)]
    data = sheet("data.csv", rows)
    answers = answered(data)
    assert found(answers, data) == found(answers, ROWS) == GOLD
    answers.write_bytes(answers.read_bytes().replace(b"\r\n", b"\n").replace(b"007", b"7"))
    assert found(answers, data) == GOLD
    table = pd.read_csv(answered(data), dtype=str)
    if name:
        assert found(sheet("ids.csv", table[[name, "prediction"]]), data) == GOLD


def test_a_sheets_own_column_names_hold_for_its_answers_too(capsys):
    data = sheet("de.csv", pd.DataFrame(ROWS).rename(columns={"question": "Frage"}))
    names = "question=Frage"
    assert (
        printed_json(capsys, "score", data, answered(data, names), "--columns", names)["f1"] == 100
    )
    assert "answers.csv: " in refusal(capsys, qa, "score", sheet("en.csv", ROWS), "answers.csv")


def test_a_row_for_each_annotator_gives_one_prediction():
    data = sheet("data.csv", [ROWS[0] | {"id": "a"}] * 2)
    assert found(answered(data), data) == ["fox"]


def test_our_sheet_is_read_without_its_apostrophes_and_another_with_them():
    def texts(source, columns=None):
        return [
            (e.question, e.context, e.answers, e.span) for e in read_examples(source, columns)[0]
        ]

    ours = answered(sheet("data.csv", ROWS), backwards=False)
    assert "'=Sum?" in ours.read_text() and texts(ours, "answer=prediction") == texts(ROWS)
    assert not any(n.kind.name != "NO_ID" for n in read_examples(ours, "answer=prediction")[1])
    quoted = [ROWS[2] | {"context": "'- An owl,' he said."}]
    assert texts(sheet("theirs.csv", quoted)) == texts(quoted)


def test_a_predictions_start_is_kept_and_a_gold_start_is_not_taken_for_it():
    examples = read_examples(ROWS)[0]
    matched = match_predictions(answered(ROWS), examples)
    assert [matched[e.id].start for e in examples] == [e.span[0] for e in examples]
    details = write_json("p.json", {"a": [{"text": "x", "start": 4}], "b": "y"})
    assert [each.start for each in match_predictions(details, []).values()] == [4, None]
    gold = sheet("p.csv", [ROWS[0] | {"start": 2, "prediction": "hid"}])
    assert match_predictions(gold, examples)[examples[0].id].start is None


def test_predictions_without_contexts_go_by_question_or_else_by_order():
    table = pd.DataFrame(ROWS).rename(columns={"answer": "prediction"})
    asked = sheet("p.csv", table[["question", "prediction"]][:0:-1])
    assert found(asked, ROWS[1:]) == GOLD[1:]
    with pytest.raises(QAError, match="line 3: its question is asked of several contexts"):
        found(asked, ROWS)
    bare = sheet("p.csv", table[["prediction"]])
    assert found(bare, ROWS) == GOLD
    with pytest.raises(QAError, match="has 4 predictions for 3 questions"):
        found(bare, ROWS[1:])


def test_predictions_of_a_release_that_named_questions_by_place():
    rows = [ROWS[0], ROWS[1] | {"id": "own"}, *ROWS[2:]]
    old = write_json("p.json", {"question-1": "fox", "own": "12", "question-4": "It was"})
    assert found(old, rows) == ["fox", "12", None, "It was"]
    with pytest.raises(QAError, match=r"p.json: 'question-1': .* the rows have changed"):
        found(old, [ROWS[2], *rows])
    cleaned = [row | {"id": f"question-{n}"} for n, row in enumerate(ROWS, 1)]
    assert found(old, cleaned[::-1]) == ["It was", None, None, "fox"]


def test_what_a_model_predicted_scores_alike_after_the_data_is_sorted(run, sample, capsys):
    examples = read_examples(sample.dev)[0]
    rows = [
        {"question": e.question, "context": e.context, "answer": e.answers[0]} for e in examples
    ]
    for output in ("out.json", "out.csv"):
        qa("predict", run, sheet("dev.csv", rows), "--output", output)
        moved = sheet("dev.csv", sorted(rows, key=lambda row: row["question"]))
        f1 = printed_json(capsys, "score", moved, output)["f1"]
        assert f1 == pytest.approx(read_json(run / "result.json")["f1"])


def test_check_names_a_question_without_an_id_by_its_place(capsys):
    qa("check", sheet("a.csv", [ROWS[3], ROWS[2] | {"answer": "wolf"}, ROWS[2] | {"question": ""}]))
    out = capsys.readouterr().out
    assert "line 3, 'Who?': 'wolf' is not" in out and "question is empty ('line 4')" in out
