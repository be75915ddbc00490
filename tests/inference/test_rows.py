"""Many questions at once, from Python and into a spreadsheet."""

import csv
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest

from qa_lightning import Answer, QAError, Reader
from qa_lightning.data.files.examples import read_examples
from qa_lightning.inference import engine
from qa_lightning.scoring.abstaining import Rule
from qa_lightning.scoring.competition import Reading, compete
from qa_lightning.storage import checkpoint
from tests.support import (
    CONTEXT,
    QUESTION,
    is_span_of,
    printed_json,
    qa,
    qa_train,
    read_json,
    refusal,
    same_weights,
    weights,
)


@pytest.fixture(scope="module")
def reader(run):
    return Reader.load(run)


@pytest.fixture(scope="module")
def rows(sample):
    examples = read_examples(sample.dev)[0]
    return [
        {"question": e.question, "context": e.context, "answer": e.answers[0]} for e in examples
    ]


def same(a, b):
    return [asdict(x) for x in a] == [pytest.approx(asdict(x), abs=1e-5) for x in b]


def test_predict_gives_one_answer_a_row_in_order(reader, rows, sample):
    expected = [reader.answer(row["question"], row["context"]) for row in rows]
    twins = [row | {"id": 1, "answers": {"not": "ours"}} for row in rows]
    for source in (rows, twins, pd.DataFrame(rows), datasets.Dataset.from_list(rows), sample.dev):
        assert same(reader.predict(source), expected)
    renamed = pd.DataFrame(rows).rename(columns={"question": "Frage"})
    assert same(reader.predict(renamed, columns={"question": "Frage"}), expected)
    assert reader.predict([]) == []


def test_an_unusable_row_gets_an_empty_answer_and_a_warning(reader, rows):
    with pytest.warns(UserWarning, match=r"the question is empty \('row 1'\)"):
        answers = reader.predict(pd.DataFrame([rows[0], {"context": CONTEXT}, rows[1]]))
    assert answers[1] == Answer("", 0, 0, 0) and same(answers[::2], reader.predict(rows[:2]))


def test_evaluate_gives_the_runs_own_scores(reader, rows, run, sample):
    expected = {key: read_json(run / "result.json")[key] for key in ("exact_match", "f1")}
    assert reader.evaluate(str(sample.dev)) == expected
    with pytest.warns(UserWarning, match="without an answer_start"):
        assert reader.evaluate(pd.DataFrame(rows)) == pytest.approx(expected)
    with pytest.raises(QAError, match=r"no question has an answer.*\(question, context, label\)"):
        reader.evaluate(pd.DataFrame(rows).rename(columns={"answer": "label"}))


def test_the_call_is_that_of_transformers_pipeline(reader):
    def expected(answer):
        values = {key: getattr(answer, key) for key in ("start", "end", "score")}
        return pytest.approx({"answer": answer.text} | values, abs=1e-5)

    first, second = (expected(reader.answer(q, CONTEXT)) for q in (QUESTION, "When?"))
    one = {"question": QUESTION, "context": CONTEXT}
    assert reader(**one) == reader(one) == reader(QUESTION, CONTEXT) == reader([one]) == first
    assert reader(**one, doc_stride=128, handle_impossible_answer=False) == first
    assert reader(**one, top_k=3) == list(map(expected, reader.answers(QUESTION, CONTEXT)))
    for context in (CONTEXT, [CONTEXT, CONTEXT]):
        assert reader(question=[QUESTION, "When?"], context=context) == [first, second]
    assert [len(each) for each in reader([one, one], top_k=2)] == [2, 2]
    short = reader(**one, top_k=9, max_answer_len=1)
    assert [len(a["answer"].split()) for a in short] == [1] * 9
    for wrong in ({"question": " "}, {"context": None}, {"context": [CONTEXT] * 2}, {"tpo_k": 2}):
        with pytest.raises(QAError):
            reader(**one | wrong)


def test_the_call_takes_none_and_numpy_integers_and_gives_a_lone_answer_as_a_dict(reader, run):
    one = {"question": QUESTION, "context": CONTEXT}
    assert reader(**one, top_k=None, max_answer_len=None) == reader(**one)
    given = reader(**one, top_k=np.int64(3), max_answer_len=np.int32(2))
    assert given == reader(**one, top_k=3, max_answer_len=2) and len(given) == 3
    assert Reader.load(run, max_tokens=np.int64(2))(**one) == given[0]
    assert reader(QUESTION, "fox", top_k=3)["answer"] == "fox"
    found = reader(question=[QUESTION] * 2, context=["fox", CONTEXT], top_k=3)
    assert list(map(type, found)) == [dict, list]
    for wrong in (0, 1.5, True):
        with pytest.raises(QAError, match=r"^top_k="):
            reader(**one, top_k=wrong)


@pytest.mark.parametrize(
    "odds, expected", [(-3, ["", "a", "b"]), (1, ["a", "", "b"]), (5, ["a", "b"])]
)
def test_for_the_call_the_empty_answer_is_ranked_among_the_others(odds, expected):
    reading = Reading([Answer("a", 0, 1, 0.8), Answer("b", 2, 3, 0.1)], odds)
    assert [a.text for a in compete([reading], [0.0], None, Rule(), rank_empty=True)] == expected


