"""Data files as tools really write them."""

import gzip
import json
from pathlib import Path

import pytest

from qa_lightning import QAError
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.examples import read_examples
from qa_lightning.data.files.identity import content_id
from qa_lightning.data.notes import Kind, Note
from tests.support import CONTEXT, QUESTION, record, write_json


def nested(*questions, context=CONTEXT):
    return {"data": [{"paragraphs": [{"context": context, "qas": list(questions)}]}]}


def asked(id="a", **changes):
    answers = [{"text": "red fox", "answer_start": 4}]
    return {"id": id, "question": QUESTION, "answers": answers} | changes


LINES = [json.dumps(record("a")), json.dumps(record("b"))]
DOCUMENT = json.dumps(nested(asked("a"), asked("b", extra=1)), indent=2)
FORMS = {
    "nested.json": DOCUMENT.encode(),
    "marked.json": DOCUMENT.replace("\n", "\r\n").encode("utf-8-sig"),
    "nested.json.gz": gzip.compress(DOCUMENT.encode()),
    "flat.jsonl": "\n".join(LINES).encode(),
    "flat.json": ("\r\n\r\n".join(LINES) + "\r\n").encode("utf-8-sig"),
    "flat.jsonl.gz": gzip.compress("\n".join(LINES).encode()),
    "list.json": f"[{','.join(LINES)}]".encode(),
    "wrapped.json": json.dumps({"data": [record("a"), record("b")]}).encode(),
    "quoted-offsets.json": DOCUMENT.replace(": 4", ': "4"').encode(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_questions(name):
    Path(name).write_bytes(FORMS[name])
    found, repairs = read_examples(Path(name))
    assert [(e.id, e.context, e.question, e.answers, e.span) for e in found] == [
        (id, CONTEXT, QUESTION, ["red fox"], (4, 11)) for id in "ab"
    ]
    assert not repairs


def test_every_repair_and_omission_is_counted():
    several = [{"text": "wolf", "answer_start": 4}, {"text": 12}, {"text": " "}]
    questions = [
        asked(7),
        asked(None, answers=several),
        asked("c", answers=[], is_impossible=True, plausible_answers=[]),
    ]
    found, repairs = read_examples(write_json("a.json", nested(*questions)))
    assert [(e.id, e.answers, e.span) for e in found] == [
        ("7", ["red fox"], (4, 11)),
        (content_id(QUESTION, CONTEXT), ["wolf", "12"], (16, 18)),
        ("c", [], None),
    ]
    kinds = Kind.NO_ID, Kind.NOT_FOUND, Kind.LOCATED, Kind.BLANK, Kind.UNANSWERABLE
    assert repairs == dict.fromkeys(map(Note, kinds), 1)


@pytest.mark.parametrize(
    "contents, message",
    [
        (
            nested(asked(1), asked("1", question="Why?")),
            r"qas\[1\]: the id '1' is already used at .*qas\[0\]",
        ),
        (nested(asked(question=" ")), r"only unusable questions.*the question is empty \('a'\)"),
        (nested(asked(), context=""), "the context is empty"),
        (nested(asked(), context="\u200b"), "the context is empty"),
        (nested(asked(question="why " * 1001)), "question has more than 1,000 tokens"),
        (nested(asked(answers=[{"a": 1}])), r"qas\[0\]: an answer has no `text`"),
        (nested(), "holds no questions"),
        ({"id": "an answer"}, "not in SQuAD's form, and no 'question'"),
        ([1], "record 1: expected a record"),
        (record(answers={"text": ["a", "b"], "answer_start": [1]}), "line 1: 2 answer texts but 1"),
        (
            f'{LINES[0]}\n\n{{"question": ["?"], "id": 1}}'.encode(),
            "line 3: question: expected text",
        ),
        (f"{LINES[0]}\n{LINES[1][:40]}".encode(), r"line 2, column \d+: not valid JSON"),
        (b"[" * 5000, "nested too deeply"),
        (b" \n", "the file is empty"),
        (DOCUMENT.encode("utf-16-le"), "UTF-16 without a byte order mark"),
    ],
)
def test_a_bad_file_is_named_with_the_place_and_cause(contents, message):
    path = Path("bad.json")
    path.write_bytes(contents if isinstance(contents, bytes) else json.dumps(contents).encode())
    with pytest.raises(QAError, match=f"^bad.json: .*{message}"):
        Corpus.read(path)


def test_a_cut_gzip_file_is_named():
    Path("cut.json.gz").write_bytes(FORMS["nested.json.gz"][:-20])
    with pytest.raises(QAError, match=r"cut\.json\.gz: broken gzip"):
        read_examples(Path("cut.json.gz"))
