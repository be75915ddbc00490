"""Running headers, footers and page numbers."""

import re
from collections.abc import Sequence

from qa_lightning.documents.layout.runs import Page, Row, Run, distance

MARGIN = 0.2  # of a page's height, at its top and at its bottom
MOST_ROWS = 3
SET_OFF = 1.7  # font sizes from the body, at least
NEARBY = 2  # pages; left and right ones may differ, and so may chapters
_LABEL = re.compile(r"(page|seite|p[aá]gina) \d{1,5}( ?(of|von|de|sur|di|/) ?\d+)?", re.I)
_NUMBER = re.compile(r"[-–—(\[ ]*(\d{1,5})( ?(of|/) ?\d+)?[-–—)\] ]*")
_ROMAN = re.compile("x{0,3}(ix|iv|v?i{0,3})")
_NUMBERED_TITLE = re.compile(r"\w+ \d+")  # "Invoice 7" is followed by "Invoice 8" too


def without_margins(pages: Sequence[Page]) -> list[Page]:
    marks = [
        {(key, run.baseline) for row in _outer(page) for run in row for key in _keys(run, page)}
        for page in pages
    ]
    found = []
    for n, page in enumerate(pages):
        nearby = set().union(*marks[max(0, n - NEARBY) : n], *marks[n + 1 : n + 1 + NEARBY])
        rows = page.rows[_count(page.rows, page, nearby) :]
        rows = rows[: len(rows) - _count(rows[::-1], page, nearby)]
        if rows or page.has_image:  # otherwise it is all that the page says
            page = page._replace(rows=rows)
        found.append(page)
    return found


def _outer(page: Page) -> list[Row]:
    return page.rows[:MOST_ROWS] + page.rows[-MOST_ROWS:]


def _keys(run: Run, page: Page) -> set[str]:
    """Two runs share a key if they are the same, or differ in a number as their pages do."""
    keys, text = {run.text}, run.text
    at_the_top = run.baseline < (page.top + page.bottom) / 2
    if len(text) < 200 and not (at_the_top and _NUMBERED_TITLE.fullmatch(text)):
        for number in re.finditer(r"\d+", text):
            keys.add(
                f"{text[: number.start()]}\0{int(number[0]) - page.number}{text[number.end() :]}"
            )
    return keys


def _count(rows: Sequence[Row], page: Page, nearby: set[tuple[str, float]]) -> int:
    """How many of the `rows`, which go inwards from an edge, are not the body's."""
    count, margin = 0, MARGIN * (page.bottom - page.top)
    for n, row in enumerate(rows[:MOST_ROWS], 1):
        if page.top + margin < row[0].baseline < page.bottom - margin:
            break
        if not _is_running(row, page, nearby):
            break
        if n == len(rows) or abs(distance(row[0], rows[n][0])) > SET_OFF:
            count = n
    return count


def _is_running(row: Row, page: Page, nearby: set[tuple[str, float]]) -> bool:
    def recurs(run: Run, keys: set[str]) -> bool:
        return any(key in keys and abs(at - run.baseline) < run.size for key, at in nearby)

    for run in (row[0], row[-1]):
        if number := _NUMBER.fullmatch(run.text):
            alone = len(row) == 1 and int(number[1]) == page.number
            if alone or recurs(run, _keys(run, page) - {run.text}):
                return True
    if any(_LABEL.fullmatch(run.text) for run in row):
        return True
    return all(_ROMAN.fullmatch(run.text) or recurs(run, _keys(run, page)) for run in row)
