"""A document's sections. Their headings are marked, or are lines that look like headings."""

import functools
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qa_lightning.data.text.plain import LINE_END, plain
from qa_lightning.documents.document import LONGEST_HEADING, Document, Heading
from qa_lightning.documents.pauses import pausing

Slice = tuple[int, int]
DEEPEST = 4  # headings that a section carries
GUESSED = 99  # the level of a heading that is not marked
_START, _END = r"(?<![^\r\n\f])", r"[ \t]*+(?![^\r\n])"
_TITLE = rf"[^\r\n]{{0,{LONGEST_HEADING}}}?"
_MARKED = re.compile(
    rf"\A---{LINE_END}(?s:.{{0,2000}}?){_START}---{_END}"  # a Markdown file's settings
    rf"|{_START}(?:(?P<fence>```)(?s:.*?)(?:{_START}(?P=fence)|\Z)"
    rf"|(?P<hashes>#{{1,6}}) ++(?P<after>\S{_TITLE})(?: #+)?{_END}"
    rf"|(?P<above>\w{_TITLE})[ \t]*+{LINE_END}(?P<rule>[=~^*-])(?P=rule){{2,}}+{_END})"
)
# A paragraph's first line, if that is short, and the start of what follows it.
_SHORT_LINE = re.compile(
    rf"(?:\A|\f|[\r\n](?<!\r(?=\n))[ \t]*+{LINE_END})[ \t]*+"
    rf"(?=(?:\*\*)?(?P<line>\w[^\r\n*|]{{0,59}}?)(?:\*\*)?[ \t]*+{LINE_END}"
    rf"(?P<blank>[ \t]*+{LINE_END})?\s{{0,200}}+(?P<next>[^\r\n]{{1,200}})"
    rf"(?P<more>{LINE_END}[ \t]*+\S)?)"
)
_CLOSING = re.compile(rf"[ \t#*:]*+(?:{LINE_END}[=~^*-]{{3,}}+{_END})?\s*")
_NUMBERING = re.compile(r"^\d+(\.\d+)*\.? ")
_MOST_WORDS = 6


class Section(NamedTuple):
    start: int
    end: int
    headings: tuple[Slice, ...]  # that it stands under, the highest first


def section_at(document: Document, offset: int) -> Section:
    """For a place in a heading, the section that follows it, from that heading's line on."""
    found = _outline(document)
    before = bisect_right(found, offset, key=lambda section: section.start)
    if before and offset < found[before - 1].end:
        return found[before - 1]
    _, end, slices = found[before] if before < len(found) else (0, len(document.text), ())
    line = max(document.text.rfind(each, 0, offset) for each in "\r\n\f") + 1
    return Section(line, end, tuple(each for each in slices if each[1] <= offset))


def headings_above(document: Document, offset: int) -> list[str]:
    """The highest first."""
    return [plain(document.text[a:b]).text for a, b in section_at(document, offset).headings]


@functools.lru_cache(maxsize=8)
def _outline(document: Document) -> list[Section]:
    return list(sections(document))


def sections(document: Document) -> Iterator[Section]:
    """The text between one heading and the next."""
    text, start = document.text, 0
    if document.is_log:
        yield Section(0, len(text), ())
        return
    marked = _marked(text) if document.headings is None else document.headings
    above: list[Heading] = []
    for heading in pausing([*_with_guesses(text, marked), Heading(len(text), len(text), 0)]):
        end = start + len(text[start : heading.start].rstrip(" #*" if heading.level else ""))
        body = text[start:end].rstrip()
        if heading.level == GUESSED and body and body[-1] not in ".!?;":
            end = heading.end  # it may as well be the value of a label
        slices = tuple(_without_colon(text, each) for each in above[-DEEPEST:])
        if body:
            yield Section(start, end, slices)
        elif above and heading.level <= above[-1].level:  # so that its words can be found
            yield Section(*slices[-1], slices[:-1])
        above = [*(each for each in above if each.level < heading.level), heading]
        closing = _CLOSING.match(text, heading.end)
        start = closing.end() if closing else heading.end


def _without_colon(text: str, heading: Heading) -> Slice:
    start, end, _ = heading
    return start, start + (len(text[start:end].rstrip(": ")) or end - start)


def _marked(text: str) -> list[Heading]:
    """As Markdown and reStructuredText do."""
    found, rules = [], ["="]  # an underline's level is that of its first use
    for match in pausing(_MARKED.finditer(text)):
        if match["hashes"]:
            found.append(Heading(*match.span("after"), len(match["hashes"])))
        elif match["rule"] and not match["above"].endswith("."):
            if match["rule"] not in rules:
                rules.append(match["rule"])
            found.append(Heading(*match.span("above"), rules.index(match["rule"]) + 1))
    return found


def _with_guesses(text: str, known: Sequence[Heading]) -> list[Heading]:
    """Where no more than a title is marked, the author did without marks."""
    if len(known) > 1:
        return list(known)
    guesses = [
        x for x in _guesses(text) if all(x.end <= y.start or y.end <= x.start for y in known)
    ]
    return sorted([*known, *guesses])


def _guesses(text: str) -> Iterator[Heading]:
    for match in pausing(_SHORT_LINE.finditer(text)):
        line, following = plain(match["line"]).text, match["next"].strip().strip("*")
        runs_on = following[:1].islower() and not line.endswith(":")
        if not _looks_like_one(line) or not following or runs_on:
            continue
        if match["blank"]:
            stands_out = bool(match["more"]) or not _looks_like_one(following)
        else:  # and was not ended for want of room
            stands_out = line.endswith(":") or line.isupper() or _is_title_of(following, line)
        if stands_out:
            yield Heading(*match.span("line"), GUESSED)


def _is_title_of(following: str, line: str) -> bool:
    return following[0].isupper() and len(following) > 3 * len(line)


def _looks_like_one(line: str) -> bool:
    words = _NUMBERING.sub("", line)
    is_phrase = len(words.split()) <= _MOST_WORDS and not re.search(r"[.,;!]$|[:.] |\|", words)
    return is_phrase and words[:1].isupper()
