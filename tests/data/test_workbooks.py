"""Excel workbooks as questions, as predictions, and as the output of `qa predict`."""

import gzip
import io
import sys
from datetime import datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from qa_lightning import QAError, Reader
from qa_lightning.data.files.columns import Columns
from qa_lightning.data.files.examples import read_examples, read_rows
from qa_lightning.data.files.workbooks import workbook_of
from tests.support import CONTEXT, QUESTION, printed_json, qa, refusal, write_records

TEXT = "Ferry 007 left Vik in 1994.\nIt was 45% full."
HEADER = ["question", "context", "answer"]
ROWS = [["From where?", TEXT, "Vik"], ["When?", TEXT, 1994]]
EXPECTED = [("From where?", TEXT, "Vik", (15, 18)), ("When?", TEXT, "1994", (22, 26))]


def book_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def saved(book, name="a.xlsx"):
    book.save(name)
    return name


def rewritten(name, old, new):
    with ZipFile(io.BytesIO(Path(name).read_bytes())) as before:
        parts = {part: before.read(part) for part in before.namelist()}
    assert any(old in data for data in parts.values())
    with ZipFile(name, "w", ZIP_DEFLATED) as after:
        for part, data in parts.items():
            after.writestr(part, data.replace(old, new))
    return name


def understood(name):
    return [(e.question, e.context, *e.answers, e.span) for e in read_examples(name)[0]]


def test_the_table_is_found_under_a_title_beside_notes_and_on_any_sheet():
    table = [["Ferries"], [], *([None, *row] for row in [HEADER, ROWS[0], [], HEADER, ROWS[1]])]
    table[3] += [None, "ask Ida"]
    book = book_of(Notes=[["Read me"]], Old=[HEADER, ["Why?", "No.", "No"]], Ferries=table)
    with pytest.raises(QAError, match=r"^a.xlsx: several sheets could be meant \('Old', 'Ferries'"):
        understood(saved(book))
    book["Old"].sheet_state = "hidden"
    assert understood(saved(book)) == EXPECTED
    assert [e.place for e in read_examples("a.xlsx")[0]] == ["row 4", "row 7"]
    Path("packed").write_bytes(gzip.compress(Path("a.xlsx").read_bytes()))
    assert understood("packed") == EXPECTED


def test_a_merged_context_counts_for_each_of_its_rows_and_no_other():
    book = book_of(S=[HEADER, *ROWS, ["Why?", None, "No"]])
    book["S"].merge_cells("B2:B3")
    assert understood(saved(book)) == [*EXPECTED, ("Why?", "", "No", None)]


def test_a_formula_counts_as_its_result_and_a_stated_size_for_nothing():
    name = saved(book_of(S=[HEADER, ROWS[0], ["When?", TEXT, "=1990+4"]]))
    with ZipFile(name) as archive:
        blank = b"<v />" if b"<v />" in archive.read("xl/worksheets/sheet1.xml") else b"<v></v>"
    rewritten(name, blank, b"<v>1994</v>")
    assert understood(rewritten(name, b'ref="A1:C3"', b'ref="A1:A1"')) == EXPECTED


@pytest.mark.parametrize(
    "value, number_format, text",
    [
        (7, "000", "007"),
        (0.07, "0%", "7%"),
        (0.1 + 0.2, "General", "0.3"),
        (True, "General", "TRUE"),
        (datetime(2024, 3, 5), "d-mmm", "2024-03-05"),
        ("one_x000D_\ntwo", "General", "one\r\ntwo"),
    ],
)
def test_a_cell_as_text(value, number_format, text):
    book = book_of(S=[HEADER, ["Which?", TEXT, value]])
    book["S"]["C2"].number_format = number_format
    assert read_rows(saved(book), Columns())[0].labels[0].text == text


def test_what_cannot_be_read_is_named(monkeypatch):
    def cause(name):
        with pytest.raises(QAError, match=rf"^{name}: [^\n]+$") as error:
            understood(name)
        return str(error.value)

    assert "the workbook is empty" in cause(saved(book_of(S=[])))
    other_names = book_of(S=[["Fähren"], ["Frage", "Text"], ["Wann?", TEXT]])
    assert "no 'question' among its fields (Frage, Text)" in cause(saved(other_names))
    assert "holds no questions" in cause(saved(book_of(S=[HEADER])))
    good = book_of(S=[HEADER, *ROWS])
    assert "broken Excel workbook" in cause(rewritten(saved(good), b"</sheetData>", b"</oops>"))
    Path("cut.xlsx").write_bytes(Path(saved(good)).read_bytes()[:-99])
    assert "damaged workbook" in cause("cut.xlsx")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "[tables]" in cause("a.xlsx")


