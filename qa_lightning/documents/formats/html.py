"""The text that a browser shows of a page. Markdown, Word and RTF are read by way of it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from html import escape

import webencodings
from selectolax.lexbor import LexborHTMLParser, LexborNode

from qa_lightning.data.files.records import decode
from qa_lightning.documents.document import Document, Paragraph, check_not_binary, document_of
from qa_lightning.documents.formats.css import Styles
from qa_lightning.documents.notation import (
    footnote_mark,
    item_number,
    superscript,
    table_rows,
    with_plain_boxes,
)

HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = re.compile(
    "address|article|aside|blockquote|caption|center|details|div|dl|dt|fieldset|figcaption|figure"
    "|footer|form|h[1-6r]|header|legend|main|nav|ol|p|pre|section|summary|table|td|th|tr|ul"
)
_APART = re.compile("button|label|select|text|textarea")
_NOT_READ = {"iframe": "frames", "embed": "embedded files", "object": "embedded files"}
_LIST_TYPES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_CHARSET = re.compile(rb"<(?:meta|\?xml)[^<>]*(?:charset|encoding)\s*=\s*[\"']?([\w-]+)", re.I)
_XHTML = re.compile(r"<\?xml|<html[^<>]*xmlns")
_SELF_CLOSED = re.compile(r"<(?!br\b)([\w:]+)(\s[^<>]*)?/>")
_CDATA = re.compile(r"<!\[CDATA\[(.*?)\]\]>", re.S)
_LONGEST_ROW = 2000  # characters; a table with more in a row lays out the page


def read(data: bytes, source: object) -> Document:
    check_not_binary(markup := _decoded(data, source), source)
    if _XHTML.search(markup, 0, 1000):  # HTML would take all that follows <title/> for the title
        markup = _SELF_CLOSED.sub(r"<\1\2></\1>", markup)
        markup = _CDATA.sub(lambda found: found[1].replace("<", "&lt;"), markup)
    return of_markup(markup)


def of_markup(markup: str, unread: Iterable[str] = ()) -> Document:
    """`unread` are the kinds of parts that the markup was made without."""
    page = LexborHTMLParser(markup)
    shown = _Page(page)
    document = document_of(shown.paragraphs(page.body) if page.body else [])
    names = " and ".join(dict.fromkeys([*unread, *shown.unread]))
    return document._replace(unread=(f"its {names} are not read",) if names else ())


def of_runs(markup: str, ground: str, unread: Iterable[str]) -> Document:
    """Of a word processor's page, whose automatic colour stands out from any `ground`."""
    markup = markup.replace("</b><b>", "").replace("</sup><sup>", "")
    return of_markup(f"<body text=auto{painted(ground or 'white')}>{markup}", unread)


def run(text: str, colour: str, ground: str, is_tiny: bool, is_bold: bool, is_raised: bool) -> str:
    """A word processor's run of text. A colour is CSS's, or empty if it is not set."""
    markup = escape(text).replace("\n", "<br>")
    if is_tiny:
        markup = f"<span style=font-size:0>{markup}</span>"
    elif colour:
        markup = f'<font color="{escape(colour)}"{painted(ground)}>{markup}</font>'
    markup = f"<sup>{markup}</sup>" if is_raised else markup
    return f"<b>{markup}</b>" if is_bold else markup


def painted(ground: str) -> str:
    return f' bgcolor="{escape(ground)}"' if ground else ""


def _decoded(data: bytes, source: object) -> str:
    """In the encoding that the page declares, unless it has been saved in another since."""
    declared = _CHARSET.search(data, 0, 4096)
    encoding = declared and webencodings.lookup(declared[1].decode())
    if not data.isascii():
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    if encoding and not encoding.name.startswith(("utf", "replacement")):
        return str(webencodings.decode(data, encoding)[0])
    return decode(data, source)


