"""Lines joined into paragraphs, across columns and pages too."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from qa_lightning.documents.document import Paragraph
from qa_lightning.documents.layout.columns import SHORTEST_LINE, columns
from qa_lightning.documents.layout.grids import with_column_names
from qa_lightning.documents.layout.hyphens import Hyphens
from qa_lightning.documents.layout.runs import Page, Run, distance
from qa_lightning.documents.layout.tables import MARKER, Line, lines

SAME_SIZE = 1.08  # the largest ratio of two font sizes that count as one
WIDEST_SPACING = 2.6  # font sizes, of double-spaced lines
NOTES_PASSED = 12  # paragraphs that may stand between the two halves of a sentence
_FINISHED = re.compile(r"[.!?。！？][\"”’)\]]*(\d{0,2}|\[\^\S+\])$")
_PUNCTUATION = re.compile(r"[.,;!?](\s|$)")


def paragraphs(pages: Sequence[Page]) -> Iterator[Paragraph]:
    """A heading is larger than the body's text, or bold."""
    hyphens = Hyphens(run.text for page in pages for run in _as_drawn(page))
    found = with_column_names([line for page in pages for line in _lines(page, hyphens)])
    sizes: Counter[int] = Counter()
    for line in found:
        sizes[round(line.run.size)] += len(line.run.text)
    body = max(sizes, key=sizes.__getitem__, default=0)
    larger = sorted((size for size in sizes if size > SAME_SIZE * body), reverse=True)
    for group in _grouped(found):
        texts = [_ended(a, b, hyphens) for a, b in pairwise(group)] + [group[-1].run.text]
        marks, offset = [], 0
        for line, text in zip(group, texts, strict=True):
            marks.append((offset, line.page))
            offset += len(text)
        size, level = round(group[0].run.size), 0
        if not (group[0].is_row or group[0].aside or texts[-1].endswith(".")):
            if size in larger:
                level = larger.index(size) + 1
            elif size == body and all(line.run.bold for line in group):
                level = len(larger) + 1
        text = "".join(texts)
        yield Paragraph(text.replace("\n", " ") if level else text, level, marks)


def _as_drawn(page: Page) -> list[Run]:
    return sorted((run for row in page.rows for run in row), key=lambda run: run.drawn)


def _lines(page: Page, hyphens: Hyphens) -> Iterator[Line]:
    for rows in (page.header, page.rows, *page.asides):
        for column in columns(rows):
            edge = max(row[-1].right for row in column)
            aside = rows is not page.rows
            for n, line in enumerate(lines(column, hyphens)):
                room = edge - line.run.right
                yield line._replace(page=page.number, opens_column=n == 0, room=room, aside=aside)


def _grouped(found: Sequence[Line]) -> list[list[Line]]:
    wrapped = [distance(a.run, b.run) for a, b in pairwise(found) if b.run.goes_on]
    spacing = median([each for each in wrapped if 1 < each < WIDEST_SPACING] or [1.25])
    groups: list[list[Line]] = []
    current: list[Line] = []
    for line in found:
        if line.opens_column:
            current = _broken_off(groups, line)
        elif not _continues(current[-1], line, spacing):
            current = []
        if not current:
            groups.append(current)
        current.append(line)
    return groups


def _broken_off(groups: Sequence[list[Line]], line: Line) -> list[Line]:
    """The paragraph that goes on with this first line of a column. Footnotes are passed over."""
    for group in reversed(groups[-NOTES_PASSED:]):
        last = group[-1]
        if last.aside or SAME_SIZE * last.run.size < line.run.size:
            continue
        is_open = _is_unfinished(last, line) or _is_cut_short(last, line)
        if not line.aside and _alike(last, line) and is_open:
            return group
        break
    return []


def _continues(last: Line, line: Line, spacing: float) -> bool:
    if not _alike(last, line):
        return False
    apart = distance(last.run, line.run)
    if apart > 1.25 * spacing:
        return apart < WIDEST_SPACING and _is_unfinished(last, line)
    indented = line.run.left - last.run.left > line.run.size * 0.8
    return not (_FINISHED.search(last.run.text) and (indented or _ends_early(last, line)))


def _alike(last: Line, line: Line) -> bool:
    small, large = sorted((last.run.size, line.run.size))
    same_font = large < SAME_SIZE * small and (last.run.bold == line.run.bold or line.run.goes_on)
    return same_font and not (last.is_row or line.is_row)


def _is_unfinished(last: Line, line: Line) -> bool:
    if _FINISHED.search(last.run.text):
        return False
    is_full = len(last.run.text) > SHORTEST_LINE and not _ends_early(last, line)
    return line.run.goes_on or last.run.text[-1] in ",-\xad" or is_full


def _is_cut_short(last: Line, line: Line) -> bool:
    """Whether a page ends in mid-sentence, and is followed by more prose, and not by a title."""
    text, following = last.run.text, line.run.text
    is_open = sum(word.islower() for word in text.split()) > 1 and ":" not in text
    is_prose = _PUNCTUATION.search(following) or len(following) > 3 * SHORTEST_LINE
    return last.page < line.page and is_open and bool(is_prose) and not _FINISHED.search(text)


def _ends_early(last: Line, line: Line) -> bool:
    """Whether the next word would have fitted with room to spare."""
    letters = len(line.run.text.partition(" ")[0]) + 6
    return last.room > letters * (line.run.right - line.run.left) / len(line.run.text)


def _ended(last: Line, line: Line, hyphens: Hyphens) -> str:
    """The lines of a list or an address stay lines."""
    text = hyphens.ended(last.run.text, line.run.text)
    is_item = MARKER.fullmatch(line.run.text.partition(" ")[0])
    is_short = _ends_early(last, line) and not (line.run.goes_on or line.opens_column)
    if text.endswith(" ") and (is_item or is_short):
        return f"{last.run.text}\n"
    return text
