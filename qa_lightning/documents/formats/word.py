"""A Word file's text, by way of HTML.

The libraries that convert such files read hidden text, and drop or garble automatic numbers and
equations, so this walks the XML itself.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from html import escape
from xml.etree.ElementTree import Element, fromstring

from qa_lightning.documents.document import Document, check_unpacked_size
from qa_lightning.documents.formats import html
from qa_lightning.documents.formats.word_styles import Numbering, Styles, is_on, shading, value
from qa_lightning.documents.notation import footnote_mark, item_number, symbol
from qa_lightning.errors import QAError

_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNSEEN = re.compile(r"del|moveFrom|rt|\w+Pr")
_NOT_READ = {
    **{"chart": "charts", "diagramData": "SmartArt diagrams", "comments": "comments"},
    **dict.fromkeys(("oleObject", "package", "aFChunk"), "embedded files"),
}
_EQUATIONS = {  # of their parts, by name
    **{"f": "{num}/{den}", "sSup": "{e}^{sup}", "sSubSup": "{e}{sub}^{sup}", "rad": "{deg}√{e}"},
    **{"func": "{fName} {e}", "limLow": "{e} {lim} ", "limUpp": "{e} {lim} "},
}


def read(data: bytes, source: object) -> Document:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise QAError(f"{source}: needs a password, or is in Word's old format")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:  # it unpacks no more than a part states
        parts = (each for each in archive.infolist() if each.filename.endswith((".xml", ".rels")))
        check_unpacked_size(len(data), sum(part.file_size for part in parts), source)
        file = _File(archive)
        return html.of_runs(file.markup(), file.ground, file.unread())


class _File:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.ground = archive, ""  # the page's colour
        self.main = "word/document.xml"
        main = (path for kind, path in self._links("").values() if kind == "officeDocument")
        self.main = next(main, self.main)
        self.links = self._links(self.main)
        self.styles = Styles(self._part("styles"))
        self.numbering = Numbering(self._part("numbering"), self.styles)
        self.notes = {
            (f"{kind}Reference", note.get("id")): note
            for kind in ("footnote", "endnote")
            for note in self._part(f"{kind}s")
        }
        self.marks: dict[str, int] = {}  # the last number of each kind of note
        self.asides: list[tuple[str, Element]] = []  # notes and text boxes, with their marks
        self.fields: list[bool] = []  # for each open field, whether its result has begun

    def markup(self) -> str:
        body = self._xml(self.main)
        if (page := body.find("background")) is not None and not self.ground:
            is_plain = is_on(self._part("settings"), "displayBackgroundShape") and not len(page)
            self.ground = page.get("color", "") if is_plain else "unknown"
        headers, footers = (self._margins(body, kind) for kind in ("header", "footer"))
        return headers + "".join(self._blocks(body)) + footers

    def unread(self) -> list[str]:
        kinds = {kind for kind, _ in self.links.values()}
        if not len(self._part("comments")):
            kinds.discard("comments")
        return [name for kind, name in _NOT_READ.items() if kind in kinds]

    def _xml(self, path: str) -> Element:
        """Without namespaces, which differ between versions. Only the main part must exist."""
        if path != self.main and path not in self.archive.NameToInfo:
            return Element("")
        root = fromstring(self.archive.read(path))
        for each in root.iter():
            each.tag = each.tag.rpartition("}")[2]
            if each.keys():
                each.attrib = {name.rpartition("}")[2]: text for name, text in each.items()}
                if _lies_behind(each, in_body=path == self.main):
                    self.ground = "unknown"
        return root

    def _links(self, path: str) -> dict[str | None, tuple[str, str]]:
        """The kind and path of each part that this one refers to, by its id."""
        folder, name = posixpath.split(path)
        listed = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            link.get("Id"): (
                link.attrib["Type"].rpartition("/")[2],
                posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/"),
            )
            for link in self._xml(listed)
        }

    def _part(self, kind: str) -> Element:
        paths = (path for its_kind, path in self.links.values() if its_kind == kind)
        return self._xml(next(paths, f"word/{kind}.xml"))

    def _margins(self, body: Element, kind: str) -> str:
        """Word keeps those of first and even pages when they are turned off."""
        used = "default", "even" if is_on(self._part("settings"), "evenAndOddHeaders") else ""
        blocks: dict[str, None] = {}
        for section in body.iter("sectPr"):
            for reference in section.iterfind(f"{kind}Reference"):
                pages = reference.get("type", "default")
                if pages in used or (pages == "first" and is_on(section, "titlePg")):
                    part = self._xml(self.links[reference.get("id")][1])
                    blocks |= dict.fromkeys(self._blocks(part))
        return "".join(blocks)

    def _blocks(self, parent: Element, with_asides: bool = True) -> Iterator[str]:
        """Notes and text boxes follow their paragraph or table, so that they cut no sentence."""
        begun = ""  # of paragraphs whose end was deleted
        for block in _inside(parent, "p", "tbl", "oMathPara"):
            if block.tag == "tbl":
                styled = self.styles.named(value(block, "tblPr/tblStyle")).get("shaded", "")
                ground = html.painted(styled or shading(block, "tblPr"))
                yield f"{begun}<table{ground}>{''.join(self._rows(block))}</table>"
                begun = ""
                continue
            style = self.styles.of_paragraph(block)
            begun += self._inline(block, style)
            end = block.find("pPr/rPr")
            if not (is_on(end, "del") or is_on(end, "moveFrom") or is_on(end, "vanish")):
                number, tag = self.numbering.next(style), style.get("heading", "p")
                yield f"<{tag}>{escape(number)} {begun}</{tag}>" if begun.strip() else ""
                begun = ""
            if with_asides:
                yield from self._asides()
        yield f"<p>{begun}</p>"
        if with_asides:
            yield from self._asides()

    def _asides(self) -> Iterator[str]:
        asides, self.asides = self.asides, []
        for mark, aside in asides:
            markup = "".join(self._blocks(aside)).replace("<p>", f"<p>{mark} ", 1)
            yield markup if mark else f"<div bgcolor=unknown>{markup}</div>"  # a box has a fill

    def _rows(self, table: Element) -> Iterator[str]:
        above: dict[int, str] = {}  # by column, from the cell's colour on
        for row in _inside(table, "tr"):
            if is_on(row.find("trPr"), "del") or is_on(row.find("trPr"), "hidden"):
                continue
            tag = "th" if is_on(row.find("trPr"), "tblHeader") else "td"
            column = int(value(row, "trPr/gridBefore") or 0)
            yield f"<tr{html.painted(shading(row, 'tblPrEx'))}>" + "<td></td>" * column
            for cell in _inside(row, "tc"):
                if value(cell, "tcPr/vMerge") not in ("", "continue"):
                    content = "".join(self._blocks(cell, with_asides=False))
                    above[column] = f"{html.painted(shading(cell, 'tcPr'))}>{content}"
                width = int(value(cell, "tcPr/gridSpan") or 1)
                yield f"<{tag} colspan={width}{above.get(column, '>')}</{tag}>"
                column += width

    def _inline(self, parent: Element, style: dict[str, str]) -> str:
        return "".join(self._markup(child, style) for child in parent)

    def _markup(self, node: Element, style: dict[str, str]) -> str:
        match node.tag:
            case "t":  # the instruction of a field may hold the results of others
                return (
                    _written((node.text or "").replace("\n", " "), style)
                    if all(self.fields)
                    else ""
                )
            case "r":
                style = self.styles.of_run(node, style)
                if any(map(style.get, ("vanish", "strike", "dstrike"))):
                    for mark in node.iterfind("fldChar"):
                        self._field(mark)
                    return ""
            case "sym":
                return _written(symbol(node.get("font", ""), int(node.attrib["char"], 16)), style)
            case tag if tag in _CHARACTERS:
                return _written(_CHARACTERS[tag], style)
            case "fldChar":
                return self._field(node)
            case "footnoteReference" | "endnoteReference":
                return self._note(node)
            case "txbxContent":
                self.asides.append(("", node))
                return ""
            case "AlternateContent":  # the same thing for newer programs and for older ones
                worded = (each for each in node if each.find(".//t") is not None)
                return self._inline(next(worded, Element("")), style)
            case "d" | "nary" | "mr":
                return self._bracketed(node, style)
            case tag if tag in _EQUATIONS:
                parts = dict.fromkeys(re.findall(r"\w+", _EQUATIONS[tag]), "")
                parts |= {each.tag: _grouped(self._markup(each, style)) for each in node}
                return _EQUATIONS[tag].format_map(parts)
            case tag if _UNSEEN.fullmatch(tag):
                return ""
        return self._inline(node, style)

    def _field(self, mark: Element) -> str:
        """A form's box or list has its value in the mark that begins it."""
        if (kind := mark.get("fldCharType")) != "begin":
            self.fields[-1:] = [True] if kind == "separate" and self.fields else []
            return ""
        self.fields.append(False)
        if (box := mark.find("ffData/checkBox")) is not None:
            state = "default" if box.find("checked") is None else "checked"
            return " [x] " if is_on(box, state) else " [ ] "
        entries = [each.get("val", "") for each in mark.iterfind("ffData/ddList/listEntry")]
        chosen = int(value(mark, "ffData/ddList/result") or 0)
        return escape("".join(entries[chosen : chosen + 1]))

    def _note(self, reference: Element) -> str:
        if (note := self.notes.pop((reference.tag, reference.get("id")), None)) is None:
            return ""
        self.marks[reference.tag] = number = self.marks.get(reference.tag, 0) + 1
        kind = "lowerRoman" if reference.tag == "endnoteReference" else "decimal"
        self.asides.append((mark := footnote_mark(item_number(number, kind)), note))
        return mark

    def _bracketed(self, node: Element, style: dict[str, str]) -> str:
        """An equation's brackets, sum or row of a matrix."""
        parts = [markup for each in node if (markup := self._markup(each, style))]
        if node.tag == "d":
            left, right = value(node, "dPr/begChr"), value(node, "dPr/endChr")
            left, right = "(" if left is None else left, ")" if right is None else right
            inside = escape(value(node, "dPr/sepChr") or "|").join(parts)
            return escape(left) + inside + escape(right)
        sign = (value(node, "naryPr/chr") or "∫") if node.tag == "nary" else ""
        return f"{escape(sign)} {' '.join(parts)} "