class _Page:
    def __init__(self, page: LexborHTMLParser) -> None:
        self.styles = Styles(page)
        self.unread = ["frames"] if page.css_first("frameset") else []

    def paragraphs(self, root: LexborNode) -> Iterator[Paragraph]:
        """Without recursion, since tags that are never closed nest thousands deep."""
        parts: list[str] = []
        markers: dict[int, str] = {}  # of the items of numbered lists
        marker, level = "", 0  # the marker waits for its item's first words
        waiting: list[tuple[LexborNode, int | None]] = [(root, None)]  # and where it began
        while waiting:
            node, began = waiting.pop()
            tag = node.tag or ""
            if tag == "-text" or (tag in ("input", "select") and self.styles.shows(node)):
                text = re.sub(r"\s+", " ", self.styles.visible(_words(node), node))
                if text.strip():
                    text, marker = marker + text, ""
                parts.append(text)
                continue
            if tag.startswith("-") or (node is not root and not self.styles.shows(node)):
                continue
            if tag in _NOT_READ:
                self.unread.append(_NOT_READ[tag])
                continue
            if _BLOCKS.fullmatch(tag) or node is root:
                lines = (" ".join(line.split()) for line in "".join(parts).split("\n"))
                text = (" " if level else "\n").join(filter(None, lines))
                yield Paragraph(with_plain_boxes(text), level)
                parts = []
                if tag in HEADINGS:
                    level = HEADINGS[tag] if began is None else 0
            if tag == "li":
                marker = markers.get(node.mem_id, "• ") if began is None else ""
            if began is not None:
                self._close(node, parts, began)
            elif tag == "table":
                yield from self._table(node)
            else:
                if tag == "ol":
                    markers |= self._numbers(node)
                if tag in ("br", "dd", "li") or _APART.fullmatch(tag):
                    parts.append(" " if _APART.fullmatch(tag) else "\n")
                if tag == "pre":
                    yield Paragraph(self._preformatted(node))
                    continue
                children = [(child, None) for child in node.iter(include_text=True)]
                waiting += [(node, len(parts)), *reversed(children)]

    def _close(self, node: LexborNode, parts: list[str], began: int) -> None:
        """Rewrites the `parts` that came from an element whose place carries meaning."""
        parent = node.parent.tag if node.parent else ""
        is_second = parent in ("msup", "mfrac") and "".join(parts[:began]) and _is_last(node)
        if node.tag == "sup" or self.styles.of(node).get("vertical-align") == "super":
            before, raised = "".join(parts[max(0, began - 30) : began]), "".join(parts[began:])
            is_link = parent == "a" or node.css_first("a[href]")
            if is_link and (mark := re.fullmatch(r"[\[(]?(\w{1,3})[\])]?", raised.strip())):
                parts[began:] = [footnote_mark(mark[1])]
            else:
                parts[began:] = [superscript(before, raised)]
        elif is_second:
            parts.insert(began, "^" if parent == "msup" else "/")
        elif node.tag == "rt":
            parts[began:] = ["(", *parts[began:], ")"]
        elif _APART.fullmatch(node.tag or ""):
            parts.append(" ")

    def _preformatted(self, root: LexborNode) -> str:
        for node in reversed(list(root.traverse(include_text=True))[1:]):
            if node.is_text_node:
                node.replace_with(self.styles.visible(_words(node), node))
            elif not self.styles.shows(node):
                node.remove()
            elif node.tag == "br":
                node.replace_with("\n")
        return root.text().strip()

    def _numbers(self, ordered: LexborNode) -> dict[int, str]:
        items = [each for each in self._children(ordered) if each.tag == "li"]
        step = -1 if "reversed" in ordered.attributes else 1
        number = _whole(ordered, "start", 1 if step > 0 else len(items)) - step
        kind, markers = _LIST_TYPES.get(ordered.attributes.get("type") or "", ""), {}
        for item in items:
            number = _whole(item, "value", number + step)
            markers[item.mem_id] = f"{item_number(number, kind)}. "
        return markers

    def _children(self, node: LexborNode) -> list[LexborNode]:
        return [x for x in node.iter() if x.is_element_node and self.styles.takes_room(x)]

    def _table(self, table: LexborNode) -> Iterator[Paragraph]:
        """A row that holds headings, tables or a long text only lays them out."""
        rows: list[list[LexborNode]] = []
        for part in filter(self.styles.shows, self._children(table)):
            if part.tag == "caption":
                yield from self.paragraphs(part)
            else:
                rows += map(self._cells, filter(self.styles.shows, self._children(part)))
        contents = [[self._content(cell) for cell in row] for row in rows]
        texts = [[" ".join(each.text for each in cell) for cell in row] for row in contents]
        lines = table_rows(_grid(rows, texts), _header_rows(rows))
        for row, cells, words, line in zip(rows, contents, texts, lines, strict=True):
            nests = any(cell.css_first("table, h1, h2, h3") for cell in row)
            if nests or len(row) == len(rows) == 1 or sum(map(len, words)) > _LONGEST_ROW:
                yield from (paragraph for cell in cells for paragraph in cell)
            else:
                yield Paragraph(line)

    def _cells(self, row: LexborNode) -> list[LexborNode]:
        return [each for each in self._children(row) if each.tag in ("td", "th")]

    def _content(self, cell: LexborNode) -> list[Paragraph]:
        return list(self.paragraphs(cell)) if self.styles.shows(cell) else []


def _words(node: LexborNode) -> str:
    """Of a text, or of a form's field."""
    if node.tag == "-text":
        return node.text_content or ""
    if node.tag == "select":
        chosen = node.css("option[selected]") or node.css("option")[:1]
        return f" {', '.join(option.text() for option in chosen)} "
    kind = (node.attributes.get("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return " [x] " if "checked" in node.attributes else " [ ] "
    return "" if kind in ("hidden", "password") else f" {node.attributes.get('value') or ''} "


def _is_last(node: LexborNode) -> bool:
    return node.parent is not None and list(node.parent.iter())[-1].mem_id == node.mem_id


def _whole(node: LexborNode, attribute: str, default: int) -> int:
    found = re.match(r"\s*(-?\d{1,9})", node.attributes.get(attribute) or "")
    return int(found[1]) if found else default


def _grid(rows: list[list[LexborNode]], texts: list[list[str]]) -> list[list[str | None]]:
    """Each cell in the columns and rows that it spans."""
    placed: list[dict[int, str | None]] = [{} for _ in rows]
    for n, row in enumerate(rows):
        column = 0
        for cell, text in zip(row, texts[n], strict=True):
            while column in placed[n]:
                column += 1
            width = min(max(1, _whole(cell, "colspan", 1)), 1000)  # as browsers bound it
            height = max(0, _whole(cell, "rowspan", 1)) or len(rows)
            for covered in placed[n : n + height]:
                covered |= dict.fromkeys(range(column, column + width)) | {column: text}
    return [[row.get(n, "") for n in range(max(row, default=-1) + 1)] for row in placed]


def _header_rows(rows: list[list[LexborNode]]) -> int | None:
    """The first rows that are all header cells or all bold. None leaves it to their words."""
    count = next((n for n, row in enumerate(rows) if not all(map(_stands_out, row))), 0)
    if not count and rows and rows[0] and rows[0][0].tag == "th":
        return 0  # each row has a name of its own
    return count or None


def _stands_out(cell: LexborNode) -> bool:
    section = cell.parent and cell.parent.parent
    if cell.tag == "th" or (section and section.tag == "thead"):
        return True
    bold = "".join(each.text() for each in cell.css("b, strong"))
    return len("".join(bold.split())) >= len("".join(cell.text().split()))
