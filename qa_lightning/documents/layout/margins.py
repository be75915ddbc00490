"""Page and line numbers go, and so do the repeats of a running header or footer."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from qa_lightning.documents.layout.runs import Page, Row, Run, distance, lines_up, overlaps

MARGIN = 0.2  # of a page's height, at its top and at its bottom
MOST_ROWS = 3
SET_OFF = 1.7  # font sizes from the body, at least
NEARBY = 2  # pages; left and right ones may differ, and so may chapters
FRONT_MATTER = 50  # pages; a number further from the page's own may be an invoice's
_LABEL = r"(?:Page|PAGE|Seite|P[aá]gina|^page) (\d{1,5})(?: ?(?:of|von|de|sur|di|/) ?\d+)?"
_BARE = r"^[-–—(\[ ]*(\d{1,5})(?: ?(?:of|/) ?\d+)?[-–—)\] ]*$"
_NUMBER = re.compile(rf"[-–—|·•, ]*{_LABEL}$|{_BARE}|^(\d+) [|·•] | [|·•] (\d+)$")
_ROMAN = re.compile("x{0,3}(ix|iv|v?i{0,3})")


class Margin(NamedTuple):
    """A page's header or its footer."""

    depth: int  # in rows of the page
    rows: list[Row]  # without the page's number
    is_numbered: bool

    @property
    def text(self) -> list[str]:
        return [run.text for row in self.rows for run in row]


def without_margins(pages: Sequence[Page]) -> list[Page]:
    """What is kept of a header or footer stands aside, so that a sentence can cross it."""
    pages = _without_line_numbers(pages)
    headers, footers = [], []
    for n, page in enumerate(pages):
        nearby = [*pages[max(0, n - NEARBY) : n], *pages[n + 1 : n + 1 + NEARBY]]
        headers.append(_margin(page.rows, page, nearby))
        footers.append(_margin(page.rows[headers[-1].depth :][::-1], page, nearby))
    last_lines = defaultdict(set)  # the texts at each height
    for page in pages:
        for row in page.rows[-MOST_ROWS:]:
            last_lines[round(row[0].baseline)].add(tuple(run.text for run in row))
    found = []
    for n, (page, header, footer) in enumerate(zip(pages, headers, footers, strict=True)):
        body = page.rows[header.depth : len(page.rows) - footer.depth]
        if not (body or page.has_image):  # it is all that the page says
            found.append(page)
            continue
        above = [] if _is_repeat(headers, n) else header.rows
        # Equal last lines may be facts, such as totals. A footer is at the edge, and never varies.
        edge = page.bottom - MARGIN / 2 * (page.bottom - page.top)
        is_footer = all(
            row[0].baseline > edge and len(last_lines[round(row[0].baseline)]) == 1
            for row in footer.rows
        )
        below = [] if (footer.is_numbered or is_footer) and _is_repeat(footers, n) else footer.rows
        if above and body and above[-1][0].size > body[0][0].size + 1:  # a title
            above, body = [], above + body
        found.append(page._replace(header=above, rows=body, asides=[below[::-1], *page.asides]))
    return found


def _is_repeat(margins: Sequence[Margin], n: int) -> bool:
    """Of the page before, or of the one before that where left and right pages take turns."""

    def same(a: int, b: int) -> bool:
        return a >= 0 and b < len(margins) and margins[a].text == margins[b].text

    return same(n - 1, n) or (same(n - 2, n) and (same(n - 3, n - 1) or same(n - 1, n + 1)))


def _margin(rows: Sequence[Row], page: Page, nearby: Sequence[Page]) -> Margin:
    """The `rows` go inwards from an edge."""
    found, kept, is_numbered = Margin(0, [], False), [], False
    height = MARGIN * (page.bottom - page.top)
    for n, row in enumerate(rows[:MOST_ROWS], 1):
        if page.top + height < row[0].baseline < page.bottom - height:
            break
        others = [
            (run, other.number)
            for other in nearby
            for each in other.rows[:MOST_ROWS] + other.rows[-MOST_ROWS:]
            for run in each
            if abs(run.baseline - row[0].baseline) < run.size
        ]
        rest = _without_page_number(row, page.number, others)
        shapes = {re.sub(r"\d+", "0", run.text) for run, _ in others}
        if rest == row and any(re.sub(r"\d+", "0", run.text) not in shapes for run in row):
            break
        if n < len(rows) and _are_of_a_table(row, rows[n]):
            break
        is_numbered |= rest != row and bool(rest)
        kept += [rest] if rest else []
        if n == len(rows) or abs(distance(row[0], rows[n][0])) > SET_OFF:
            found = Margin(n, kept.copy(), is_numbered)
    return found