def test_a_small_workbook_cannot_unpack_to_a_large_one(monkeypatch):
    padded = saved(book_of(S=[HEADER, *ROWS]), "padded.xlsx")
    rewritten(padded, b"</sheetData>", b" " * 10**6 + b"</sheetData>")
    merged = book_of(S=[HEADER, *[["Why?", "x" * 30_000]] * 40])
    merged["S"].merge_cells("B2:B41")
    wide = book_of(S=[HEADER, *ROWS])
    wide["S"]["XFD2"] = "far"
    for name in (padded, saved(merged, "merged.xlsx"), saved(wide, "wide.xlsx")):
        monkeypatch.setenv("QA_MAX_UNPACKED_MB", "1")
        with pytest.raises(QAError, match=f"^{name}: has more than 1 MB .* QA_MAX_UNPACKED_MB$"):
            understood(name)
        monkeypatch.setenv("QA_MAX_UNPACKED_MB", "2")
        assert len(understood(name)) >= 2
    monkeypatch.setenv("QA_MAX_RECORDS", "1")
    with pytest.raises(QAError, match="QA_MAX_RECORDS"):
        understood(padded)


def test_too_many_rows_are_refused_before_any_is_parsed(monkeypatch):
    book = book_of(S=[HEADER, *[ROWS[0]] * 30])
    for row in range(1, 60):  # blank cells with a style are stored too
        book["S"].cell(row, 9).number_format = "0.0"
    name = saved(book)
    monkeypatch.setenv("QA_MAX_RECORDS", "30")
    assert len(understood(name)) == 30
    rewritten(name, b"</sheetData>", b"</broken>")
    monkeypatch.setenv("QA_MAX_RECORDS", "29")
    with pytest.raises(QAError, match="QA_MAX_RECORDS"):
        understood(name)


@given(st.text(st.characters() | st.sampled_from("_x0D\r\n '=")).filter(str.strip))
@example("'-a_x000D_ _x0041\r\x00\ud83d\uffff ")
def test_any_text_is_read_as_it_was_written(text):
    Path("a.xlsx").write_bytes(workbook_of([["context", "question", "prediction"], [text, "?"]]))
    assert read_rows("a.xlsx", Columns())[0].context == text


def test_predict_stores_text_as_text_and_numbers_as_numbers(run):
    texts = ["=HYPERLINK(1)", "007", "5-Mar", "#N/A", "-5", "@a", "http://example.com"]
    asked = [{"question": QUESTION, "context": CONTEXT, "note": x, "n": 3} for x in texts]
    asked[0]["n"] = 10**17 + 1
    qa("predict", run, write_records("asked.jsonl", *asked), "--output", "out.xlsx")
    header, *rows = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in header[3:6]] == ["n", "prediction", "prediction_start"]
    assert [(row[2].value, row[2].data_type) for row in rows] == [(x, "s") for x in texts]
    answer = Reader.load(run).answer(QUESTION, CONTEXT)
    ours = [answer.text, answer.start, answer.end, pytest.approx(answer.score, abs=1e-4)]
    assert [cell.value for cell in rows[1][3:]] == [3, *ours]
    assert rows[0][3].value == "100000000000000001"


def test_a_workbook_is_answered_and_then_scored(run, capsys):
    gold, day = Reader.load(run).answer(QUESTION, CONTEXT).text, datetime(2024, 3, 5)
    rows = [[QUESTION, CONTEXT, gold, day], ["Where?", "Nowhere", "else", 0.5]]
    asked = saved(book_of(S=[[*HEADER, "seen"], *rows]))
    qa("predict", run, asked, "--output", "out.xlsx", "--top", 2)
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active["D"][1:]] == [day, 0.5]
    assert printed_json(capsys, "score", asked, "out.xlsx")["exact_match"] == 50


def test_only_our_untouched_workbook_is_replaced_and_only_if_no_label_is_lost(run, capsys):
    def check_kept(questions):
        before = Path("out.xlsx").read_bytes()
        line = refusal(capsys, qa, "predict", run, questions, "--output", "out.xlsx")
        assert "add --force" in line and Path("out.xlsx").read_bytes() == before

    asked = saved(book_of(S=[HEADER, *ROWS]))
    command = "predict", run, asked, "--output", "out.xlsx"
    saved(book_of(S=[HEADER, *ROWS]), "out.xlsx")
    check_kept(asked)
    qa(*command, "--force")
    qa(*command)
    check_kept(saved(book_of(S=[HEADER, ROWS[0]]), "fewer.xlsx"))
    book = openpyxl.load_workbook("out.xlsx")
    book.create_sheet("Notes").append(["row 2 is wrong"])
    saved(book, "out.xlsx")
    check_kept(asked)
    assert "also an input" in refusal(capsys, qa, *command[:-1], asked, "--force")


def test_a_text_too_long_for_a_cell_is_refused_before_any_work(capsys):
    asked = write_records("a.jsonl", {"question": QUESTION, "context": "word " * 6554})
    line = refusal(capsys, qa, "predict", "no-run", asked, "--output", "out.xlsx")
    assert "out.xlsx: line 1 of the questions has a text that is too long for Excel" in line
