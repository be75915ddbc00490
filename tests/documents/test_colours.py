"""Text that its colour or size hides is left out, and only where that is certain."""

import pytest

from qa_lightning.documents.formats import html, markdown, rtf, word
from tests.word_files import docx, paragraph, run, style

WHITE = "<p style=color:white>{}"


@pytest.mark.parametrize(
    "page",
    [
        WHITE.format("<b>no</b>"),
        "<p style='color:rgba(0,0,0,0)'>no",
        "<p style='font:0/0 a'>no<b style=font-size:2em>no",
        "<p style='font-size:1px'>no",
        "<p style=opacity:0.0><b style=opacity:1>no",
        "<p style=background:#000>no",
        "<style>div{background:hsl(0 100% 50%)} p{color:#fe0101}</style><div><p>no",
        "<table bgcolor=000080><tr><td><font color=navy size=2>no",
        "<pre><i style=color:white>no</i></pre>",
        "<link rel=stylesheet href=a><p style='color:red;background:red'>no",
        "<div style=position:relative><i style=position:absolute></i></div>" + WHITE.format("no"),
    ],
)
def test_a_page_hides_text(page):
    assert html.read(f"<p>a</p>{page}".encode(), "a").text == "a"


@pytest.mark.parametrize(
    "around",
    [
        "<table><tr><td bgcolor=navy>",
        "<body background=a.png>",
        "<div style='background:url(a.png) white'>",
        "<div style='background:rgba(0,0,0,.5)'>",
        "<div style='background:var(--dark)'>",
        "<link rel=stylesheet href=a>",
        "<script src=a></script>",
        "<style>@import 'a';</style>",
        "<style>div{& p{background:red}}</style><div>",
        "<style>:root{color-scheme:dark}</style>",
        "<style>@media (min-width:9px){p{background:red}}</style>",
        "<style>div::before{background:red}</style><div>",
        "<style>p{text-shadow:0 0 1px red}</style>",
        "<style>p{position:absolute}</style><img src=a>",
        "<style>p{margin:-9em 0}</style><img src=a>",
        "<div><span><img style=position:absolute></span>",
    ],
)
def test_white_text_is_read_if_something_may_lie_behind_it(around):
    assert html.read((around + WHITE.format("a")).encode(), "a").text == "a"


@pytest.mark.parametrize(
    "page",
    [
        "<p style=font-size:0><b style='font:700 1rem a'>a b",
        "<p style=visibility:hidden>no<b style=visibility:visible>a b",
        "<p style='color:transparent;-webkit-background-clip:text'>a b",
        "<p style='opacity:0;animation:appear 1s forwards'>a b",
        "<p style=opacity:0>a b<script>appear()</script>",
        "<p style=color:#eee>a b",
        "<style>@media (prefers-color-scheme:dark){p{color:white}}</style><p>a b",
        "a<i style=color:white> </i>b",
        WHITE.format("<a href=c>a b"),
    ],
)
def test_a_page_shows_text(page):
    assert html.read(page.encode(), "a").text == "a b"


def test_markdown_may_be_shown_on_any_colour():
    assert markdown.read(b'<span style="color:white">a</span>', "a").text == "a"


IN_WHITE = run("a", "<w:color w:val='FFFFFF'/>")
DARK = "<w:shd w:val='clear' w:fill='000000'/>"


def table(of_table="", of_cell="", content=IN_WHITE):
    cell = f"<w:tc><w:tcPr>{of_cell}</w:tcPr>{paragraph(content)}</w:tc>"
    return f"<w:tbl><w:tblPr>{of_table}</w:tblPr><w:tr>{cell}</w:tr></w:tbl>"


@pytest.mark.parametrize(
    "body, text",
    [
        (table(of_cell=DARK), "a"),
        (table(of_cell=DARK, content=run("a")), "a"),
        (table(of_cell=DARK, content=run("no", "<w:color w:val='000000'/>")), ""),
        (table(DARK), "a"),
        (table("<w:tblStyle w:val='Banded'/>"), "a"),
        (table("<w:tblStyle w:val='Title'/>", "<w:shd w:val='clear' w:fill='auto'/>"), ""),
        (paragraph(IN_WHITE, properties=DARK), "a"),
        (paragraph(IN_WHITE, properties="<w:shd w:val='pct50' w:fill='FFFFFF'/>"), "a"),
        (paragraph(f"<w:r><w:txbxContent>{paragraph(IN_WHITE)}</w:txbxContent></w:r>"), "a"),
        (paragraph(IN_WHITE + "<w:r><w:anchor behindDoc='1'/></w:r>"), "a"),
        (paragraph(run("a", "<w:color w:val='FFFFFF'/><w:emboss/>")), "a"),
        (paragraph(run("no", "<w:highlight w:val='black'/>")), ""),
        (paragraph(run("no", "<w:textFill><w:noFill/></w:textFill>")), ""),
        (paragraph("no", "Pale"), ""),
    ],
)
def test_colours_in_word(body, text):
    styles = style("Banded", f"<w:tblStylePr><w:tcPr>{DARK}</w:tcPr></w:tblStylePr>")
    styles += style("Pale", "<w:rPr><w:color w:val='FEFEFE'/></w:rPr>")
    assert word.read(docx(body, styles=styles), "a").text == text


def test_white_text_is_read_over_a_headers_picture():
    section = '<w:sectPr><w:headerReference r:id="header1"/></w:sectPr>'
    header = paragraph("<w:r><w:anchor behindDoc='0'/></w:r>")
    assert word.read(docx(paragraph(IN_WHITE), section, header1=header), "a").text == "a"


def test_rtf_text_without_a_colour_is_not_in_the_first_one():
    assert rtf.read(rb"{\rtf1{\colortbl\red255\green255\blue255;}a}", "a").text == "a"


@pytest.mark.parametrize(
    "body, text",
    [
        (r"\trowd\clcbpat2\cellx9\cellx99\intbl\cf1 a\cell no\cell\row", "a"),
        (r"\intbl\cf1 a\cell\trowd\clshdng9000\cellx9\row", "a"),
        (r"\cbpat2 a{\cf1 b}{\cf2 no}\par\pard\cf1 no\plain c", "ab\n\nc"),
        (r"{\shp{\*\shpinst{\shptxt\cf1 a}}}", "a"),
        (r"\cf1 a{\shp{\*\shpinst\shpfblwtxt1}}", "a"),
        (r"{\header{\shp{\*\shpinst}}}\cf1 a", "a"),
        (r"{\*\background{\shp}}\cf1 a", "a"),
    ],
)
def test_colours_in_rtf(body, text):
    colours = r"{\colortbl;\red255\green255\blue255;\red0\green0\blue0;}"
    assert rtf.read(rf"{{\rtf1{colours}{body}}}".encode(), "a").text == text
