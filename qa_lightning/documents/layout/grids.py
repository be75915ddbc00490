"""A table's rows, also those on later pages, put into columns and read with the columns' names."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from qa_lightning.documents.layout.runs import Row, Run, lines_up
from qa_lightning.documents.layout.tables import Line
from qa_lightning.documents.notation import looks_like_a_header, table_rows

WIDEST_GAP = 3  # font sizes between two rows; after a wider one, the columns must line up
MOST_BETWEEN = 3  # lines of one cell, such as the title of a group of rows
DEEPEST_HEADER = 3  # rows
Span = tuple[float, float]
Slots = list[Run | None]  # a row by columns; a merged cell stands in each of its columns
_NUMBER = re.compile(r"(?!(19|20)\d\d$)\W*\d[\d\W]*\w{0,2}")  # but no year


def with_column_names(lines: Sequence[Line]) -> list[Line]:
    found = list(lines)
    for table in _tables(lines):
        grid = _grid(list(table.values()))
        kept = _merge_downwards(grid, [lines[n] for n in table])
        grid = [row for row, is_kept in zip(grid, kept, strict=True) if is_kept]
        texts = iter(table_rows([_texts(row) for row in grid], _header_rows(grid)))
        for (n, row), is_kept in zip(table.items(), kept, strict=True):
            run = lines[n].run._replace(text=next(texts) if is_kept else "")
            found[n] = lines[n]._replace(run=run, cells=row)
    return [line for line in found if line.run.text]


def _tables(lines: Sequence[Line]) -> Iterator[dict[int, Row]]:
    """The cells of each table by their lines, moved to where its first page has their columns."""
    table: dict[int, Row] = {}
    last, shift = 0, 0.0
    for n, line in enumerate(lines):
        if not line.is_row:
            continue
        if line.aside:
            yield {n: line.cells}
            continue
        above = lines[last]
        between = [m for m in range(last + 1, n) if not _is_passed(lines[m], above, line)]
        is_next = _is_close(above, line) and not (between or line.opens_column)
        if table and not is_next:
            body = list(table.values())[-20:]
            shifts = (shift, body[-1][0].left - line.cells[0].left)[: 1 + line.opens_column]
            fitting = [each for each in shifts if _goes_on(body, _moved(line.cells, each))]
            is_boxed = above.page == line.page and abs(above.run.box.bottom - line.run.box.top) < 3
            is_next = bool(fitting or (is_boxed and between)) and len(between) <= MOST_BETWEEN
            is_next &= all(_is_cell(lines[m].run, above.run) for m in between)
            shift = fitting[0] if fitting else shift
        if not table or not is_next or _is_new_header(line.cells, above.cells):
            if table:
                yield table
            table, shift = {}, 0
            between = [n - 1] if n and _is_over_columns(lines[n - 1], line) else []
        for m in (*between, n):
            table[m] = _moved(lines[m].cells or [lines[m].run], shift)
        last = n
    if table:
        yield table


def _is_passed(line: Line, above: Line, below: Line) -> bool:
    """As a footnote is by a table that goes on on the next page."""
    is_note = line.run.size < below.run.size - 0.5 and above.page < below.page
    return line.aside or is_note


def _is_close(above: Line, line: Line) -> bool:
    return above.page == line.page and line.top - above.bottom < WIDEST_GAP * line.run.size


def _is_cell(run: Run, row: Run) -> bool:
    """Rather than a heading, a caption or a sentence between two tables."""
    is_short = run.right - run.left < (row.right - row.left) * 0.7
    return is_short and run.size < row.size + 1 and not re.search(r"[.:](\s|$)", run.text)


def _is_over_columns(line: Line, row: Line) -> bool:
    """As the first row of a header is, if it has one merged cell under the table's top rule."""
    if line.is_row or line.aside or _has_numbers(row.cells):
        return False
    is_ruled = line.top - line.run.box.top < 2 * line.run.size and _is_close(line, row)
    return is_ruled and line.run.left > row.cells[0].right


def _goes_on(body: Sequence[Row], row: Row) -> bool:
    """Whether it has the table's columns, and not only names where those have numbers."""
    if all(map(_has_numbers, body[-2:])) and not _has_numbers(row):
        return False
    if len(body) == 1 and row[0].right < body[0][0].left:  # the first column has no name
        row = row[1:]
    return all(any(lines_up(a, b) for each in body for b in each) for a in row)


def _is_new_header(row: Row, above: Row) -> bool:
    return _is_bold(row) and not _is_bold(above) and not _has_numbers(row)


def _is_bold(row: Sequence[Run | None]) -> bool:
    return all(cell.bold for cell in row if cell)


def _has_numbers(row: Sequence[Run | None]) -> bool:
    return any(_NUMBER.fullmatch(cell.text) for cell in row if cell)


def _moved(row: Row, shift: float) -> Row:
    return [
        cell._replace(
            left=cell.left + shift,
            right=cell.right + shift,
            box=cell.box._replace(left=cell.box.left + shift, right=cell.box.right + shift),
        )
        for cell in row
    ]


