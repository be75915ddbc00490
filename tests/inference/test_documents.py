"""Answers from files and folders."""

import gzip
import io
import os
import sys
import textwrap
from dataclasses import asdict
from pathlib import Path

import pypdf
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from qa_lightning import Documents, QAError, Reader
from qa_lightning.data.text.plain import plain
from qa_lightning.documents import ranking
from tests.documents_made_here import IMAGE, TOP, pdf, text
from tests.support import CONTEXT, printed_json, qa, refusal
from tests.word_files import docx, paragraph

ASKED = "How many apples did the fox hide?"
FILLER = "Rain fell on the quiet valley through the night, and the river rose slowly. " * 2


def write_pdf(path, *pages):
    with PdfPages(path) as file:
        for words in pages:
            (figure := Figure((12, 2))).text(0.02, 0.5, words)
            file.savefig(figure)


@pytest.fixture
def folder():
    Path("manuals/deep").mkdir(parents=True)
    Path("manuals/a.txt").write_text(f"{FILLER}\n\n" * 30)
    notes = f"# Notes 😀\r\n\r\n{FILLER}\r\n\r\n{CONTEXT}\r\n"
    Path("manuals/deep/b.md").write_bytes(notes.encode("utf-8-sig"))
    return f"Notes 😀\n\n{FILLER.strip()}\n\n{CONTEXT}"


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


SAVED = {
    "a.docx": docx(paragraph(CONTEXT)),
    "a.HTM": f"<!DOCTYPE html><script>hid 99 apples</script><p>{CONTEXT}".encode(),
    "a.rtf": rb"{\rtf1 {\b %s}}" % CONTEXT.encode(),
    "a.log": CONTEXT.encode("utf-16"),
    "a.log.2.gz": gzip.compress(CONTEXT.encode()),
    "rich.txt": rb"{\rtf1 %s}" % CONTEXT.encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_format_is_read_alone_and_in_a_folder(run, name, capsys):
    Path("in").mkdir()
    (file := Path("in", name)).write_bytes(SAVED[name])
    assert Documents("in").text(str(file)) == CONTEXT
    for named in (file, "in"):
        answer = printed_json(capsys, "ask", run, "--context-file", named, "--question", ASKED)
        assert (answer["start"], answer["source"]) == (CONTEXT.index("12"), str(file))


def test_a_piped_page_loses_its_markup(run, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED["a.HTM"])))
    assert printed_json(capsys, "ask", run, "--question", ASKED)["start"] == CONTEXT.index("12")


@pytest.mark.parametrize("command", ["ask", "inspect"])
def test_a_named_file_of_another_format_is_refused(run, command, capsys):
    Path("a.xml").write_text(f"<a>{CONTEXT}</a>")
    arguments = command, run, "--context-file", "a.xml", "--question", ASKED
    assert "a.xml: is not text, Markdown, PDF" in refusal(capsys, qa, *arguments)


def test_pages_that_are_images_are_named(run, capsys):
    Path("a.pdf").write_bytes(pdf([text(60, TOP, CONTEXT)], [IMAGE], [IMAGE], [], [IMAGE]))
    qa("ask", run, "--context-file", "a.pdf", "--question", ASKED)
    out, err = capsys.readouterr()
    assert out.startswith("12 ") and "a.pdf: pages 2-3, 5 are images without text" in err


def test_the_model_reads_a_passage_under_its_heading(run):
    notes = f"# Owl\n\n{FILLER}\n\n{CONTEXT}\n\n# Fox\n\n{FILLER}\n\n{CONTEXT}"
    reader, asked = Reader.load(run), "How many apples did the owl hide?"
    answer = reader.answer(asked, notes, passages=1)
    assert answer.start == notes.index("12")
    assert answer.score == pytest.approx(reader.answer(asked, f"Owl: {CONTEXT}").score, rel=1e-5)
    for each in reader.answers(asked, notes, top=1000, passages=2):
        assert each.text == notes[each.start : each.end] != "" and "Rain" not in each.text[1:]


@pytest.mark.parametrize("kind", ["run", "transformer"])
@pytest.mark.parametrize("copies", [1, 33, 60])
def test_typesetting_does_not_change_an_answer(kind, copies, request):
    model = request.getfixturevalue(kind)
    reader = Reader.load(model if kind == "run" else f"hf:{model}")
    clean = f"{FILLER * copies}A fine day. {CONTEXT}"
    set_ = "\r\n".join(textwrap.wrap(clean, 30, initial_indent="\t", subsequent_indent="    "))
    set_ = set_.replace("fi", "\ufb01").replace("apples", "ap\xad\r\n  ples")
    before, after = reader.answer(ASKED, clean), reader.answer(ASKED, set_)
    assert after.text == set_[after.start : after.end] and plain(after.text).text == before.text
    assert after.score == pytest.approx(before.score, rel=1e-5)


def test_what_cannot_be_read_is_named_and_skipped(run, folder, capsys):
    Path("manuals/scan.pdf").write_bytes(pdf([IMAGE]))
    write_pdf("open.pdf", CONTEXT)
    (locked := pypdf.PdfWriter(clone_from="open.pdf")).encrypt("secret")
    locked.write("manuals/locked.pdf")
    written = {"cut.pdf": b"%PDF-1.4 x", "raw.log": b"a\0b", "old.txt": b"caf\xe9", "a.png": b"x"}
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
        **{"old.txt": "UTF-8", "pipe.txt": "no plain file", "raw.log": "binary"},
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
