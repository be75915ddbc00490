"""Answers from files and folders."""

import os
import sys
from dataclasses import asdict
from pathlib import Path

import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from qa_lightning import Documents, QAError, Reader
from qa_lightning.documents import passages as cutting
from qa_lightning.documents import ranking
from tests.support import CONTEXT, printed_json, qa, refusal

ASKED = "How many apples did the fox hide?"
FILLER = "Rain fell on the quiet valley through the night, and the river rose slowly. " * 2


def write_pdf(path, *pages):
    with PdfPages(path) as pdf:
        for text in pages:
            (figure := Figure((12, 2))).text(0.02, 0.5, text)
            pdf.savefig(figure)


@pytest.fixture
def folder():
    Path("manuals/deep").mkdir(parents=True)
    Path("manuals/a.txt").write_text(f"{FILLER}\n\n" * 30)
    text = f"# Notes 😀\r\n\r\n{FILLER}\r\n\r\n{CONTEXT}\r\n"
    Path("manuals/deep/b.md").write_bytes(text.encode("utf-8-sig"))
    return text


def test_an_answer_has_its_file_and_offsets_in_that(run, folder, capsys):
    documents = Documents("manuals")
    answer = Reader.load(run).answer(ASKED, documents)
    assert (answer.text, answer.source, answer.page) == ("12", "manuals/deep/b.md", None)
    assert documents.text(answer.source) == folder and folder[answer.start : answer.end] == "12"
    files = "--context-file", "manuals/deep", "--context-file", "manuals/a.txt"
    assert printed_json(capsys, "ask", run, *files, "--question", ASKED) == pytest.approx(
        asdict(answer)
    )
    qa("ask", run, *files, "--question", ASKED)
    first, sentence = capsys.readouterr().out.splitlines()
    assert "manuals/deep/b.md" in first
    assert sentence == "  The red fox hid [12] apples near the old barn on Monday."


def test_passages_compete_in_one_ranking(run):
    for n in range(4):
        Path(f"{n}.txt").write_text(CONTEXT.replace("12", str(12 + n)))
    reader, documents = Reader.load(run), Documents(*(f"{n}.txt" for n in range(4)))
    for count in (1, 3):
        found = reader.answers(ASKED, documents, top=1000, passages=count)
        scores = [answer.score for answer in found]
        assert len({answer.source for answer in found}) == count
        assert scores == sorted(scores, reverse=True) and 0.5 < sum(scores) <= 1 + 1e-6
    none = reader.answer(ASKED, documents, min_score=0.9)
    assert (none.text, none.source) == ("", None)
    assert reader.answer("Zqx?", documents).source  # a question that shares no word with them


@pytest.mark.parametrize(
    "texts, questions",
    [
        (["ແມວກິນປາຢູ່ເຮືອນ", "ຝົນຕົກໜັກໃນຕອນເຊົ້າ"], ["ແມວກິນຫຍັງ", "ຝົນຕົກເວລາໃດ"]),
        (["ឆ្មាស៊ីត្រីនៅផ្ទះ", "ភ្លៀងធ្លាក់ខ្លាំងពេលព្រឹក"], ["តើឆ្មាស៊ីអ្វី", "តើភ្លៀងធ្លាក់ពេលណា"]),
        (["ကြောင်ကငါးစားတယ်", "မနက်မှာမိုးရွာတယ်"], ["ကြောင်ကဘာစားလဲ", "ဘယ်အချိန်မိုးရွာလဲ"]),
    ],
    ids=["Lao", "Khmer", "Burmese"],
)
def test_a_question_finds_its_passage_in_a_script_without_spaces(texts, questions):
    ranked = ranking.ranking_of("\f".join([FILLER, *texts]))
    assert [ranked.best(question, 1)[0].text.strip() for question in questions] == texts


def test_a_pdf_gives_the_page(run, capsys):
    write_pdf("guide.pdf", FILLER[:70], "", CONTEXT)
    answer = printed_json(capsys, "ask", run, "--context-file", "guide.pdf", "--question", ASKED)
    assert (answer["text"], answer["source"], answer["page"]) == ("12", "guide.pdf", 3)
    assert Documents("guide.pdf").text("guide.pdf")[answer["start"] : answer["end"]] == "12"


def test_what_cannot_be_read_is_named_and_skipped(run, folder, capsys):
    write_pdf("manuals/scan.pdf", "")
    write_pdf("open.pdf", CONTEXT)
    (locked := pypdf.PdfWriter(clone_from="open.pdf")).encrypt("secret")
    locked.write("manuals/locked.pdf")
    written = {"cut.pdf": b"%PDF-1.4 x", "program": b"a\0b", "old.txt": b"caf\xe9", "a.png": b"x"}
    for name, data in written.items():
        Path("manuals", name).write_bytes(data)
    os.mkfifo("manuals/pipe.txt")
    links = {"deep/loop": "..", "self.txt": "self.txt", "same.txt": "a.txt"}
    for name, target in links.items():
        Path("manuals", name).symlink_to(target)
    qa("ask", run, "--context-file", "manuals", "--question", ASKED)
    out, err = capsys.readouterr()
    causes = {
        **{"a.png": "by its name", "cut.pdf": "damaged", "locked.pdf": "password"},
        **{"old.txt": "UTF-8", "pipe.txt": "no plain file", "program": "binary"},
        **{"scan.pdf": "OCR", "self.txt": "broken link"},
    }
    assert out.startswith("12 ")
    for line, (name, cause) in zip(err.splitlines(), causes.items(), strict=True):
        assert line.startswith(f"skipped manuals/{name}: ") and cause in line
    with pytest.warns(UserWarning, match="skipped"):
        assert len(Documents("manuals")) == 32  # no file is read twice
    assert "password" in refusal(capsys, qa, "ask", run, "--context-file", "manuals/locked.pdf")


def test_the_index_follows_the_content(run, folder, monkeypatch):
    file, reader = Path("manuals/deep/b.md"), Reader.load(run)
    Documents("manuals")
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(b"apples", b"lemons"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert reader.answer("lemons?", Documents("manuals"), passages=1).source == str(file)
    Path("manuals").rename("moved")
    monkeypatch.setattr(ranking.Ranking, "of", None)  # so it must come from the cache
    assert reader.answer("lemons?", Documents("moved"), passages=1).source == "moved/deep/b.md"


def test_refusals(folder, monkeypatch):
    Path("empty").mkdir()
    Path("large.txt").write_text("word " * 300_000)
    for paths, cause in (((), "expected files"), (["gone"], "no such"), (["empty"], "no files")):
        with pytest.raises(QAError, match=cause):
            Documents(*paths)
    for limit in ("QA_MAX_DOCUMENT_MB", "QA_MAX_DOCUMENTS_MB"):
        with monkeypatch.context() as patch, pytest.raises(QAError, match=limit):
            patch.setenv(limit, "1")
            Documents("large.txt")
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    write_pdf("new.pdf", FILLER)
    with pytest.raises(QAError, match=r"\[documents\]"):
        Documents("new.pdf")


@given(
    st.lists(
        st.sampled_from(["a" * 900, "word ", "End. " * 90, "\n", "\r\n\r\n", "\f", "京" * 700])
    )
)
def test_passages_are_bounded_and_leave_nothing_out(parts):
    text, covered = "".join(parts), set()
    for start, end in cutting.passages(text):
        assert end - start <= cutting.LONGEST and "\f" not in text[start:end].strip()
        covered.update(range(start, end))
    assert all(n in covered for n, letter in enumerate(text) if not letter.isspace())
