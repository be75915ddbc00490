"""The text that a browser shows of a page."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode

from qa_lightning.data.files.records import decode
from qa_lightning.documents.document import (
    Document,
    Paragraph,
    check_not_binary,
    document_of,
    table_row,
)

HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = re.compile(
    "address|article|aside|blockquote|caption|center|details|div|dl|dt|fieldset|figcaption|figure"
    "|footer|form|h[1-6r]|header|legend|main|ol|p|pre|section|summary|table|td|th|tr|ul"
)
_UNSEEN = re.compile("audio|canvas|del|iframe|nav|noscript|rp|rt|script|select|style|svg|video")
_HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
_CHARSET = re.compile(rb"<(?:meta|\?xml)[^<>]*(?:charset|encoding)\s*=\s*[\"']?([\w-]+)", re.I)
_LONGEST_ROW = 2000  # characters; a table with more in a row lays out the page


def read(data: bytes, source: object) -> Document:
    check_not_binary(markup := _decoded(data, source), source)
    return of_markup(markup)


def of_markup(markup: str, unwanted: str = "script, style, template") -> Document:
    """`unwanted` is a CSS selector."""
    page = LexborHTMLParser(markup)
    for node in reversed(page.css(unwanted)):
        node.decompose()
    return document_of(_paragraphs(page.body) if page.body else [])


def _decoded(data: bytes, source: object) -> str:
    """In the encoding that the page declares, unless it has been saved in another since."""
    with suppress(UnicodeDecodeError):
        return data.decode("utf-8-sig")
    if declared := _CHARSET.search(data, 0, 4096):
        with suppress(LookupError, UnicodeError):
            name = codecs.lookup(declared[1].decode()).name
            if not name.startswith("utf"):
                return data.decode("cp1252" if name in ("ascii", "iso8859-1") else name)
    return decode(data, source)


def _paragraphs(root: LexborNode) -> Iterator[Paragraph]:
    """Without recursion, since tags that are never closed nest thousands deep."""
    parts: list[str] = []
    level, waiting = 0, [(root, False)]
    while waiting:
        node, leaving = waiting.pop()
        tag = node.tag or ""
        if tag == "-text":
            parts.append(re.sub(r"\s+", " ", node.text_content or ""))
            continue
        if tag.startswith("-") or _is_unseen(node):
            continue
        if _BLOCKS.fullmatch(tag) or node is root:
            lines = (" ".join(line.split()) for line in "".join(parts).split("\n"))
            shown = (line for line in lines if line not in ("", "•"))
            yield Paragraph((" " if level else "\n").join(shown), level)
            parts = []
            if tag in HEADINGS:
                level = 0 if leaving else HEADINGS[tag]
        if leaving:
            continue
        if tag == "tr" and node is not root and _is_a_row_of_data(node):
            cells = (" ".join(each.text for each in _paragraphs(cell)) for cell in node.iter())
            yield Paragraph(table_row(cells))
        elif tag == "pre":
            yield Paragraph(node.text().strip())
        else:
            if tag == "sup" and parts and parts[-1][-1:].isdigit() and node.text()[:1].isdigit():
                parts.append("^")  # or a million would read as 106
            parts.append({"br": "\n", "dd": "\n", "li": "\n• ", "button": " "}.get(tag, ""))
            children = [(child, False) for child in node.iter(include_text=True)]
            waiting += [(node, True), *reversed(children)]


def _is_unseen(node: LexborNode) -> bool:
    attributes = node.attributes
    hidden = "hidden" in attributes or _HIDING.search(attributes.get("style") or "")
    return bool(hidden or _UNSEEN.fullmatch(node.tag or ""))


def _is_a_row_of_data(row: LexborNode) -> bool:
    return not row.css_first("table, h1, h2, h3") and len(row.text(strip=True)) <= _LONGEST_ROW
