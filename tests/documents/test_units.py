"""An answer lies within one cell, record or paragraph, and never in what only the model reads."""

from pathlib import Path

import pytest

from qa_lightning import Documents, Reader
from tests.support import printed_json

TABLE = """Stock list

| Animal | Apples hidden | Place |
|-|-|-|
| red fox | 12 | old barn |
| grey owl | | tall oak |

The fee is 450[^a] a year.

[^a]: Or less.
"""
LOG = "12:00:01 fox hid 12\n12:00:02 owl hid 7\n12:00:03 hare hid none\n"
ASKED = "How many apples did the fox hide?"


def every_answer(model, name, text, **options):
    Path(name).write_text(text)
    documents = Documents(name)
    found = Reader.load(*model, **options).answers(ASKED, documents, top=5000)
    assert all(x.text == documents.text(name)[x.start : x.end] != "" for x in found)
    return found


@pytest.mark.parametrize("options", [{}, {"search": "beam", "width": 200}])
def test_the_spans_of_a_table_are_those_within_its_cells(options):
    found = every_answer([], "fox apples.md", TABLE, **options)
    header = ["Stock list", "Animal", "Apples hidden", "Place"]
    cells = ["red fox", "12", "old barn", "grey owl", "tall oak"]
    units = [*header, *cells, "The fee is 450", "a year.", "1. Or less."]
    texts = [answer.text for answer in found]
    assert [text for text in texts if not any(text in unit for unit in units)] == []
    assert set(cells) <= set(texts)
    assert texts.count("Animal") == 1  # in the header, and not as a cell's name


@pytest.mark.parametrize("name", ["a.log", "a.txt"])
def test_no_answer_runs_into_the_next_record(name):
    texts = {answer.text for answer in every_answer([], name, LOG)}
    assert "owl hid 7" in texts and not any("\n" in text for text in texts)


@pytest.mark.parametrize(
    "form", ["{:12}{:9}{:9}{}", "{}\t{}\t{}\t{}", "| {:9} | {:5} | {:6} | {:4} |"]
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_typed_table_is_read_by_its_cells_also_far_from_its_header(form, line_end, capsys):
    rows = [("Name", "Bonus", "Salary", "Town"), *((f"Kim {n}", n, n, "Ely") for n in range(99))]
    header, *lines = (form.format(*map(str, x)) for x in [*rows, ("Anna Berg", "", 3000, "Oslo")])
    text = line_end.join(["We pay these.", header, "-" * 30, *lines, "That is all."])
    Path("pay.txt").write_bytes(text.encode())
    (best,) = Documents("pay.txt").ranking.best("Anna", 1)
    assert "Name is Anna Berg, the Salary is 3000, the Town is Oslo. " in best.text
    assert {"Anna Berg", "3000", "Oslo"} <= {best.text[a:b] for a, b in best.units}
    asked = "--context-file", "pay.txt", "--question", "What is the salary of Anna Berg?"
    answer = printed_json(capsys, "ask", *asked)
    assert (answer["text"], answer["start"]) == ("3000", text.index("3000"))


@pytest.mark.parametrize(
    "text",
    ["The  mill  was sold.   It stands\n   by the  river.   It turns.", "-\tA mill\n(b)   of\nrye"],
)
def test_justified_prose_and_a_list_are_no_tables(text):
    Path("a.txt").write_text(text)
    assert Documents("a.txt").ranking.best("mill", 1)[0].text == f"a: {text}"


def test_the_model_reads_the_files_name_and_a_row_as_a_sentence():
    Path("farm_stock-list.md").write_text(TABLE.removeprefix("Stock list"))
    (best,) = Documents("farm_stock-list.md").ranking.best("farm fox", 1)
    assert best.text.startswith("farm stock list: Animal, Apples hidden, Place.")
    assert "Animal is red fox, the Apples hidden is 12, the Place is old barn." in best.text


def test_a_files_name_finds_its_passages_and_is_never_the_answer():
    Path("in").mkdir()
    for name, port in (("billing", 8080), ("search", 9090), ("Ada Penrose", 7070)):
        Path("in", f"{name}.txt").write_text(f"The service listens on port {port}, as always.")
    reader, documents = Reader.load(abstain_above=1), Documents("in")
    for name, port in (("billing", "8080"), ("search", "9090")):
        assert port in reader.answer(f"What port does {name} listen on?", documents).text
    answer = reader.answer("Who listens on port 7070?", documents, passages=1)
    assert 0 < len(answer.text) < len(documents.text(answer.source)) - 1
