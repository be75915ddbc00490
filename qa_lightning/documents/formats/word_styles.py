"""What a Word file's styles and lists make of a paragraph: its type, and its automatic number."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

from qa_lightning.documents.notation import item_number, symbol, with_plain_boxes

_OFF = ("0", "false", "off")
_RELIEFS = ("outline", "shadow", "emboss", "imprint", "glow")  # which show letters of any colour
_OF_RUNS = ("b", "vanish", "strike", "dstrike", "vertAlign", "color", "sz", "highlight", *_RELIEFS)
_CLEAR = "rPr/textFill/noFill", "rPr/textFill/solidFill/*/alpha[@val='100000']"
_OF_PARAGRAPHS = ("numId", "ilvl", "outlineLvl")


def value(parent: Element | None, path: str) -> str | None:
    """Empty if the element has no value, and None if there is no such element."""
    found = None if parent is None else parent.find(path)
    return None if found is None else found.get("val", "")


def is_on(parent: Element | None, path: str) -> bool:
    return value(parent, path) not in (None, *_OFF)


def shading(parent: Element, path: str) -> str:
    """Its colour in CSS. That of a pattern is "unknown", and none is empty."""
    if (found := parent.find(f"{path}/shd")) is None or found.get("val") == "nil":
        return ""
    return found.get("fill", "").replace("auto", "") if found.get("val") == "clear" else "unknown"


class Styles:
    """A style is the properties that bear on the text. One that is turned off is empty."""

    def __init__(self, part: Element) -> None:
        self._defined = {each.get("styleId"): each for each in part.iterfind("style")}
        self._usual = part.find("style[@type='paragraph'][@default='1']")
        self._resolved: dict[str | None, dict[str, str]] = {}

    def named(self, name: str | None) -> dict[str, str]:
        if name not in self._resolved:
            self._resolved[name] = {}  # which ends a circle of styles that are based on each other
            if name and (style := self._defined.get(name)) is not None:
                own = _of_run(style) | _of_paragraph(style)
                if any(shading(each, ".") for each in style.iter()):
                    own["shaded"] = "unknown"  # which parts of a table, its style decides
                title = (value(style, "name") or "").lower()
                if found := re.fullmatch(r"title|heading ([1-9])", title):
                    own["outlineLvl"] = str(int(found[1] or 0) - 1)
                self._resolved[name] = self.named(value(style, "basedOn")) | own
        return self._resolved[name]

    def of_paragraph(self, paragraph: Element) -> dict[str, str]:
        """With a `heading`, its tag in HTML, if it is one. The title is the highest."""
        name = value(paragraph, "pPr/pStyle")
        if not name and self._usual is not None:
            name = self._usual.get("styleId")
        style = self.named(name) | _of_paragraph(paragraph) | {"name": name or ""}
        if (level := int(style.get("outlineLvl") or 9)) < 9:
            style["heading"] = f"h{min(level + 2, 6)}"
        return style

    def of_run(self, run: Element, paragraph: dict[str, str]) -> dict[str, str]:
        return paragraph | self.named(value(run, "rPr/rStyle")) | _of_run(run)


def _of_run(parent: Element) -> dict[str, str]:
    given = {x.tag: x.get("val", "on") for x in parent.iterfind("rPr/*") if x.tag in _OF_RUNS}
    style = {name: "" if each in _OFF and name != "sz" else each for name, each in given.items()}
    if parent.find("rPr/shd") is not None:
        style["shd"] = shading(parent, "rPr")
    if parent.find("rPr/textOutline/solidFill") is not None or any(map(style.get, _RELIEFS)):
        style["color"] = "unknown"
    elif parent.find("rPr/textFill") is not None:
        is_clear = any(parent.find(path) is not None for path in _CLEAR)
        style["color"] = "transparent" if is_clear else "unknown"
    return style


def _of_paragraph(parent: Element) -> dict[str, str]:
    given = (*parent.iterfind("pPr/*"), *parent.iterfind("pPr/numPr/*"))
    style = {each.tag: each.get("val", "") for each in given if each.tag in _OF_PARAGRAPHS}
    return style if parent.find("pPr/shd") is None else style | {"ground": shading(parent, "pPr")}


def _bullet(level: Element | None) -> str:
    """That of a checklist is a box."""
    sign = value(level, "lvlText") or ""
    font = None if level is None else level.find("rPr/rFonts")
    if len(sign) == 1 and font is not None and font.get("ascii") == "Wingdings":
        sign = symbol("Wingdings", ord(sign))
    return sign if with_plain_boxes(sign) != sign else "•"


class Numbering:
    """Lists that share a definition count on from each other, unless one says where it starts."""

    def __init__(self, part: Element, styles: Styles) -> None:
        self._styles = styles
        self._lists = {each.get("numId"): each for each in part.iterfind("num")}
        self._definitions = {x.get("abstractNumId"): x for x in part.iterfind("abstractNum")}
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)  # by level
        self._begun: set[tuple[Element, int]] = set()

    def next(self, style: dict[str, str]) -> str:
        """The number or bullet of the next paragraph of this style, if it has one."""
        used = self._lists.get(style.get("numId"))
        if used is None or (definition := self._definition(used)) is None:
            return ""
        levels = {int(x.get("ilvl", 0)): x for x in (*definition.iter("lvl"), *used.iter("lvl"))}
        of_style = (n for n, each in levels.items() if value(each, "pStyle") == style["name"])
        depth = int(style.get("ilvl") or next(of_style, 0))
        counts = self._counts[definition]
        starts = {n: int(value(each, "start") or 0) for n, each in levels.items()}
        counts[depth] = counts.get(depth, starts.get(depth, 1) - 1) + 1
        restart = value(used, f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (used, depth) not in self._begun:
            counts[depth] = int(restart)
        self._begun.add((used, depth))
        for other in levels:
            if other < depth:
                counts.setdefault(other, starts[other])
            elif other > depth and value(levels[other], "lvlRestart") != "0":
                counts.pop(other, None)
        level = levels.get(depth)

        def number(found: re.Match[str]) -> str:
            n = int(found[1]) - 1
            kind = "decimal" if is_on(level, "isLgl") else value(levels.get(n), "numFmt")
            return item_number(counts.get(n, 1), kind or "decimal")

        if value(level, "numFmt") == "bullet":
            return _bullet(level)
        return re.sub(r"%([1-9])", number, value(level, "lvlText") or "")

    def _definition(self, used: Element) -> Element | None:
        definition = self._definitions.get(value(used, "abstractNumId"))
        if linked := value(definition, "numStyleLink"):
            of_style = self._lists.get(self._styles.named(linked).get("numId"))
            return self._definitions.get(value(of_style, "abstractNumId"))
        return definition
