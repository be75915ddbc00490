"""What a model reads of a table, given the question."""

from pathlib import Path

import pytest

from qa_lightning import Documents, Reader

ROWS = [
    ("Issued", "Customer", "Paid", "Team"),
    ("2024-01-05", "Ada Penrose", "2024-02-11", "IT"),
    ("2024-01-09", "Ben Penrose", "2024-03-02", "Sales"),
]
ADA = "Issued is 2024-01-05, the Customer is Ada Penrose, the Paid is 2024-02-11, the Team is IT. "
BEN = "Issued is 2024-01-09, the Customer is Ben Penrose, the Paid is 2024-03-02, the Team is Sales"


@pytest.fixture(params=["a.md", "a.txt"])
def documents(request):
    header, *rows = ("| " + " | ".join(row) + " |" for row in ROWS)
    lines = header, "| --- | --- | --- | --- |", *rows
    Path(request.param).write_text("\n".join(lines))
    return Documents(request.param)


def read(documents, question):
    return " ".join(passage.text for passage in documents.ranking.best(question, 5))


def test_a_quoted_cell_chooses_its_row(documents):
    (best,) = documents.ranking.best("Where does Ada Penrose work?", 1)
    assert ADA in best.text and "Ben" not in best.text


@pytest.mark.parametrize("question", ["Who is Penrose?", "Is it true that Ben works here?"])
def test_a_row_stays_if_the_question_may_mean_it(documents, question):
    text = read(documents, question)
    assert ADA in text and BEN in text


def test_a_named_column_rules_out_the_figures_that_look_like_its_own(documents):
    text = read(documents, "When was the bill of Ben Penrose issued?")
    assert "Issued is 2024-01-09, the Customer is Ben Penrose, the Team is Sales. " in text
    text = read(documents, "When was the issue with Ben Penrose paid?")
    assert "Customer is Ben Penrose, the Paid is 2024-03-02" in text and "2024-01-09" not in text


@pytest.mark.parametrize("question", ["When did the bill issued 2024-01-09 clear?", "issued, paid"])
def test_a_column_that_is_quoted_or_also_named_rules_out_none(documents, question):
    assert BEN in read(documents, question)


def test_the_answer_is_still_a_slice_of_the_document(documents):
    answer = Reader.load().answer("When was the issue with Ben Penrose paid?", documents)
    assert answer.text == "2024-03-02" == documents.text(answer.source)[answer.start : answer.end]