def _lies_behind(shape: Element, in_body: bool) -> bool:
    """Whether it is a picture or shape behind the text, as all that float in a header are."""
    if in_body:
        return shape.get("behindDoc") in ("1", "true") or "z-index:-" in shape.get("style", "")
    return shape.tag == "anchor" or "position:absolute" in shape.get("style", "")


def _written(text: str, style: dict[str, str]) -> str:
    """The automatic colour gives way to shading, but stays black under a highlighter."""
    marked = style.get("highlight", "").replace("none", "")
    colour = style.get("color", "").replace("auto", "") or (marked and "black")
    ground = marked or style.get("shd") or style.get("ground", "")
    is_tiny, is_raised = style.get("sz") in ("0", "1", "2"), style.get("vertAlign") == "superscript"
    return text and html.run(text, colour, ground, is_tiny, bool(style.get("b")), is_raised)


def _inside(parent: Element, *tags: str) -> Iterator[Element]:
    """Also those that a content control or a tracked insertion wraps."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif not _UNSEEN.fullmatch(child.tag):
            yield from _inside(child, *tags)


def _grouped(part: str) -> str:
    text = re.sub("<.*?>", "", part)
    return part if re.fullmatch(r"[-−]?[\w.,]*|\(.*\)", text) else f"({part})"
