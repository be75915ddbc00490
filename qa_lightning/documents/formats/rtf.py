"""An RTF file's text, by way of HTML.

The libraries for RTF keep no track of the type, so they cannot tell hidden or raised text.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from qa_lightning.documents.document import Document, with_whole_characters
from qa_lightning.documents.formats import html
from qa_lightning.documents.notation import footnote_mark, symbol
from qa_lightning.errors import QAError

_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?\d{1,10})? ?|\\(?P<sign>[^'\\{}])|(?P<brace>[{}])"
    rb"|(?P<text>(?:[^\\{}]++|\\'[0-9a-fA-F]{2}|\\[\\{}])++)"
)
_ESCAPE = re.compile(rb"\\'(..)|\\(.)|[\r\n]")
_CHARACTERS = {
    **{"line": "\n", "tab": " ", "emspace": " ", "enspace": " ", "qmspace": " ", "~": " "},
    **{"emdash": "—", "endash": "–", "bullet": "•", "_": "-", "nestcell": " ", "nestrow": "\n"},
    **{"lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”"},
}
_CODE_PAGES = {  # by a font's \fcharset
    **{77: "mac_roman", 128: "cp932", 129: "cp949", 130: "johab", 134: "gbk", 136: "cp950"},
    **{161: "cp1253", 162: "cp1254", 163: "cp1258", 177: "cp1255", 178: "cp1256", 186: "cp1257"},
    **{204: "cp1251", 222: "cp874", 238: "cp1250", 254: "cp437", 255: "cp850"},
}
_NO_TEXT = re.compile(
    "stylesheet|info|pict|listtable|revtbl|fldinst|objdata|sp|shprslt|nonshppict|xe|tc"
    "|nonesttables|pn|pntxt[ab]|[af]?[ft]+nsepc?|mmathPict|NeXTGraphic"
)
_NOT_READ = {"annotation": "comments", "objdata": "embedded files"}
_WITH_TEXT = ("footnote", "shpinst", "do", "ud", "mmath", "nesttableprops", "listtext", "pntext")
_ASIDES = re.compile("(header|footer)[lrf]?|footnote|shptxt|dptxbxtext")
_SWITCHES = {"v": "hidden", "deleted": "deleted", "strike": "struck", "striked": "struck", "b": "b"}
_SWITCHES |= dict.fromkeys(("outl", "shad", "embo", "impr", "chshdng"), "relief")
_OF_CELLS = ("trowd", "cellx", "clmrg", "clvmrg", "trhdr", "clcbpat", "clshdng", "trcbpat")
_NUMBER = re.compile("uc|outlinelevel|itap|fs?|red|green|blue|cf|highlight|cb|(ch)?cbpat|shading")
_PLAIN = dict.fromkeys((*_SWITCHES.values(), "sup", "f", "fs", "cf", "highlight", "chcbpat"))


@dataclass
class _Story:
    """The body, a header or a note, as HTML."""

    blocks: list[str] = field(default_factory=list)
    line: list[str] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)
    rows: list[list[tuple[int, int, str]]] = field(default_factory=list)  # left, right, markup
    defined: list[dict[str, Any]] = field(default_factory=lambda: [{}])  # each cell's control words
    asides: list[str] = field(default_factory=list)  # which wait for the paragraph's end
    headers: int = 0  # rows

    def taken_line(self) -> str:
        markup, self.line = "".join(self.line), []
        return markup

    def end_paragraph(self, tag: str = "p") -> None:
        """It ends a table above it too."""
        line = " ".join([*self.cells, self.taken_line()])
        self.blocks += ["".join(self._table()), f"<{tag}>{line}</{tag}>", *self.asides]
        self.rows, self.cells, self.asides, self.headers = [], [], [], 0

    def _table(self) -> Iterator[str]:
        """A cell across several columns is only wider than the others."""
        edges = sorted({x for row in self.rows for cell in row for x in cell[:2]})
        columns = {edge: n for n, edge in enumerate(edges)}
        for n, row in enumerate(self.rows):
            yield "<tr>" if n else "<table><tr>"
            tag = "th" if n < self.headers else "td"
            for left, right, markup in row:
                yield f"<{tag} colspan={columns[right] - columns[left]}>{markup}"
        yield "</table>" if self.rows else ""

    def end_row(self, colours: dict[int | None, str]) -> None:
        row: list[tuple[int, int, str]] = []
        above = {left: markup for left, _, markup in self.rows[-1]} if self.rows else {}
        for n, markup in enumerate(self.cells):
            left = row[-1][1] if row else 0
            cell = self.defined[n] if n < len(self.defined) else {}
            ground = colours.get(cell.get("clcbpat") or self.defined[0].get("trcbpat"), "")
            markup = f"<div{html.painted('unknown' if cell.get('clshdng') else ground)}>{markup}"
            if "clmrg" in cell and row:
                left, _, markup = row.pop()
            right = cell.get("cellx") or (row[-1][1] if row else 0) + 1
            row.append((left, right, above.get(left, "") if "clvmrg" in cell else markup))
        if "trhdr" in self.defined[0] and len(self.rows) == self.headers:
            self.headers += 1
        self.rows.append(row)
        self.cells = []


def read(data: bytes, source: object) -> Document:
    if not data.lstrip().startswith(b"{\\rtf"):
        raise QAError(f"{source}: is a damaged RTF file")
    file = _File()
    return html.of_runs(with_whole_characters(file.markup(data)), file.ground, file.unread)


def _tokens(data: bytes) -> Iterator[tuple[str, Any]]:
    """Braces and control words with their numbers, and "" with the bytes of a text."""
    at = 0
    while found := _TOKEN.search(data, at):
        at = found.end()
        if found["text"]:
            yield "", _ESCAPE.sub(_unescaped, found[0])
        elif found["word"] == b"bin":
            at += max(0, int(found["number"] or 0))
        else:
            name = (found["word"] or found["sign"] or found["brace"]).decode("latin-1")
            yield name, found["number"] and int(found["number"])


def _unescaped(found: re.Match[bytes]) -> bytes:
    return bytes.fromhex(found[1].decode()) if found[1] else found[2] or b""


class _File:
    def __init__(self) -> None:
        self.state: dict[str, Any] = {"story": _Story(), "uc": 1}  # which a group's end restores
        self.code_page = "cp1252"
        self.default_font: int | None = None
        self.fonts: dict[int | None, dict[str, Any]] = defaultdict(dict)
        self.margins: dict[str, dict[str, None]] = {"head": {}, "foot": {}}
        self.to_skip = self.notes = 0  # the characters that stand in for a \u
        self.unread: list[str] = []
        self.colours: dict[int | None, str] = {}  # in CSS; the automatic one is empty
        self.ground = ""  # the page's colour

    def markup(self, data: bytes) -> str:
        body, outer, is_optional = self.state["story"], [], False
        for name, given in _tokens(data.lstrip()):
            if name == "{":
                outer.append(self.state)
                self.state, self.to_skip = dict(self.state), 0
            elif name == "}":
                self._leave(outer.pop())
                if not outer:
                    break
            elif self.state.get("skipped") or name == "*":
                pass
            elif _NO_TEXT.fullmatch(name) or (is_optional and name not in _WITH_TEXT):
                self.state["skipped"] = True
                self.ground = "unknown" if name == "background" else self.ground
                if name in _NOT_READ:
                    self.unread.append(_NOT_READ[name])
            elif name:
                self._control(name, given)
            else:
                self._text(given)
            is_optional = name == "*"
        body.end_paragraph()
        return "".join([*self.margins["head"], *body.blocks, *self.margins["foot"]])

    def _leave(self, outer: dict[str, Any]) -> None:
        inner, self.state, self.to_skip = self.state, outer, 0
        if inner["story"] is not outer["story"]:
            inner["story"].end_paragraph()
            if (margin := self.margins.get(inner["aside"][:6].removesuffix("er"))) is not None:
                margin |= dict.fromkeys(inner["story"].blocks)
            elif not self._is_unseen():
                outer["story"].asides += inner["story"].blocks

    def _control(self, name: str, number: int | None) -> None:
        state, story = self.state, self.state["story"]
        match name:
            case "u" if number is not None:
                self._write(chr(number % 0x10000))
                self.to_skip = state["uc"]
            case "par" | "sect" | "page" | "\n" | "\r":
                if state.get("intbl") or story.cells:
                    self._write("\n")
                elif not (state.get("hidden") or state.get("deleted")):
                    level = state.get("outlinelevel", 9)
                    story.end_paragraph(f"h{level + 1}" if level in range(6) else "p")
            case "cell":
                story.cells.append(story.taken_line())
            case "row":
                story.end_row(self.colours)
            case _ if name in _OF_CELLS and not state.get("nested"):
                story.defined = [{}] if name == "trowd" else story.defined
                story.defined[-1][name] = number
                story.defined += [{}] if name == "cellx" else []
            case "pard":
                state |= {"intbl": False, "outlinelevel": 9, "cbpat": None, "shading": 0, "itap": 0}
            case "shpfblwtxt" | "do" if number != 0:  # a picture or a shape lies behind the text
                self.ground = "unknown"
            case "shpinst" if state.get("aside", "")[:6] in ("header", "footer"):
                self.ground = "unknown"
            case "plain":
                state |= _PLAIN
            case "super" | "sub" | "nosupersub" | "up":
                state["sup"] = name == "super" or (name == "up" and number != 0)
            case _ if _NUMBER.fullmatch(name):
                state["chcbpat" if name == "cb" else name] = number or 0
            case "intbl" | "fonttbl" | "colortbl" | "upr":
                state[name] = True
            case "ud":  # the Unicode form of what \upr began with
                state["upr"] = False
            case "nesttableprops":
                state["nested"] = True
            case "deff":
                self.default_font = number
            case "fcharset":
                self.fonts[state.get("f")]["charset"] = number
            case "ansicpg" | "mac" | "pc" | "pca":
                pages = {"mac": "mac_roman", "pc": "cp437", "pca": "cp850", 10000: "mac_roman"}
                self.code_page = pages.get(number or name, f"cp{number or 1252}")
            case "chftn" if not self._is_unseen():
                self.notes += state.get("aside") != "footnote"
                story.line.append(footnote_mark(str(self.notes)))
            case _ if name in _SWITCHES:
                state[_SWITCHES[name]] = number != 0
            case _ if name in _CHARACTERS:
                self._write(_CHARACTERS[name])
            case _ if _ASIDES.fullmatch(name):
                state |= {"story": _Story(), "aside": name, "intbl": False, "sup": False}

    def _text(self, data: bytes) -> None:
        font = self.fonts[self.default_font if self.state.get("f") is None else self.state["f"]]
        data, self.to_skip = data[self.to_skip :], max(0, self.to_skip - len(data))
        if self.state.get("fonttbl"):
            font["name"] = font.get("name", "") + data.decode("latin-1")
        elif self.state.get("colortbl"):
            for _ in range(data.count(b";")):
                parts = [self.state.pop(name, None) for name in ("red", "green", "blue")]
                self.colours[len(self.colours)] = "" if None in parts else f"rgb{tuple(parts)}"
        elif font.get("charset") == 2:
            self._write("".join(symbol(font.get("name", ""), code) for code in data))
        else:
            code_page = _CODE_PAGES.get(font.get("charset", 0), self.code_page)
            self._write(data.decode(code_page, "replace"))

    def _is_unseen(self) -> bool:
        return any(map(self.state.get, ("hidden", "deleted", "struck", "upr", "fonttbl")))

    def _write(self, text: str) -> None:
        if not text or self._is_unseen():
            return
        state = self.state
        colour, marked, own, ground = (
            self.colours.get(state.get(name) or None, "")
            for name in ("cf", "highlight", "chcbpat", "cbpat")
        )
        in_box = state.get("aside") in ("shptxt", "dptxbxtext") or state.get("itap", 0) > 1
        ground = "unknown" if state.get("shading") else ground or ("unknown" if in_box else "")
        colour = "" if state.get("relief") else colour or (marked and "black")
        looks = state.get("fs") in range(3), bool(state.get("b")), bool(state.get("sup"))
        state["story"].line.append(html.run(text, colour, marked or own or ground, *looks))
