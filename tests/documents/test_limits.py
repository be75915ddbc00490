"""One file never takes down the rest."""

import gzip
import sys
import zlib
from pathlib import Path

import pytest

from qa_lightning import Documents
from qa_lightning.documents import files, worker
from qa_lightning.documents.collection import NO_MEMORY
from tests.support import start
from tests.test_atomic import full_disk
from tests.word_files import docx, paragraph

pytestmark = pytest.mark.filterwarnings("ignore::qa_lightning.errors.SkippedFileWarning")


def causes(**saved):
    """Of a folder in which a good file is read after the others."""
    Path("in").mkdir(exist_ok=True)
    for name, data in saved.items():
        Path("in", name.replace("_", ".")).write_bytes(data)
    Path("in/z.html").write_text(f"<p>{Path.cwd()}")
    *others, last = Documents("in").entries
    assert last.document.text == str(Path.cwd())
    return [entry.cause for entry in others]


def pdf_that_unpacks_to(size):
    packed = zlib.compress(b"BT (a) Tj ET " * (size // 13), 1)
    return (
        b"%%PDF-1.7\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R>>endobj\n"
        b"4 0 obj<</Filter/FlateDecode/Length %d>>stream\n%b\nendstream endobj\n"
        b"trailer<</Root 1 0 R>>" % (len(packed), packed)
    )


def test_a_damaged_file_is_named_with_its_cause():
    found = causes(
        a_docx=docx(paragraph("a"))[:-30],
        b_docx=docx("<w:p>"),
        c_docx=b"\xd0\xcf\x11\xe0",
        d_rtf=b"words",
        e_html=b"<p>caf\xe9",
        f_html=b"<table><tr><td>a" * 2000,
    )
    expected = "damaged", "damaged", "password", "damaged", "UTF-8", "nested too deeply"
    assert all(word in cause for word, cause in zip(expected, found, strict=True)), found


def test_the_size_is_checked_while_unpacking(monkeypatch):
    monkeypatch.setenv("QA_MAX_DOCUMENT_MB", "1")
    cut_off = gzip.compress(b"a\n" * 10**6)[:-20]  # it is refused before its end is reached
    found = causes(a_docx=docx(paragraph(" " * 2 * 10**6)), b_log_gz=cut_off, c_md_gz=cut_off)
    assert ["QA_MAX_DOCUMENT_MB" in cause for cause in found] == [True] * 3


def test_a_small_file_may_not_unpack_to_a_huge_one(monkeypatch):
    blank = " " * 11 * 10**6
    saved = {"a_docx": docx(paragraph("a"), blank), "b_log_gz": gzip.compress(f"a{blank}".encode())}
    assert ["QA_MAX_PACKING" in cause for cause in causes(**saved)] == [True] * 2
    monkeypatch.setenv("QA_MAX_PACKING", "2000")
    assert causes(**saved) == [None] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's memory")
@pytest.mark.slow
def test_a_text_whose_index_does_not_fit_the_memory_costs_only_itself():
    Path("in").mkdir()
    Path("in/z.txt").write_text("The mill.")
    Path("a.log").write_text(" ".join(map(str, range(2 * 10**6))))
    program = """
import os, resource, qa_lightning
documents = qa_lightning.Documents("in")
os.rename("a.log", "in/a.log")
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 60 * 10**6,) * 2)
documents = documents.updated()
print(documents.skipped, documents.ranking.best("mill", 1)[0].text)
"""
    with start("-c", program) as process:
        out, err = process.communicate()
    assert out == f"['in/a.log: {NO_MEMORY}'] z: The mill.\n", err


@pytest.mark.slow
def test_a_parser_that_runs_out_of_memory_costs_only_its_file(monkeypatch):
    monkeypatch.setenv("QA_MAX_PACKING", "2000")
    monkeypatch.setenv("QA_MAX_READING_MB", "150")
    found = causes(a_pdf=pdf_that_unpacks_to(10**8), b_docx=docx("<w:p/>" * 3 * 10**6))
    assert ["QA_MAX_READING_MB" in cause for cause in found] == [True] * 2


@pytest.mark.slow
def test_a_parser_that_does_not_end_costs_only_its_file(monkeypatch):
    monkeypatch.setenv("QA_MAX_READING_SECONDS", "1")
    (cause,) = causes(a_html=b"<div>" * 190_000)  # each is compared with all that are open
    assert "QA_MAX_READING_SECONDS" in cause


def test_files_share_one_worker_which_ends_with_them_and_cached_ones_need_none(monkeypatch):
    started, begin = [], worker._started
    monkeypatch.setattr(worker, "_started", lambda: started.append(begin()) or started[-1])
    saved = {f"{n}_md": f"{Path.cwd()} {n}".encode() for n in range(5)}
    assert causes(**saved) == causes(**saved) == [None] * 5
    assert len(started) == 1 and started[0].returncode is not None
    monkeypatch.setattr(files, "readers_version", lambda: "a later one")
    causes(**saved)
    assert len(started) == 2


def test_the_worker_runs_no_code_from_the_current_folder():
    Path("json.py").write_text("open('ran', 'w')")
    assert causes() == [] and not Path("ran").exists()


def test_a_full_disk_does_not_stop_the_reading(capsys):
    Path("a.html").write_text(f"<p>The mill of {Path.cwd()}")
    with full_disk():
        assert Documents("a.html").ranking.best("mill", 1)[0].relevance > 0