def test_a_sheet_that_was_answered_before_is_scored_by_its_newest_answers(reader, run, capsys):
    gold = reader.answer(QUESTION, CONTEXT).text
    row = {"id": "a", "question": QUESTION, "context": CONTEXT, "answer": gold, "prediction": "zzz"}
    pd.DataFrame([row]).to_csv("old.csv", index=False)
    qa("predict", run, "old.csv", "--output", "new.csv")
    scores = [printed_json(capsys, "score", "old.csv", name) for name in ("old.csv", "new.csv")]
    assert [each["exact_match"] for each in scores] == [0, 100]

    assert "must end in" in refusal(capsys, qa, "predict", run, "old.csv", "--output", "new.xls")
    assert not Path("new.xls").exists()


@pytest.mark.parametrize("ids", [{}, {"id": ["", "b", ""]}])
@pytest.mark.parametrize("sep", ",;")
def test_a_sheet_without_ids_is_scored_by_its_rows_places(reader, run, capsys, ids, sep):
    contexts = [CONTEXT, "Nothing.", CONTEXT]
    gold = [reader.answer(QUESTION, context).text for context in contexts]
    sheet = pd.DataFrame(ids | {"question": QUESTION, "context": contexts, "answer": gold})
    sheet.to_csv("asked.csv", index=False, sep=sep)
    qa("predict", run, "asked.csv", "--output", "answered.csv")
    scores = printed_json(capsys, "score", "asked.csv", "answered.csv")
    assert (scores["questions"], scores["exact_match"]) == (3, 100)


def test_a_collection_where_one_thing_belongs_is_refused(reader, run):
    splits = datasets.DatasetDict(train=datasets.Dataset.from_list([{"question": QUESTION}]))
    with pytest.raises(QAError, match="several splits; give one of train"):
        reader.predict(splits)
    with pytest.raises(QAError, match="a path of its own, not list"):
        Reader.load([run, run])


def test_a_sheet_keeps_its_columns_and_text_stays_text(reader, run, capsys):
    theirs = [
        ["id", "Frage", "context", "prediction", "cost"],
        ["007", "=HYPERLINK(1)", "@fox", "mine", "-1,5"],
        ["8", QUESTION, CONTEXT.replace(" on ", "\r\non "), "", "+1"],
        ["9", "", CONTEXT, "", ""],
    ]
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(theirs)
    qa("predict", run, "in.csv", "--output", "out.csv", "--columns", "question=Frage", "--top", 3)
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *lines = csv.reader(file, delimiter=";")
    assert (
        header[:7] == [*theirs[0], "new_prediction", "new_prediction_start"] and len(header) == 17
    )
    assert lines[0][:5] == ["007", "'=HYPERLINK(1)", "'@fox", "mine", "-1,5"]
    assert {lines[0][n] for n in (5, 9, 13)} == {"'@", "'@fox", "fox"}
    best = reader.answer(*theirs[2][1:3])
    assert best.text
    assert lines[1][2:8] == [theirs[2][2], "", "'+1", best.text, str(best.start), str(best.end)]
    assert lines[2][5] == "" and "the question is empty ('9')" in capsys.readouterr().err


@pytest.mark.parametrize("output", ["out.csv", "out.tsv", "out.json"])
def test_what_predict_writes_can_be_scored(run, sample, capsys, output):
    qa("predict", run, sample.dev, "--output", output, "--details")
    assert (
        printed_json(capsys, "score", sample.dev, output)["f1"]
        == read_json(run / "result.json")["f1"]
    )


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_job_shows_progress_on_a_terminal(reader, rows, capsys, monkeypatch, terminal):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setattr(engine, "SECONDS_BEFORE_PROGRESS", 0)
    reader.predict(rows)
    assert (f"/{len(rows)} [" in capsys.readouterr().err) == terminal


def test_distinct_answers_do_not_overlap(reader, run, capsys):
    answers = reader.answers(QUESTION, CONTEXT, top=4, distinct=True)
    spans = sorted((each.start, each.end) for each in answers)
    assert len(spans) == 4 and all(a[1] <= b[0] for a, b in pairwise(spans))
    assert answers[0] == reader.answer(QUESTION, CONTEXT)
    asked = "ask", run, "--context", CONTEXT, "--question", QUESTION, "--top", 4, "--distinct"
    assert printed_json(capsys, *asked) == list(map(asdict, answers))


def test_text_from_a_pdf_is_answered_alike_but_by_a_released_model(reader, run):
    plain = CONTEXT.replace("old barn", "north field")
    printed = plain.replace("field", "ﬁeld").replace("apples", "ap\xadples")
    ours, theirs = (
        reader.answer("Where did the fox hide the apples?", x) for x in (plain, printed)
    )
    assert ours.score == theirs.score and is_span_of(printed, theirs)
    contents = checkpoint.read(run / "checkpoints/best.ckpt")
    contents[checkpoint.KEY]["tokenizer"]["version"] = 1
    checkpoint.write(Path("released.pt"), contents)
    for models in (["released.pt"], ["released.pt", run]):
        assert "ap" in [a.text for a in Reader.load(*models).answers(QUESTION, printed, 999)]


def test_fine_tuning_keeps_the_start_if_no_epoch_beats_it(run, sample, capsys):
    start = read_json(run / "result.json")
    data = f"data.train={sample.train}", f"data.dev={sample.dev}", "data.fraction=0.2"
    qa_train(
        f"init_from={run}",
        *data,
        "optimizer.lr=1",
        "trainer.max_epochs=1",
        "logger=csv",
        "run_dir=tuned",
    )
    qa_train("resume=tuned", "trainer.max_epochs=2")
    out = capsys.readouterr().out
    assert f"before fine-tuning: dev EM {start['exact_match']:.2f}, F1 {start['f1']:.2f}" in out
    assert out.count("No epoch beat the starting model") == 2
    assert read_json("tuned/result.json")["f1"] == start["f1"]
    assert same_weights(weights("tuned", "best"), weights(run, "best"))
