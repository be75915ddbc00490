"""The lines of one column. Cells that stand side by side become one line, a table's row."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from qa_lightning.documents.layout.hyphens import Hyphens
from qa_lightning.documents.layout.runs import (
    WIDEST_STRETCH,
    WRAPPED,
    Row,
    Run,
    after_gutters,
    chains,
    distance,
    joined,
    lines_up,
    walled,
)

MARKER = re.compile(r"[•◦▪●■‣·*–\ue000-\uf8ff-]|\[[x ]\]|\(?(\d{1,2}(\.\d+)*|[a-z])[.)]|\[\^?\d+\]")
_SECTION = re.compile(r"\d{1,2}(\.\d+)*")
_SENTENCE = re.compile(r" \S+ \S+[.?!]$")
NEIGHBOURS = 3  # rows above and below
TALLEST = 8  # font sizes, of a cell that only its ruled lines hold together


class Line(NamedTuple):
    run: Run
    cells: Row  # of a table's row, which may be several lines high
    top: float  # its first baseline
    bottom: float  # and its last
    page: int = 0
    opens_column: bool = False
    room: float = 0  # between its end and its column's
    aside: bool = False

    @property
    def is_row(self) -> bool:
        return bool(self.cells)


def lines(rows: Sequence[Row], hyphens: Hyphens) -> Iterator[Line]:
    openers = after_gutters(rows)
    rows = [
        _cells(row, [*rows[max(0, n - NEIGHBOURS) : n], *rows[n + 1 : n + 1 + NEIGHBOURS]], openers)
        for n, row in enumerate(rows)
    ]
    for stacks in _side_by_side(_stacks(rows)):
        if len(stacks) == 1:
            yield from (Line(run, [], run.baseline, run.baseline) for run in stacks[0])
        else:
            cells = [
                joined(stack)._replace(text=hyphens.unwrapped([run.text for run in stack]))
                for stack in sorted(stacks, key=lambda stack: stack[0].left)
            ]
            bottom = max(stack[-1].baseline for stack in stacks)
            yield Line(joined(cells), cells, stacks[0][0].baseline, bottom)


def _cells(row: Row, neighbours: Sequence[Row], openers: set[int]) -> Row:
    """A gap parts two cells if it is wide, or if what follows lines up with a cell nearby."""
    nearby = [run for other in neighbours for run in other[1:]]
    starts = [other[0].left for other in neighbours]
    groups = [[row[0]]]
    for a, b in pairwise(row):
        widest, aligned = WIDEST_STRETCH * b.size, any(lines_up(b, other) for other in nearby)
        if _SENTENCE.search(a.text) and re.search(r"[^\W\d]{2}", b.text):
            # Justified prose has its widest spaces here, and its lines' ends all line up.
            widest, aligned = 2 * widest, any(abs(b.left - x.left) < 0.2 for x in nearby)
        wide = b.left - a.right > widest or walled(a, b) or b.drawn in openers
        aligned |= len(groups) > 1 and any(abs(b.left - start) < 1 for start in starts)
        if not _leads_in(a, row) and (wide or aligned):
            groups.append([b])
        else:
            groups[-1].append(b)
    return [joined(group) for group in groups]


def _leads_in(run: Run, row: Row) -> bool:
    """As a bullet, a check box or a heading's number does."""
    if run is row[0] and len(row) == 2:
        return bool(MARKER.fullmatch(run.text) or (run.bold and _SECTION.fullmatch(run.text)))
    return run.text in ("[x]", "[ ]")


def _stacks(rows: Sequence[Row]) -> list[list[Run]]:
    """The lines of a cell are drawn one after the other, each under the last."""
    stacks: list[list[Run]] = []
    open_ends: dict[int, tuple[list[Run], int]] = {}  # by their last run, with its row's length
    centred = _centred([run for row in rows for run in row])
    for row in rows:
        for run in row:
            stack, beside = open_ends.get(run.drawn - 1, ([], 0))
            is_alone = sum(other.box == run.box for other in row) == 1
            wraps = run.goes_on or len(row) < beside or (is_alone and _is_boxed([*stack, run]))
            if stack and _is_under(stack[-1], run) and (wraps or run.drawn in centred):
                stack.append(run)
            else:
                stacks.append(stack := [run])
            open_ends[run.last_drawn] = stack, max(len(row), beside if len(stack) > 1 else 0)
    return stacks


def _centred(runs: Sequence[Run]) -> set[int]:
    """The `drawn` of the later lines of cells that have their middle where a shorter one has."""
    piles = chains(sorted(runs, key=lambda x: x.drawn), lambda pile, run: _is_under(pile[-1], run))
    middles = [(pile[0].baseline + pile[-1].baseline) / 2 for pile in piles]
    return {
        run.drawn
        for n, pile in enumerate(piles)
        for m in range(max(0, n - NEIGHBOURS), min(n + NEIGHBOURS + 1, len(piles)))
        if len(piles[m]) < len(pile) and abs(middles[m] - middles[n]) < pile[0].size / 8
        for run in pile[1:]
    }


def _is_boxed(stack: Sequence[Run]) -> bool:
    """Whether it has a ruled cell to itself, and not the frame of a whole page."""
    box = stack[0].box
    is_cell = box.right - box.left < math.inf and box.bottom - box.top < TALLEST * stack[0].size
    return is_cell and box == stack[-1].box


def _is_under(above: Run, below: Run) -> bool:
    lefts, centres = above.left - below.left, above.left + above.right - below.left - below.right
    is_close = 0 < distance(above, below) < WRAPPED and not _is_ruled_off(above, below)
    return is_close and min(abs(lefts), abs(centres)) < below.size / 2


def _is_ruled_off(above: Run, below: Run) -> bool:
    return above.baseline < below.box.top and above.box.bottom < below.baseline


def _side_by_side(stacks: Sequence[list[Run]]) -> Iterator[list[list[Run]]]:
    group: list[list[Run]] = []
    bottom = 0.0
    for stack in stacks:
        is_lower = stack[0].baseline > bottom + 0.7 * stack[0].size
        if group and (is_lower or any(_is_ruled_off(other[-1], stack[0]) for other in group)):
            yield group
            group = []
        bottom = max(bottom, stack[-1].baseline) if group else stack[-1].baseline
        group.append(stack)
    if group:
        yield group
