"""Which column is read when several could be, and which files `--columns` applies to."""

from pathlib import Path

import pytest

from qa_lightning import QAError, Reader
from qa_lightning.data.files.examples import read_examples
from tests.support import printed_json, qa, qa_train, refusal, train, write_json

TEXT = "A fox hid apples."


def sheet(header, *rows):
    Path("a.csv").write_text("\n".join([header, *rows]))
    return "a.csv"


def read(source, columns=None):
    return [(e.question, e.context, *e.answers) for e in read_examples(source, columns)[0]]


@pytest.mark.parametrize(
    "header, row, role, first, second",
    [
        ("question,paragraph,text", f"Who?,12,{TEXT}", "context", "paragraph", "text"),
        ("question,passage,document", f"Who?,{TEXT},a.pdf", "context", "passage", "document"),
        ("question,context,passage", f"Who?,Nature,{TEXT}", "context", "context", "passage"),
        ("question,Text,text", f"Who?,{TEXT},x", "context", "Text", "text"),
        ("question,context,context", f"Who?,{TEXT},x", "context", "context", "context column 3"),
        ("question,question_text,text", f"1,Who?,{TEXT}", "question", "question", "question_text"),
        ("query,text,answer,answer_text", f"Who?,{TEXT},B,fox", "answer", "answer", "answer_text"),
        ("query,text,qid,question_id", f"Who?,{TEXT},1,2", "id", "qid", "question_id"),
    ],
)
def test_two_candidates_for_a_role_are_named(header, row, role, first, second):
    message = f"^a.csv: line 2: both '{first}' and '{second}' could be the {role}; .* {role}=NAME"
    with pytest.raises(QAError, match=message):
        read(sheet(header, row))
    chosen = read_examples("a.csv", {role: second})[0][0]
    value = chosen.answers[0] if role == "answer" else getattr(chosen, role)
    assert value == row.split(",")[-2 if role == "question" else -1]


@pytest.mark.parametrize(
    "header, row",
    [
        ("question,paragraph,context,answer", f"Who?,12,{TEXT},fox"),
        ("text,question,context,answer", f"fox,Who?,{TEXT},fox"),
        ("question,passage,text,answer,answer_text", f"Who?,{TEXT},{TEXT},fox,fox"),
        ("question,passage,text,answer,answer_text", f"Who?,,{TEXT},,fox"),
        ("id,qid,question,context,answers,answer", f"1,2,Who?,{TEXT},['fox'],A fox did"),
    ],
)
def test_squads_name_or_agreement_settles_it(header, row):
    assert read(sheet(header, row)) == [("Who?", TEXT, "fox")]


def test_a_file_name_does_not_stand_in_for_a_blank_context():
    assert read(sheet("question,context,document", "Who?,,notes.pdf")) == [("Who?", "")]


def test_a_layout_settles_it():
    asked = {"question": "Who?", "query": "which animal", "answer": "fox"}
    nested = [{"context": TEXT, "document": TEXT * 2, "qas": [asked]}]
    span = {"to_name": "text", "value": {"start": 2, "end": 5}}
    data = {"question": "Who?", "context": "Nature", "text": TEXT}
    studio = [{"data": data, "annotations": [{"result": [span]}]}]
    for records in (nested, studio):
        assert read(write_json("a.json", records)) == [("Who?", TEXT, "fox")]


def test_names_apply_to_the_files_that_have_them(run, sample, capsys):
    qa("predict", run, sample.dev, "--output", "ours.csv")
    names = "answer=prediction,answer_start=prediction_start"
    files = "--data", "ours.csv", "--data", sample.dev
    scores = printed_json(capsys, "evaluate", run, *files, "--columns", names)
    assert scores["ours.csv"]["exact_match"] == 100
    assert scores[str(sample.dev)] == printed_json(capsys, "evaluate", run)
    ours = "data.train=ours.csv", "trainer.max_steps=1"
    result = train(sample, "run", *ours, f"data.columns={names}")
    assert result["train_questions"] == scores["ours.csv"]["questions"]
    assert printed_json(capsys, "evaluate", "run")["f1"] == result["f1"]
    mistyped = sample.arguments(*ours, "data.columns=answer=predicton")
    assert "ours.csv, like the other files, has no 'predicton' among" in refusal(
        capsys, qa_train, *mistyped
    )


def test_a_name_that_fits_no_file_is_an_error_even_where_a_usual_name_would_do(run, capsys):
    data = sheet("question,context,answer", f"Who?,{TEXT},fox")
    for command in (
        ("check", data),
        ("score", data, data),
        ("evaluate", run, "--data", data),
        ("predict", run, data),
        ("predict", run, data, "--output", "out.csv"),
    ):
        assert "no 'Txet' among" in refusal(capsys, qa, *command, "--columns", "context=Txet")
    with pytest.raises(QAError, match="no 'Txet' among"):
        Reader.load(run).evaluate(data, {"context": "Txet"})
    assert "given twice" in refusal(capsys, qa, "check", data, "--columns", "id=a,id=b")
