"""A sheet of questions, asked of a folder and scored."""

import csv
import json
from dataclasses import asdict
from pathlib import Path

import openpyxl
import pytest

from qa_lightning import Documents, QAError, Reader
from qa_lightning.errors import DataWarning
from tests.documents_made_here import TOP, pdf, text
from tests.support import printed_json, qa, refusal

QUESTIONS = "Who bought the mill?", "When did the bridge open?", "Which moons orbit Neptune?"
SHEET = "Question,Answer\n{},Ada Penrose\n{},in the year 1932\n{},\n".format(*QUESTIONS)
FOLDER = "--documents", "in"


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    Path("in/deep").mkdir(parents=True)
    Path("in/mill.md").write_text("The mill was bought by **Ada Penrose** in 1988.")
    Path("in/deep/a.pdf").write_bytes(pdf([], [text(60, TOP, "The bridge opened in 1932.")]))
    Path("asked.csv").write_text(SHEET)


@pytest.fixture(scope="module")
def reader():
    return Reader.load()


def test_a_sheet_gets_each_answers_file_and_page():
    for _ in range(2):  # it may replace its own output
        qa("predict", "asked.csv", *FOLDER, "--output", "out.csv")
    rows = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert [(x["prediction"], x["prediction_source"], x["prediction_page"]) for x in rows] == [
        *(("Ada Penrose", "in/mill.md", ""), ("1932", "in/deep/a.pdf", "2"), ("", "", ""))
    ]
    qa("predict", "out.csv", *FOLDER, "--output", "out.xlsx", "--top", 2)
    header, first, *_ = openpyxl.load_workbook("out.xlsx").active.values
    assert dict(zip(header, first, strict=True))["new_prediction_2_source"] == "in/mill.md"


def test_every_way_of_asking_gives_the_same_answers(reader, capsys):
    documents = Documents("in")
    expected = [pytest.approx(asdict(reader.answer(x, documents)), abs=1e-4) for x in QUESTIONS]
    assert [printed_json(capsys, "ask", *FOLDER, "--question", x) for x in QUESTIONS] == expected
    Path("bare.csv").write_text("\n".join(["question", *QUESTIONS]))
    qa("predict", "bare.csv", *FOLDER, "--output", "a.json")
    qa("evaluate", "--data", "asked.csv", *FOLDER, "--predictions", "b.json")
    for name in ("a.json", "b.json"):
        assert [best for (best,) in json.loads(Path(name).read_text()).values()] == expected
    for answers in (
        reader.predict({"question": each, "context": documents} for each in QUESTIONS),
        reader.predict("asked.csv", documents=documents),
        reader.predict([{"query": x, "text": "No."} for x in QUESTIONS], documents=documents),
    ):
        assert list(map(asdict, answers)) == expected


def test_an_empty_answer_means_that_there_is_none(reader, capsys):
    qa("evaluate", "--data", "asked.csv", *FOLDER)
    out, err = capsys.readouterr()
    assert "has-answer F1 75.00, no-answer accuracy 100.00 (3 questions)" in out and err == ""
    rows = [row | {"context": Documents("in")} for row in csv.DictReader(SHEET.splitlines())]
    scores = reader.evaluate(rows)
    assert scores == reader.evaluate("asked.csv", documents=Documents("in"))
    assert (scores["has_answer_f1"], scores["no_answer_accuracy"]) == (75, 100)
    del rows[2]["Answer"]
    with pytest.warns(DataWarning, match="unlabelled"):
        assert "no_answer_accuracy" not in reader.evaluate(rows)


def test_a_model_that_cannot_abstain_is_scored_on_those_questions_too(run, capsys):
    scores = printed_json(capsys, "evaluate", run, "--data", "asked.csv", *FOLDER)
    assert (scores["questions"], scores["no_answer_accuracy"]) == (3, 0)


def test_each_row_is_asked_of_its_own_context(reader):
    Path("other.txt").write_text("The mill was bought by Tom Finch.")
    contexts = Documents("in"), "Ida Holm bought the mill.", Documents("other.txt")
    rows = [{"question": QUESTIONS[0], "context": each} for each in contexts]
    with pytest.warns(DataWarning, match="the question is empty"):
        answers = reader.predict([*rows, {"question": " ", "context": contexts[0]}])
    assert [(each.text, each.source) for each in answers] == [
        *(("Ada Penrose", "in/mill.md"), ("Ida Holm", None), ("Tom Finch", "other.txt"), ("", None))
    ]


def test_refusals(reader, capsys):
    for context in (Path("in/mill.md"), object()):
        with pytest.raises(QAError, match="row 0: context: expected text or Documents"):
            reader.predict([{"question": "Who?", "context": context}])
    with pytest.raises(QAError, match="documents: expected Documents, not str"):
        reader.predict("asked.csv", documents="in")
    Path("bare.csv").write_text("question\nWho?\n")
    for arguments, cause in (
        (("evaluate", *FOLDER), "--data"),
        (("evaluate", "--data", "bare.csv", *FOLDER), "no 'answer' among"),
        (("predict", "asked.csv"), "no 'context' among"),
        (("predict", "asked.csv", "--documents", "gone"), "gone: no such"),
        (("ask", "--context", "A mill.", *FOLDER), "give one of them"),
    ):
        assert cause in refusal(capsys, qa, *arguments)
