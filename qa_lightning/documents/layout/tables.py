"""The lines of one column. Cells that stand side by side become one line, a table's row."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from qa_lightning.documents.document import table_row
from qa_lightning.documents.layout.hyphens import Hyphens
from qa_lightning.documents.layout.runs import WIDEST_STRETCH, WRAPPED, Row, Run, distance, joined

MARKER = re.compile(r"[•◦▪●■‣·*–\ue000-\uf8ff-]|\[[x ]\]|\(?(\d{1,2}(\.\d+)*|[a-z])[.)]|\[\d+\]")
_SECTION = re.compile(r"\d{1,2}(\.\d+)*")
NEIGHBOURS = 3  # rows above and below


class Line(NamedTuple):
    run: Run
    is_row: bool


def lines(rows: Sequence[Row], hyphens: Hyphens) -> Iterator[Line]:
    rows = [
        _cells(row, [*rows[max(0, n - NEIGHBOURS) : n], *rows[n + 1 : n + 1 + NEIGHBOURS]])
        for n, row in enumerate(rows)
    ]
    for cells in _side_by_side(_stacks(rows)):
        if len(cells) == 1:
            yield from (Line(run, False) for run in cells[0])
        else:
            cells.sort(key=lambda cell: cell[0].left)
            text = table_row(hyphens.unwrapped([run.text for run in cell]) for cell in cells)
            yield Line(joined([run for cell in cells for run in cell])._replace(text=text), True)


def _cells(row: Row, neighbours: Sequence[Row]) -> Row:
    """A gap parts two cells if it is wide, or if what follows lines up with a cell nearby."""
    nearby = [run for other in neighbours for run in other[1:]]
    groups = [[row[0]]]
    for a, b in pairwise(row):
        wide = b.left - a.right > WIDEST_STRETCH * b.size
        if not _leads_in(a, row) and (wide or any(_lines_up(b, other) for other in nearby)):
            groups.append([b])
        else:
            groups[-1].append(b)
    return [joined(group) for group in groups]


def _leads_in(run: Run, row: Row) -> bool:
    """As a bullet, a check box or a heading's number does."""
    if run is row[0] and len(row) == 2:
        return bool(MARKER.fullmatch(run.text) or (run.bold and _SECTION.fullmatch(run.text)))
    return run.text in ("[x]", "[ ]")


def _lines_up(a: Run, b: Run) -> bool:
    lefts, rights = a.left - b.left, a.right - b.right
    return min(abs(lefts), abs(rights), abs(lefts + rights) / 2) < a.size / 10


def _stacks(rows: Sequence[Row]) -> list[list[Run]]:
    """The lines of a cell are drawn one after the other, each under the last."""
    stacks: list[list[Run]] = []
    open_ends: dict[int, tuple[list[Run], int]] = {}  # by their last run, with its row's length
    for row in rows:
        for run in row:
            stack, beside = open_ends.get(run.drawn - 1, ([], 0))
            if stack and _is_under(stack[-1], run) and (run.goes_on or len(row) < beside):
                stack.append(run)
            else:
                stacks.append(stack := [run])
            open_ends[run.last_drawn] = stack, max(len(row), beside if len(stack) > 1 else 0)
    return stacks


def _is_under(above: Run, below: Run) -> bool:
    lefts, centres = above.left - below.left, above.left + above.right - below.left - below.right
    return min(abs(lefts), abs(centres)) < below.size / 2 and 0 < distance(above, below) < WRAPPED


def _side_by_side(stacks: Sequence[list[Run]]) -> Iterator[list[list[Run]]]:
    group: list[list[Run]] = []
    bottom = 0.0
    for stack in stacks:
        if group and stack[0].baseline > bottom + 0.7 * stack[0].size:
            yield group
            group = []
        bottom = max(bottom, stack[-1].baseline) if group else stack[-1].baseline
        group.append(stack)
    if group:
        yield group
