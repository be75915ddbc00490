"""What a page's own style sheets say of whether, and how, each element's text is shown.

Text is left out for its colour only where both that colour and the one behind it are certain.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError
from tinycss2.color4 import parse_color

from qa_lightning.documents.document import FAINT, SMALLEST_TYPE

Colour = tuple[float, ...]  # red, green, blue and alpha, from 0 to 1
Declaration = tuple[str, str, bool]  # a property, its value, and whether it is !important
Rule = tuple[str, list[Declaration]]  # with its one selector
_DEFAULTS = """html {color: black; background: white} [hidden] {display: none}
    a[href], mark {color: unknown} mark, svg, button, dialog {background: unknown}
    table, svg, button, input, select, textarea, font[size] {color: unknown; font-size: medium}"""
# A site's menu is on each of its pages, and would match a question on any of them.
_ALWAYS = """html, body {visibility: visible !important; opacity: 1 !important}
    annotation, audio, canvas, datalist, defs, del, desc, dialog:not([open]), metadata, noembed,
    noframes, noscript, rp, s, script, strike, style, template, title, video, nav a,
    a[data-footnote-backref], a.headerlink {display: none !important}"""
_ATTRIBUTES = {"bgcolor": "background-color", "background": "background-image"}
_ATTRIBUTES |= {"color": "color", "text": "color"}
_EFFECTS = re.compile("text-(shadow|stroke|fill)|background-clip|animation|mix-blend|color-scheme")
_PROPERTIES = re.compile(
    "display|visibility|text-decoration|vertical-align|color|opacity|font-size|position|transition"
)
_OVERLAP = re.compile(r"position:(absolute|fixed|sticky)|margin.*[: ]-|grid-(area|row)|transform:")
_HIDING = re.compile("none|hidden|collapse|line-through")
_SIZE = re.compile(r"(?<![^ ])(?:0(?![^ /])|(\d*\.?\d+)([a-z%]+))")
_SPECIFIC = [re.compile(each) for each in ("#", r"[.\[:]", r"(?:^|[\s>+~])\w")]


class Look(NamedTuple):
    """What an element passes on to its text and its children. An uncertain colour is None."""

    colour: Colour | None = None
    ground: Colour | None = None
    is_tiny: bool = False
    is_hidden: bool = False
    has_effect: bool = False  # such as a shadow, which shows letters of any colour

    def under(self, style: dict[str, str]) -> "Look":
        colour, ground = self.colour, None if "overlaps" in style else self.ground
        if style.get("color", "inherit") not in ("inherit", "currentcolor"):
            colour = _colour(style["color"])
        fill = _colour(style.get("background-color", "transparent"))
        if not fill or 0 < fill[3] < 1 or style.get("background-image", "none") != "none":
            ground = None
        elif fill[3]:
            ground = fill
        is_tiny = _is_tiny(style.get("font-size", "1em"), self.is_tiny)
        is_hidden = {"hidden": True, "visible": False}.get(style.get("visibility", ""))
        is_hidden = self.is_hidden if is_hidden is None else is_hidden
        return Look(colour, ground, is_tiny, is_hidden, self.has_effect or "effect" in style)

    @property
    def is_invisible(self) -> bool:
        contrast = 1.0
        if self.colour and not self.has_effect:
            pairs = zip(self.colour[:3], self.ground or (), strict=False)
            contrast = self.colour[3] * max((abs(a - b) for a, b in pairs), default=1)
        return self.is_tiny or self.is_hidden or contrast * 255 <= FAINT


class Styles:
    def __init__(self, page: LexborHTMLParser) -> None:
        self._styles = _cascade(page)
        self._looks: dict[int, Look] = {}
        self._has_script = bool(page.css_first("script"))
        # Rules that are not read here may give any element another colour or size.
        self._is_partial = bool(
            page.css_first("link[rel~=stylesheet i], script[src], meta[name=color-scheme]")
        ) or any("unread" in style for style in self._styles.values())

    def of(self, node: LexborNode) -> dict[str, str]:
        return self._styles.get(node.mem_id, {})

    def takes_room(self, node: LexborNode) -> bool:
        style = self.of(node)
        return style.get("display") != "none" and style.get("visibility") != "collapse"

    def shows(self, node: LexborNode) -> bool:
        """False if nothing inside the element is read. What is transparent may yet fade in."""
        style = self.of(node)
        may_fade = self._has_script or "transition" in style or "effect" in style
        is_clear = not (style.get("opacity", "1").strip("0.%") or may_fade)
        is_struck = "line-through" in style.get("text-decoration", "")
        return self.takes_room(node) and not (is_clear or is_struck)

    def visible(self, text: str, node: LexborNode) -> str:
        """Of the `text` of a node. Invisible spaces still part the words around them."""
        path: list[LexborNode] = []
        above = node.parent if node.is_text_node else node
        while above and above.mem_id not in self._looks:
            path.append(above)
            above = above.parent
        look = self._looks[above.mem_id] if above else Look()
        for each in reversed(path):
            look = Look(is_hidden=look.is_hidden) if self._is_partial else look
            look = self._looks[each.mem_id] = look.under(x) if (x := self.of(each)) else look
        return re.sub(r"\S", "", text) if look.is_invisible else text


def _cascade(page: LexborHTMLParser) -> dict[int, dict[str, str]]:
    """The values that win, by element."""
    sheets = page.css("style:not(noscript style)")
    own = [rule for x in sheets for rule in _sheet(x.text(), x.attributes.get("media") or "")]
    own.sort(key=lambda rule: [len(kind.findall(rule[0])) for kind in _SPECIFIC])
    inline = ((x, _inline(x.attributes["style"] or "")) for x in page.css("[style]"))
    attributes = (
        (node, [(name, node.attributes[attribute] or "", False)])
        for attribute, name in _ATTRIBUTES.items()
        for node in page.css(f"[{attribute}]")
    )
    declared = [*_applied(_sheet(_DEFAULTS), page), *attributes, *_applied(own, page), *inline]
    declared += _applied(_sheet(_ALWAYS), page)
    styles: dict[int, dict[str, str]] = defaultdict(dict)
    for important in (False, True):
        for node, declarations in declared:
            styles[node.mem_id] |= {x: value for x, value, y in declarations if y == important}
    for node, _ in declared:  # one that is out of the flow may lie behind the text around it
        above = node.parent if "overlaps" in styles[node.mem_id] else None
        while above and "underlaid" not in (style := styles[above.mem_id]):
            style |= {"underlaid": "", "background-image": "unknown"}
            above = None if style.get("position", "static") != "static" else above.parent
    return styles


def _applied(rules: list[Rule], page: LexborHTMLParser) -> Iterator[tuple[LexborNode, Any]]:
    for selector, declarations in rules:
        with suppress(SelectolaxError):  # a browser also passes over a selector that it lacks
            yield from ((node, declarations) for node in page.css(selector))


@functools.lru_cache(maxsize=16)  # the pages of a site share theirs
def _sheet(text: str, media: str = "") -> list[Rule]:
    """Word and older editors wrap a style sheet in a comment."""
    return list(_rules(text.replace("<!--", "").replace("-->", ""), media))


def _rules(sheet: Any, media: str) -> Iterator[Rule]:
    """What only some screens show counts as shown, and what only some hide does not as hidden."""
    if "print" in (media := media.lower()) and "screen" not in media:
        return
    for rule in tinycss2.parse_blocks_contents(sheet):
        if rule.type == "at-rule" and rule.lower_at_keyword in ("media", "layer", "supports"):
            inner = tinycss2.serialize(rule.prelude) if rule.lower_at_keyword == "media" else ""
            yield from _rules(rule.content or [], f"{media} {inner}")
        elif rule.type == "at-rule" and rule.lower_at_keyword in ("import", "container", "scope"):
            yield "html", [("unread", "", False)]
        elif rule.type == "qualified-rule" and (found := list(_declarations(rule.content))):
            if "(" in media:
                found = [(x, "unknown", y) for x, value, y in found if not _HIDING.search(value)]
            for selector in re.split(r",(?![^(]*\))", tinycss2.serialize(rule.prelude)):
                element, *part = re.split("::|:(?=before|after|first-l)", selector.strip())
                if not part:
                    yield element, found
                elif part[0] in ("before", "after") and "background-color" in (x[0] for x in found):
                    yield element, [("background-image", "unknown", True)]


@functools.lru_cache(maxsize=1000)
def _inline(style: str) -> list[Declaration]:
    return list(_declarations(style))


def _declarations(block: Any) -> Iterator[Declaration]:
    """Those that bear on the text. "effect", "overlaps" and "unread" each stand for several."""
    for each in tinycss2.parse_blocks_contents(block):
        if each.type.endswith("-rule"):
            yield "unread", "", False
        if each.type != "declaration":
            continue
        name = each.lower_name.removeprefix("-webkit-").removesuffix("-line")
        name, value = "font-size" if name == "font" else name, tinycss2.serialize(each.value)
        value = value.strip().lower()
        if name == "background":
            is_plain = value == "none" or _colour(value)
            yield "background-image", "none" if is_plain else value, each.important
            yield "background-color", value.replace("none", "transparent"), each.important
        elif _PROPERTIES.fullmatch(name) or name in _ATTRIBUTES.values():
            yield name, value, each.important
        if value != "none" and _EFFECTS.match(name):
            yield "effect", "", False
        if value != "none" and _OVERLAP.match(f"{name}:{value}"):
            yield "overlaps", "", False


@functools.lru_cache(maxsize=1000)
def _colour(value: str) -> Colour | None:
    found = parse_color(value) or parse_color(f"#{value}")  # an attribute needs no "#"
    if getattr(found, "space", None) not in ("srgb", "hsl", "hwb"):
        return None
    return (*(each or 0 for each in found.to("srgb").coordinates), found.alpha)


def _is_tiny(size: str, inherited: bool) -> bool:
    if not (found := _SIZE.search(size)):
        return inherited and size == "inherit"
    number, unit = float(found[1] or 0), found[2]
    is_small = unit in ("px", "pt") and number <= SMALLEST_TYPE
    return not number or is_small or (inherited and unit in ("em", "%"))
