"""HTML, Markdown and RTF give their text, and none of their markup."""

import pytest

from qa_lightning.documents.formats import html, markdown, rtf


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
        *("Flour | Bran;", "Flour: 12 | Bran: 3;", "• Rye\n• Oats", "a  < b"),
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
        ("shift_jis", "cp932", "①髙"),
        ("gb2312", "gbk", "镕"),
        ("iso-2022-jp", "iso2022_jp", "水車"),
        ("iso-8859-1", "utf-8", "Zoë"),
        ("utf-8", "utf-16", "Zoë"),
    ],
)
def test_a_page_is_read_in_its_encoding(declared, saved, words):
    assert html.read(f"<meta charset={declared}><p>{words}".encode(saved), "a.html").text == words


@pytest.mark.parametrize(
    "page, text",
    [
        ("<html xmlns=x><title/><script src='a'/><p>a<br/><![CDATA[b < c]]>", "a\nb < c"),
        ("<ol start=9 type=I><li><p>a<li hidden>no<li>b<li value=2>c</ol>", "IX. a\n\nX. b\nII. c"),
        ("<input type=checkbox checked>a<input value=b><input type=hidden value=no>", "[x] a b"),
        ("<select><option>no<option selected>a</select>☐ <svg><text>b</text></svg>", "a [ ] b"),
        ("450<sup><a href=#n>2</a></sup>, 450<a href=#n><sup>3</sup></a>", "450[^2], 450[^3]"),
        ("<style>.up {vertical-align: super}</style>10<span class=up>6</span>", "10^6"),
        ("<math><mfrac><mn>1</mn><msup><mn>2</mn><mn>3</mn></msup></mfrac></math>", "1/2^3"),
        ("<style>p::before, p:after, ?? {display: none}</style><p>a", "a"),
        ("<style>p{display:none} @media (min-width:9px) {p{display:block}}</style><p>a", "a"),
        ("<style><!-- p{display:none!important} --></style>a<p style=display:block>no", "a"),
        ("<style>body {display: none}</style><pre>a<s>no</s><br>  b</pre>", "a\n  b"),
        (
            "<table><tr><th>Town<td>Ely<td>Bath<tr><th>Mills<td>2<td>3",
            "Town | Ely | Bath;\n\nMills | 2 | 3;",
        ),
        ("<table><tr><td><b>a</b><td><b>b</b><tr><td><s>no</s><td>2", "a | b;\n\nb: 2;"),
    ],
)
def test_a_page_reads_as_it_is_shown(page, text):
    assert html.read(page.encode(), "a.html").text == text


def test_markdown_keeps_its_words_and_loses_its_marks():
    notes = (
        "---\ntitle: Mill\n---\nMill\n====\n\nRun `ssh` <host> for \\*~5 or ~6 kg[^a].\n\n"
        "3. Grind\n4. [x] Sift\n\n```sh\n# no heading\n```\n\n[^a]: Of *rye*.\n"
    )
    document = markdown.read(notes.encode(), "a.md")
    assert document.text.split("\n\n") == [
        *("title: Mill", "Mill", "Run ssh <host> for *~5 or ~6 kg[^1].", "3. Grind\n4. [x] Sift"),
        *("# no heading", "1. Of rye."),
    ]
    assert headings(document) == [("Mill", 1)]


def test_markdown_keeps_a_placeholder_of_several_words_and_names_an_alert():
    assert markdown.read(b"> [!NOTE]\n> Use <api key>.", "a").text == "Note\nUse <api key>."


def test_an_rtf_file_gives_its_text():
    data = (
        rb"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0\fcharset0 Arial;}{\f1\fcharset204 Arial;}"
        rb"{\f2\fcharset128 Gothic;}{\f3\fcharset2 Symbol;}}{\header Top\par}{\footer Foot}"
        rb"{\*\generator no;}\f0 Zo\'eb {\b owns} 2{\super\chftn{\footnote\chftn  Or 3.}} mills "
        rb"{\f1\'e4\'e0} {\f2\'83A\'95\\} {\f3 m}{\pict\bin2 }}} \u-10179?\u-8704\'3f.\par"
        rb"{\listtext 4.\tab}a | b <c>\line{\shp{\*\shpinst{\sp{\sn no}}{\shptxt Boxed}}}Caf"
        b"\xe9}no"
    )
    assert rtf.read(data, "a").text.split("\n\n") == [
        *("Top", "Zoë owns 2[^1] mills да ア表 μ 😀.", "[^1] Or 3.", "4. a | b <c>\nCafé"),
        *("Boxed", "Foot"),
    ]


def test_what_is_not_read_is_named():
    page = b"<p>a<iframe src=b>no</iframe><object data=c>no</object><iframe src=d></iframe>"
    document = html.read(page, "a")
    assert document.text == "a"
    assert document.unread == ("its frames and embedded files are not read",)
    assert not html.read(b"<p>a<div hidden><iframe src=b></iframe></div>", "a").unread
    assert html.read(b"<frameset><frame src=a>", "a").unread == ("its frames are not read",)
    document = rtf.read(rb"{\rtf1 a{\*\annotation no}}", "a")
    assert (document.text, document.unread) == ("a", ("its comments are not read",))
