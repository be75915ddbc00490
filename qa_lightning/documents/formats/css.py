"""What a page's own style sheets say of whether, and how, each element's text is shown."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

Declaration = tuple[str, str, bool]  # a property, its value, and whether it is !important
Rule = tuple[str, list[Declaration]]  # with its one selector
_PROPERTIES = ("display", "visibility", "text-decoration", "vertical-align")
_HIDING = re.compile("none|hidden|collapse|line-through")
_PART_OF_AN_ELEMENT = re.compile("::|:(before|after|first-l)")
_SPECIFIC = [re.compile(each) for each in ("#", r"[.\[:]", r"(?:^|[\s>+~])\w")]


class Styles:
    def __init__(self, page: LexborHTMLParser) -> None:
        rules: list[Rule] = []
        for sheet in page.css("style:not(noscript style)"):
            rules += _rules(sheet.text(), sheet.attributes.get("media") or "")
        self._declared: dict[int, list[Declaration]] = defaultdict(list)
        for selector, declarations in sorted(rules, key=lambda rule: _specificity(rule[0])):
            for node in _selected(page, selector):
                self._declared[node.mem_id] += declarations

    def of(self, node: LexborNode) -> dict[str, str]:
        """The values that win the cascade."""
        inline = _inline(node.attributes.get("style") or "")
        declared = sorted([*self._declared.get(node.mem_id, ()), *inline], key=lambda each: each[2])
        return {name: value for name, value, _ in declared}


def _rules(sheet: Any, media: str) -> Iterator[Rule]:
    """What only some screens show counts as shown, and what only some hide does not as hidden."""
    media = media.strip().lower()
    if "print" in media and "screen" not in media:
        return
    for rule in tinycss2.parse_blocks_contents(sheet if isinstance(sheet, list) else _bare(sheet)):
        if rule.type == "at-rule" and rule.lower_at_keyword in ("media", "layer", "supports"):
            inner = tinycss2.serialize(rule.prelude) if rule.lower_at_keyword == "media" else ""
            yield from _rules(rule.content or [], f"{media} {inner}")
        elif rule.type == "qualified-rule":
            declarations = _declarations(rule.content)
            if "(" in media:
                declarations = [each for each in declarations if not _HIDING.search(each[1])]
            selectors = re.split(r",(?![^(]*\))", tinycss2.serialize(rule.prelude))
            yield from ((each.strip(), declarations) for each in selectors if declarations)


def _bare(sheet: str) -> str:
    """Word and older editors wrap a style sheet in a comment."""
    return sheet.replace("<!--", "").replace("-->", "")


@functools.lru_cache(maxsize=1000)
def _inline(style: str) -> list[Declaration]:
    return _declarations(style)


def _declarations(block: Any) -> list[Declaration]:
    return [
        (name, tinycss2.serialize(each.value).strip().lower(), each.important)
        for each in tinycss2.parse_blocks_contents(block)
        if each.type == "declaration"
        and (name := each.lower_name.removesuffix("-line")) in _PROPERTIES
    ]


def _specificity(selector: str) -> list[int]:
    """Its ids, its classes and its tags."""
    return [len(kind.findall(selector)) for kind in _SPECIFIC]


def _selected(page: LexborHTMLParser, selector: str) -> list[LexborNode]:
    try:
        return [] if _PART_OF_AN_ELEMENT.search(selector) else page.css(selector)
    except SelectolaxError:  # a browser also passes over a selector that it does not know
        return []
