"""Files like those that people have had trouble with, from ../shared/cases."""

import json
import re

import pytest

from qa_lightning import Documents, Reader
from qa_lightning.data.files.examples import read_examples
from tests.support import SHARED

CASES = SHARED / "cases"
pytestmark = pytest.mark.skipif(not CASES.is_dir(), reason="../shared/cases is absent")


def expected(name):
    return json.loads((CASES / name).read_bytes()) if CASES.is_dir() else {}


READING = expected("reading/expected.json")


def bare(text):
    return "".join(text.split()).removesuffix(".")


@pytest.fixture(scope="module")
def reader():
    return Reader.load()


@pytest.mark.slow
@pytest.mark.parametrize("name", READING)
def test_a_file_reads_as_its_author_sees_it(name, reader):
    case, path = READING[name], CASES / "reading" / name
    if "questions" in case:
        found = {x.question: [x.answers[0], x.span[0]] for x in read_examples(path)[0]}
        assert found == case["questions"]
        return
    documents = Documents(path)
    text = "" if path.is_dir() else documents.text(str(path))
    assert [each for each in case.get("has", []) if bare(each) not in bare(text)] == []
    assert [each for each in case.get("lacks", []) if bare(each) in bare(text)] == []
    assert re.search(case.get("matches", ""), text)
    assert any(all(x in line for x in case.get("together", [])) for line in text.split("\n"))
    if "question" in case:
        answer = reader.answer(case["question"], documents).text
        assert bare(answer) == bare(case.get("answer", answer))
        assert case.get("answer_has", "") in answer
        assert [each for each in case.get("answer_lacks", []) if each in answer] == []


@pytest.mark.filterwarnings("ignore::qa_lightning.errors.SkippedFileWarning")
def test_each_document_holds_its_answer_in_one_piece():
    documents = Documents(CASES / "documents")
    for name, case in expected("documents-expected.json").items():
        text = " ".join(documents.text(str(CASES / "documents" / name)).split())
        assert case.get("text", case["answer"]) in text, name
        assert not re.search(r"PLACEHOLDER|Page \d of|<\w|\\par", text), name