def _without_page_number(row: Row, page: int, others: Sequence[tuple[Run, int]]) -> Row:
    """A page's number says that it is one, is the page's own, or rises from page to page."""
    if len(row) == 1 and _ROMAN.fullmatch(row[0].text):
        return []
    offsets = {int(x[x.lastindex or 0]) - n for run, n in others if (x := _NUMBER.search(run.text))}
    for n, run in reversed(list(enumerate(row))):
        if not (found := _NUMBER.search(run.text)) or (n and row[n - 1].text.endswith(":")):
            continue
        offset = int(found[found.lastindex or 0]) - page
        rises = offset in offsets and abs(offset) < FRONT_MATTER
        if found[1] or rises or (len(row) == 1 and not offset):
            rest = run.text[: found.start()] + run.text[found.end() :]
            return [
                each for each in (*row[:n], run._replace(text=rest), *row[n + 1 :]) if each.text
            ]
    return row


def _are_of_a_table(row: Row, inner: Row) -> bool:
    is_close = abs(distance(row[0], inner[0])) < 2 * SET_OFF
    stacked = min(
        sum(any(overlaps(a, b) for b in inner) for a in row),
        sum(any(overlaps(a, b) for a in row) for b in inner),
    )
    return is_close and stacked > 1


def _without_line_numbers(pages: Sequence[Page]) -> list[Page]:
    """Sentences run on across them on some page, which they do not in a list or a table."""
    numbers = [list(_counting(page.rows)) for page in pages]
    proven = [
        column[-1]
        for page, columns in zip(pages, numbers, strict=True)
        for column in columns
        if _interrupts_prose(page.rows, set(column), set(chain(*columns)))
    ]
    found = []
    for page, columns in zip(pages, numbers, strict=True):
        gone = {x for xs in columns if any(lines_up(xs[-1], y) for y in proven) for x in xs}
        rows = [[run for run in row if run not in gone] for row in page.rows] if gone else page.rows
        found.append(page._replace(rows=[row for row in rows if row]))
    return found


def _counting(rows: Sequence[Row]) -> Iterator[list[Run]]:
    """Columns of numbers that rise by ones or fives. Between columns of text, they are small."""
    columns: list[list[Run]] = []
    for row in rows:
        for run in row:
            is_apart = run in (row[0], row[-1]) or run.size < max(x.size for x in row) - 1
            if is_apart and re.fullmatch(r"\d{1,4}", run.text):
                if column := next((x for x in columns if lines_up(x[-1], run)), None):
                    column.append(run)
                else:
                    columns.append([run])
    for column in columns:
        steps = {int(b.text) - int(a.text) for a, b in pairwise(column)}
        if len(column) < 3 or steps not in ({1}, {5}):
            continue
        first, last = column[0], column[-1]
        if not any(  # a table's header stands above its numbers
            overlaps(run, last) and first.baseline - 2.5 * first.size < run.baseline < last.baseline
            for row in rows
            for run in row
            if run not in column
        ):
            yield column


def _interrupts_prose(rows: Sequence[Row], column: set[Run], numbers: set[Run]) -> bool:
    lines = [
        (text, not column.isdisjoint(row))
        for row in rows
        if (text := [run for run in row if run not in numbers])
    ]
    return any(re.search(r"[.?](\s|$)", run.text) for text, _ in lines for run in text) and any(
        is_numbered and b[0].goes_on and len(a[-1].text) > 30 and a[-1].text[-1].isalpha()
        for (a, _), (b, is_numbered) in pairwise(lines)
    )