def _grid(rows: Sequence[Row]) -> list[Slots]:
    """The fullest rows give the columns. The header comes last, as it may be aligned otherwise."""
    columns: list[Span] = []
    for row in [*sorted(rows[1:], key=len, reverse=True), rows[0]]:
        for left, right in _spans(row) if row is not rows[0] or len(row) > len(columns) else ():
            under = [(a, b) for a, b in columns if a < right and left < b]
            if len(under) == 1:
                columns.remove(under[0])
                left, right = min(left, under[0][0]), max(right, under[0][1])
            if len(under) < 2:
                columns.append((left, right))
    columns.sort()
    return [_slots(row, columns, row is rows[0]) for row in rows]


def _spans(row: Row) -> Iterator[Span]:
    """A cell is as wide as its box, if it has one to itself."""
    for cell in row:
        left, right, _, _ = cell.box
        is_alone = sum(left < other.left + 1 < right for other in row) == 1
        yield (left + 2, right - 2) if is_alone and right - left < math.inf else cell[1:3]


def _slots(row: Row, columns: Sequence[Span], is_first: bool) -> Slots:
    covered = (sum(cell.left < (a + b) / 2 < cell.right for a, b in columns) for cell in row)
    if len(row) == len(columns) and max(covered) < 2:
        return list(row)
    places = []
    for left, right in _spans(row):
        gaps = [max(a - right, left - b) for a, b in columns]
        places.append([n for n, gap in enumerate(gaps) if gap < 0] or [gaps.index(min(gaps))])
    slots: Slots = []
    for n, (cell, place) in enumerate(zip(row, places, strict=True)):
        if is_first and cell.box.right - cell.box.left == math.inf:
            free = range(places[n - 1][-1] + 1 if n else 0, [*places, [len(columns)]][n + 1][0])
            place[:] = _centred_over(cell, columns, free) or place
        if slots and place[-1] < len(slots) and (other := slots[-1]):  # its column is taken
            both = other._replace(text=f"{other.text} | {cell.text}")
            slots = [both if each is other else each for each in slots]
        slots += [cell if column in place else None for column in range(len(slots), place[-1] + 1)]
    return slots + [None] * (len(columns) - len(slots))


def _centred_over(cell: Run, columns: Sequence[Span], free: range) -> range | None:
    centred = (
        range(a, b + 1)
        for a in free
        for b in range(a, free.stop)
        if abs(columns[a][0] + columns[b][1] - cell.left - cell.right) < cell.size
    )
    return min(centred, key=len, default=None)


def _merge_downwards(grid: list[Slots], lines: Sequence[Line]) -> list[bool]:
    """A cell fills the rows that its box holds, where these are ruled off in other columns.

    It gives whether each row is one. Merged cells that are centred between two rows make none.
    """
    kept, drawn = [True] * len(grid), [row.copy() for row in grid]
    for n, row in enumerate(drawn):
        copied = []
        for column, cell in enumerate(row):
            if not cell or cell.box.bottom - cell.box.top == math.inf:
                continue
            _, _, top, bottom = cell.box
            held = [
                m
                for m in range(max(0, n - 30), min(n + 30, len(grid)))
                if m != n and lines[m].page == lines[n].page and top < lines[m].top < bottom
            ]
            if not any(drawn[m][column] for m in held):
                for m in held:
                    if any(x and x.box.bottom - x.box.top < bottom - top - 2 for x in drawn[m]):
                        grid[m][column] = cell
                        copied.append(cell)
        kept[n] = any(cell and cell not in copied for cell in row)
    return kept


def _texts(row: Slots) -> list[str | None]:
    return [
        "" if not cell else None if n and cell is row[n - 1] else cell.text
        for n, cell in enumerate(row)
    ]


def _header_goes_on(above: Slots, row: Slots, below: Slots) -> bool:
    """It does under a cell that spans several of this row's, or where names take two lines."""
    spans = any(
        a and a is b and c and d and c is not d
        for (a, b), (c, d) in zip(pairwise(above), pairwise(row), strict=True)
    )
    wraps = (_is_bold(above) and _is_bold(row)) or (not above[0] and _has_numbers(below))
    return (spans or wraps) and any(row[1:]) and not _has_numbers(row)


def _header_rows(grid: Sequence[Slots]) -> int:
    """A header is bold, or ruled off, or has names that are capitalised or stand over numbers."""
    depth = 1
    while depth < min(DEEPEST_HEADER, len(grid) - 1) and _header_goes_on(
        *grid[depth - 1 : depth + 2]
    ):
        depth += 1
    if depth >= len(grid) or len({x.text for row in grid[:depth] for x in row if x}) < 2:
        return 0
    tops = [max(cell.box.top for cell in row if cell) for row in grid[depth - 1 : depth + 2]]
    is_ruled_off = tops[1] > tops[0] + 2
    below = next((row for row in grid[depth:] if any(row[1:])), grid[depth])  # no group's title
    is_bold = _is_bold(grid[0]) and not _is_bold(below)
    if is_bold and (is_ruled_off or not _has_numbers(grid[0])):
        return depth
    if is_ruled_off and len(tops) > 2 and abs(tops[2] - tops[1]) < 2:  # and no other row is
        return depth
    names = [
        " ".join(cell.text for cell in column if cell) for column in zip(*grid[:depth], strict=True)
    ]
    are_titles = all(name[0].isupper() and name.count(" ") < 4 for name in names if name)
    is_likely = is_ruled_off or are_titles or _has_numbers(below)
    return depth if is_likely and looks_like_a_header(names) else 0
