"""Word, HTML and RTF give their text, and none of their markup."""

import re

import pytest

from qa_lightning import QAError
from qa_lightning.data.text.plain import plain
from qa_lightning.documents.files import read_document
from qa_lightning.documents.formats import html, rtf, word
from tests.documents_made_here import docx, paragraph
from tests.support import SHARED, read_json


def headings(document):
    return [(document.text[start:end], level) for start, end, level in document.headings]


def test_a_web_page_gives_what_a_browser_shows():
    page = """<!doctype html><title>no</title><style>p { color: red }</style>
    <nav><a href=/>no</a></nav><h1>The <i>mill</i></h1><!-- no --><script>no = "<p>no"</script>
    <p title=no>It was re<b>built</b>
       by Finch &amp; S&ouml;hne.<span hidden>no</span><span style="display: none">no</span>
    <p>Mill Lane<br>Ely<template><p>no</template><noscript>no</noscript>
    <h2>Prices</h2><table><tr><th>Flour<th>Bran<tr><td><p>12</p><td>3</table>
    <ul><li>Rye<li>Oats</ul><pre>a  &lt; b</pre>"""
    document = html.read(page.encode(), "a.html")
    assert document.text.split("\n\n") == [
        *("The mill", "It was rebuilt by Finch & Söhne.", "Mill Lane\nEly", "Prices"),
        *("Flour | Bran;", "12 | 3;", "• Rye\n• Oats", "a  < b"),
    ]
    assert headings(document) == [("The mill", 1), ("Prices", 2)]


def test_a_page_may_be_laid_out_in_a_table_or_never_close_its_tags():
    page = b"<table><tr><td>Menu<td><h1>Mill</h1>" + b"<font>" * 5000 + b"It turns."
    assert html.read(page, "a.html").text == "Menu\n\nMill\n\nIt turns."


@pytest.mark.parametrize(
    "declared, saved, words",
    [
        ("iso-8859-1", "cp1252", "Zoë’s"),
        ("windows-1251", "cp1251", "мельница"),
        ("iso-8859-1", "utf-8", "Zoë"),
        ("utf-8", "utf-16", "Zoë"),
    ],
)
def test_a_page_is_read_in_its_encoding(declared, saved, words):
    assert html.read(f"<meta charset={declared}><p>{words}".encode(saved), "a.html").text == words


def test_a_word_file_gives_its_text_as_last_edited():
    edited = (
        '<w:p><w:r><w:t xml:space="preserve">It costs </w:t></w:r>'
        "<w:del><w:r><w:delText>9</w:delText></w:r></w:del>"
        "<w:ins><w:r><w:t>12 &lt;b&gt;.</w:t></w:r></w:ins>"
        '<w:r><w:footnoteReference w:id="2"/></w:r></w:p>'
    )
    cells = "".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in ("Flour", "3 kg"))
    body = paragraph("Mill", "Te"), paragraph("Prices", "h1"), edited
    note = f'<w:footnote w:id="2">{paragraph("With tax.")}</w:footnote>'
    document = word.read(docx(*body, f"<w:tbl><w:tr>{cells}</w:tr></w:tbl>", footnotes=note), "a")
    expected = ["Mill", "Prices", "It costs 12 <b>.", "Flour | 3 kg;", "With tax."]
    assert document.text.split("\n\n") == expected
    assert headings(document) == [("Mill", 1), ("Prices", 2)]


def test_an_rtf_file_gives_its_text():
    data = (
        rb"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0\fcharset0 Arial;}{\f1\fcharset204 Arial;}}"
        rb"{\header no\par}{\*\generator no;}\f0 Zo\'eb {\b owns} {\deleted no }the "
        rb'{\field{\*\fldinst{HYPERLINK "no"}}{\fldrslt \ul mill}} {\f1\'e4\'e0} '
        rb"\u-10179?\u-8704?.\par\trowd Flour\cell 3 kg\cell\row Caf" + b"\xe9}"
    )
    assert rtf.read(data, "a").text == "Zoë owns the mill да 😀.\n\nFlour | 3 kg;\n\nCafé"


@pytest.mark.parametrize(
    "adapter, data, cause",
    [
        (word, docx(paragraph("a"))[:-30], "damaged"),
        (word, docx("<w:p>"), "damaged"),
        (word, b"\xd0\xcf\x11\xe0", "password"),
        (word, docx(paragraph(" " * 2_000_000)), "QA_MAX_DOCUMENT_MB"),
        (rtf, rb"{\rtf1 \u99999999?}", "damaged"),
        (html, b"<p>caf\xe9", "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(adapter, data, cause, monkeypatch):
    monkeypatch.setenv("QA_MAX_DOCUMENT_MB", "1")
    with pytest.raises(QAError, match=f"^mine: .*{cause}"):
        adapter.read(data, "mine")


def test_the_shared_cases_hold_their_answers_in_one_piece():
    cases = SHARED / "cases"
    if not cases.is_dir():
        pytest.skip("../shared/cases is absent")
    for name, case in read_json(cases / "documents-expected.json").items():
        text = plain(read_document(cases / "documents" / name).text).text
        assert case.get("text", case["answer"]) in text, name
        assert not re.search(r"PLACEHOLDER|Page \d of|<\w|\\par", text), name
