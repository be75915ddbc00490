"""A document's text, cut into passages of about a paragraph."""

import re
from collections.abc import Iterator

SHORTEST, LONGEST = 120, 1600  # characters; a shorter paragraph, such as a heading, joins the next
OVERLAP = 300  # of the parts of a longer one, so that a fact at a cut is whole in one of them
_BREAK = re.compile(r"\n[^\S\n\f]*\n|\f")
_CUTS = [re.compile(each) for each in (r"[.!?][\"”’)]?\s|[。！？]", r"\n", r"\s")]


def passages(text: str) -> Iterator[tuple[int, int]]:
    """Slices that cover all of its words. None crosses a form feed, which ends a page."""
    start = 0
    for end, mark in [*((m.end(), m[0]) for m in _BREAK.finditer(text)), (len(text), "\f")]:
        if mark == "\f" or end - start >= SHORTEST:
            yield from ((a, b) for a, b in _parts(text, start, end) if text[a:b].strip())
            start = end


def _parts(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while end - start > LONGEST:
        stop = _cut(text, start + LONGEST // 2, start + LONGEST * 3 // 4, last=True)
        yield start, stop
        start = _cut(text, stop - OVERLAP, stop - 10, last=False)
    yield start, end


def _cut(text: str, low: int, high: int, last: bool) -> int:
    """At a sentence's end if there is one, or else at a line's, or at a word's."""
    for pattern in _CUTS:
        if found := [match.end() for match in pattern.finditer(text, low, high)]:
            return found[-1 if last else 0]
    return high if last else low
