"""The same questions, as other tools and people write them."""

import csv
import gzip
import io
import json
from pathlib import Path

import datasets
import pandas as pd
import pytest

from qa_lightning import QAError
from qa_lightning.data.files.examples import read_examples
from tests.support import (
    SHARED,
    printed_json,
    qa,
    qa_train,
    read_json,
    refusal,
    train,
    write_json,
    write_records,
)

TEXT = 'In 1412, "Ørn"; the mill, had 4 wheels.\nIt stood at Vik.'
ASKED = [("When?", "1412", 3), ("How many wheels?", "4", 30), ("Where?", "Vik", 52)]
EXPECTED = [(TEXT, question, answer, (at, at + len(answer))) for question, answer, at in ASKED]


def each(make):
    return [make(f"q{n}", *asked) for n, asked in enumerate(ASKED)]


HUB = each(
    lambda id, q, a, at: {
        "id": id,
        "context": TEXT,
        "question": q,
        "answers": {"text": [a], "answer_start": [at]},
    }
)
FLAT = each(
    lambda id, q, a, at: {"context": TEXT, "question": q, "answer_text": a, "answer_start": at}
)
QAS = each(
    lambda id, q, a, at: {"id": id, "question": q, "answers": [{"text": a, "answer_start": at}]}
)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def sheet(rows, delimiter=",", top="", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return (top + text.getvalue()).encode(encoding)


def parquet(records):
    pd.DataFrame(records).to_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def studio(id, q, a, at):
    span = {"to_name": "body", "type": "labels", "value": {"start": at, "end": at + len(a)}}
    skipped = {"was_cancelled": True, "result": [span | {"value": {"start": 0, "end": 2}}]}
    return {
        "id": id,
        "data": {"body": TEXT, "question": q},
        "annotations": [skipped, {"result": [span]}],
    }


def mrqa(id, q, a, at):
    detected = [{"text": a.lower(), "char_spans": [[at, at + len(a) - 1]]}]
    return {"qid": id, "question": q, "answers": [a], "detected_answers": detected}


CELLS = [[" Question", "CONTEXT", "Answer"], *([q, TEXT, a] for q, a, _ in ASKED)]
FORMS = {
    "answer.jsonl": lines(each(lambda id, q, a, at: {"context": TEXT, "question": q, "answer": a})),
    "answer_text.jsonl": lines(FLAT),
    "strings.jsonl": lines(r | {"answers": r["answers"]["text"]} for r in HUB),
    "flattened.jsonl": lines(pd.json_normalize(HUB).to_dict("records")),
    "numbers.jsonl": lines(
        r | {"answer_text": a} for r, a in zip(FLAT, (1412.0, 4, "vik"), strict=True)
    ),
    "nan.jsonl": lines(r | {"answer_start": float("nan")} for r in FLAT),
    "paragraphs.json": json.dumps([{"context": TEXT, "qas": QAS}]).encode(),
    "articles.json": json.dumps([{"paragraphs": [{"context": TEXT, "qas": QAS}]}]).encode(),
    "mrqa.jsonl.gz": gzip.compress(lines([{"header": {}}, {"context": TEXT, "qas": each(mrqa)}])),
    "studio.json": json.dumps(each(studio)).encode(),
    **{
        f"pandas-{orient}.json": pd.DataFrame(HUB).to_json(orient=orient).encode()
        for orient in ("columns", "records", "split", "index", "table")
    },
    "hub.parquet": parquet(HUB),
    "pandas.csv": pd.DataFrame(HUB).to_csv().encode(),
    "arrays.csv": datasets.Dataset.from_list(HUB).to_pandas().to_csv(index=False).encode(),
    "offsets-as-floats.csv": pd.DataFrame(FLAT).astype({"answer_start": float}).to_csv().encode(),
    "excel.csv": sheet(CELLS, ";", encoding="utf-8-sig"),
    "titled.csv": sheet(
        [*([*row, "", ""] for row in CELLS), [""] * 5], top="Our questions,,\r\n\r\n"
    ),
    "sep.csv": sheet(CELLS, ";", top="sep=;\r\n"),
    "typed.csv": sheet(CELLS[:1]).replace(b",", b", ") + sheet(CELLS[1:]).replace(b"?,", b"?, "),
    "tabs.tsv": sheet(CELLS, "\t"),
    "tabs.txt": sheet(CELLS, "\t"),
    "packed.csv.gz": gzip.compress(sheet(CELLS)),
}


def understood(source, columns=None):
    examples = read_examples(source, columns)[0]
    return [(e.context, e.question, *e.answers, e.span) for e in examples]


@pytest.mark.parametrize("name", FORMS)
def test_every_layout_gives_the_same_questions_and_a_clean_file_of_them(name):
    Path(name).write_bytes(FORMS[name])
    assert understood(name) == EXPECTED
    qa("check", name, "--output", "clean.json")
    assert understood("clean.json") == EXPECTED and not read_examples("clean.json")[1]


@pytest.mark.parametrize(
    "make",
    [
        list,
        iter,
        pd.DataFrame,
        datasets.Dataset.from_list,
        lambda r: pd.read_parquet(io.BytesIO(parquet(r))),
    ],
)
def test_rows_in_memory(make):
    assert understood(make(HUB)) == understood(make(FLAT)) == EXPECTED


def test_other_names_are_asked_for_and_then_read(sample, capsys):
    Path("de.csv").write_bytes(sheet([["Frage", "Text", "Lösung, kurz"], *CELLS[1:]], ";"))
    assert "(Frage, Text, Lösung, kurz); name the one" in refusal(capsys, qa, "check", "de.csv")
    arguments = sample.arguments("data.train=de.csv", "data.columns.question=Frage")
    assert "no question has an answer, as there is no 'answer'" in refusal(
        capsys, qa_train, *arguments
    )
    assert "no 'Lsung' among" in refusal(
        capsys, qa, "check", "de.csv", "--columns", "question=Frage,answer=Lsung"
    )
    assert "expected ROLE=NAME" in refusal(
        capsys, qa, "check", "de.csv", "--columns", "frage=question"
    )
    names = "question=Frage,context=Text,answer=Lösung, kurz"
    assert understood("de.csv", names) == EXPECTED
    assert (
        train(sample, "run", "data.train=de.csv", f"data.columns={names}")["train_questions"] == 3
    )
    assert (
        printed_json(capsys, "evaluate", "run", "--data", "de.csv", "--columns", names)["questions"]
        == 3
    )


def test_unanswerable_and_unlabelled_are_never_confused(capsys):
    states = [
        ({"answers": [], "is_impossible": True}, True),
        ({"answers": {"text": [], "answer_start": []}}, True),
        ({"answer": "CANNOTANSWER", "context": f"{TEXT} CANNOTANSWER"}, True),
        ({"answer": "ANSWERNOTFOUND", "context": f"{TEXT} ANSWERNOTFOUND "}, True),
        ({"answer": "Vik", "is_impossible": "TRUE"}, True),
        ({}, False),
        ({"answer": None}, False),
        ({"answer": " "}, False),
        ({"answers": [], "is_impossible": False}, False),
    ]
    records = [{"context": TEXT, "question": "Who?"} | fields for fields, _ in states]
    qa("check", write_records("a.jsonl", *records, HUB[0]), "--output", "clean.json")
    for file in ("a.jsonl", "clean.json"):
        *examples, _ = read_examples(file)[0]
        assert [(e.context, e.answers, e.unanswerable) for e in examples] == [
            (TEXT, [], s) for _, s in states
        ]
    scores = printed_json(capsys, "score", "a.jsonl", write_json("found.json", {"q0": "1412"}))
    assert (scores["unanswerable_left_out"], scores["unlabelled_left_out"]) == (5, 4)


def test_a_row_for_each_annotator_is_one_question():
    second = HUB[0] | {"answers": {"text": ["In 1412"], "answer_start": [0]}}
    qa("check", write_records("a.jsonl", HUB[0], HUB[1], second), "--output", "clean.json")
    first, _ = read_json("clean.json")["data"][0]["paragraphs"][0]["qas"]
    assert first["answers"] == [
        {"text": "1412", "answer_start": 3},
        {"text": "In 1412", "answer_start": 0},
    ]


@pytest.mark.parametrize(
    "change",
    [{"question": " "}, {"question": None}, {"context": "\u200b"}, {"question": "why " * 1001}],
    ids=range(4),
)
def test_an_unusable_row_is_reported_and_stays_in_the_denominator(sample, capsys, change):
    good = write_records("good.jsonl", *HUB)
    data = write_records("mine.jsonl", HUB[0] | {"id": "bad"} | change, *HUB)
    settings = (
        "hidden_size=16",
        "optimizer.lr=0.03",
        "trainer.max_epochs=40",
        "trainer.val_check_interval=40",
    )
    result = train(sample, "run", f"data.train={data}", f"data.dev={data}", *settings)
    assert "unusable questions, which get no answer" in capsys.readouterr().out
    whole = printed_json(capsys, "evaluate", "run", "--data", good)["f1"]
    assert result["train_questions"] == 3 and result["f1"] == pytest.approx(0.75 * whole) and whole
    assert printed_json(capsys, "evaluate", "run")["f1"] == result["f1"]
    qa("report", "run")
    qa("check", data, "--output", "clean.json")
    assert "('bad')" in capsys.readouterr().out and understood("clean.json") == EXPECTED


@pytest.mark.parametrize(
    "name, contents, message",
    [
        ("a.json", b"%PDF-1.7\n\xe2\xe3", "is a PDF document"),
        ("a.xlsx", b"PK\x03\x04\x14", "or a damaged workbook; save its content as JSON, CSV, "),
        ("a.json", b"<!DOCTYPE html><p>Sign in", "is an HTML"),
        ("a.parquet", parquet(HUB)[:-9], "broken Parquet file"),
        ("a.csv", sheet(CELLS, encoding="cp1252"), r"not UTF-8; save it as UTF-8 \(in Excel"),
        ("a.csv", b"question,context\nWho?,A fox, I think.", "line 2: 3 cells under 2 names"),
        ("a.csv", b'question,context\nWho?,"A fox\nWhy?,No', "line 2: not valid CSV"),
        ("a.csv", b"question,context,is_impossible\nWho?,A fox,maybe", "expected true or false"),
        ("notes.txt", b"Dear all,\nhere are my notes.", "no 'question' among its fields"),
        ("a.json.gz", gzip.compress(b"0\n" * 10**6 + b"\xff"), "line 1: expected a record"),
    ],
    ids=range(10),
)
def test_any_other_file_is_named_for_what_it_is(name, contents, message):
    Path(name).write_bytes(contents)
    with pytest.raises(QAError, match=f"^{name}: .*{message}"):
        read_examples(name)


@pytest.mark.parametrize(
    "name, contents, variable, enough",
    [
        ("a.json.gz", gzip.compress(lines(HUB) + b" " * 1_500_000), "QA_MAX_UNPACKED_MB", 2),
        (
            "a.parquet",
            parquet([r | {"notes": "x" * 500_000} for r in HUB]),
            "QA_MAX_UNPACKED_MB",
            2,
        ),
        ("a.jsonl", lines(HUB), "QA_MAX_RECORDS", 3),
        ("a.json", FORMS["paragraphs.json"], "QA_MAX_RECORDS", 3),
    ],
    ids=range(4),
)
def test_each_limit_is_stated_and_can_be_raised(monkeypatch, name, contents, variable, enough):
    Path(name).write_bytes(contents)
    monkeypatch.setenv(variable, str(enough - 1))
    with pytest.raises(QAError, match=f"^{name}: has more than {enough - 1} .* with {variable}$"):
        read_examples(name)
    monkeypatch.setenv(variable, str(enough))
    assert understood(name) == EXPECTED


def test_a_fault_deep_in_a_long_file_is_placed():
    document = json.dumps([r | {"notes": ["x"] * 9000} for r in HUB], indent=1)
    assert understood(write_json("a.json", json.loads(document))) == EXPECTED
    Path("a.json").write_text(document)
    assert understood("a.json") == EXPECTED
    Path("a.jsonl").write_bytes(lines(FLAT * 900) + b"{oops}")
    with pytest.raises(QAError, match="line 2701, column 2: not valid JSON"):
        read_examples("a.jsonl")


@pytest.mark.parametrize(
    "name, contents, f1",
    [
        (
            "p.json",
            json.dumps([{"id": f"q{n}", "prediction_text": a[1]} for n, a in enumerate(ASKED)]),
            100,
        ),
        (
            "p.jsonl",
            lines({"id": f"q{n}", "prediction": a[1]} for n, a in enumerate(ASKED)).decode(),
            100,
        ),
        (
            "p.json",
            '{"q0": [{"text": "x", "probability": 0.1}, {"text": "1412", "probability": 0.9}]}',
            100 / 3,
        ),
        ("p.json", '{"q0": 1412.0, "q1": ["4", "5"], "q2": null}', 200 / 3),
        ("p.json", '{"q0": [], "q2": {"answer": "Vik", "score": 1}}', 100 / 3),
    ],
    ids=range(5),
)
def test_predictions_in_other_forms(capsys, name, contents, f1):
    Path(name).write_text(contents)
    assert printed_json(capsys, "score", write_records("dev.jsonl", *HUB), name)[
        "f1"
    ] == pytest.approx(f1)


@pytest.mark.parametrize("name", ["answer_text.jsonl", "paragraphs.json", "pandas-table.json"])
def test_a_data_file_does_not_pass_for_predictions(capsys, name):
    Path(name).write_bytes(FORMS[name])
    assert f"{name}: " in refusal(capsys, qa, "score", name, name)


@pytest.mark.parametrize("file", sorted(SHARED.glob("cases/questions/*")), ids=lambda p: p.name)
def test_the_shared_cases(file):
    """Skipped, with no parameters, where ../shared is absent."""
    qa("check", file, "--output", "clean.json")
    paragraphs = [p for article in read_json("clean.json")["data"] for p in article["paragraphs"]]
    found = {
        q["question"]: None if q["is_impossible"] else list(q["answers"][0].values())
        for paragraph in paragraphs
        for q in paragraph["qas"]
    }
    assert found == read_json(SHARED / "cases/expected.json")[file.name]


def test_check_names_the_questions_to_mend(capsys):
    answers = {"sure": "hid", "twice": "fox", "part": "app", "absent": "wolf"}
    context = "A fox hid apples from a fox."
    rows = [
        {"id": k, "question": "Eh?", "context": context, "answer": a} for k, a in answers.items()
    ]
    qa("check", write_records("a.jsonl", *rows))
    assert [line for line in capsys.readouterr().out.splitlines() if line.startswith(" ")] == [
        "  twice, 'Eh?': 'fox' occurs more than once",
        "  part, 'Eh?': 'app' occurs only inside a longer word",
        "  absent, 'Eh?': 'wolf' is not in the context",
    ]
