"""A page's columns, in reading order. The columns of a table stay together."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median

from qa_lightning.documents.layout.runs import WIDEST_SPACE, Row, Run, distance, rows_of

EDGES_TRIED = 12
SHORTEST_LINE = 16  # characters in a usual line of prose
SET_OFF = 2.2  # font sizes
_FULL_STOP = re.compile(r"[.!?](\s|$)|[。।]")
_NEVER_LAST = ("a", "and", "at", "by", "for", "from", "in", "of", "the", "to", "with")


def columns(rows: list[Row]) -> Iterator[list[Row]]:
    """The longest stretch of rows that a gutter divides is cut there, and then each part is."""
    waiting = [rows]
    while waiting:
        rows = waiting.pop()
        if cut := max(_cuts(rows), key=lambda cut: len(cut[1]), default=None):
            edge, stretch = cut
            left, right = _sides(rows[stretch.start : stretch.stop], edge)
            waiting += [rows[stretch.stop :], rows_of(right), rows_of(left), rows[: stretch.start]]
        elif rows:
            yield rows


def _cuts(rows: Sequence[Row]) -> Iterator[tuple[float, range]]:
    """A gutter ends where many runs begin."""
    starts = Counter(round(run.left) for row in rows for run in row)
    for edge in sorted(start - 2 for start, _ in starts.most_common(EDGES_TRIED)):
        free = [not any(_crosses(run, edge) for run in row) for row in rows]
        for is_free, group in groupby(range(len(rows)), free.__getitem__):
            numbers = list(group)
            if is_free and len(numbers) > 1:
                stretch = _trimmed(rows, range(numbers[0], numbers[-1] + 1), edge)
                if _are_columns(rows[stretch.start : stretch.stop], edge):
                    yield edge, stretch


def _crosses(run: Run, edge: float) -> bool:
    return run.left < edge < run.right + WIDEST_SPACE * run.size / 2


def _trimmed(rows: Sequence[Row], stretch: range, edge: float) -> range:
    """Without a line that stands apart above or below the columns, such as a title or a date."""

    def stands_apart(n: int, inner: int) -> bool:
        one_sided = not all(_sides([rows[n]], edge))
        return one_sided and abs(distance(rows[n][0], rows[inner][0])) > SET_OFF

    if len(stretch) > 2 and stands_apart(stretch[0], stretch[1]):
        stretch = stretch[1:]
    if len(stretch) > 2 and stands_apart(stretch[-1], stretch[-2]):
        stretch = stretch[:-1]
    return stretch


def _sides(rows: Sequence[Row], edge: float) -> tuple[list[Run], list[Run]]:
    runs = [run for row in rows for run in row]
    return [run for run in runs if run.left < edge], [run for run in runs if run.left >= edge]


def _are_columns(rows: Sequence[Row], edge: float) -> bool:
    """Columns are drawn one after the other, or line by line. A table is drawn cell by cell."""
    left, right = _sides(rows, edge)
    if not left or not right or not any(_FULL_STOP.search(run.text) for run in left + right):
        return False
    if right[0].baseline > left[-1].baseline or left[0].baseline > right[-1].baseline:
        return False
    prose = (
        _is_prose([row[-1] for row in rows_of(left)]),
        _is_prose([row[0] for row in rows_of(right)]),
    )
    drawn = sorted(left + right, key=lambda run: run.drawn)
    turns = sum((a.left < edge) != (b.left < edge) for a, b in pairwise(drawn))
    if turns == 1:
        return prose[0] or (prose[1] and not _are_labels(left, right))
    by_line = turns >= 2 * min(len(rows_of(left)), len(rows_of(right))) - 2
    return all(prose) and (by_line or 8 * turns < len(drawn) or turns == 2)


def _is_prose(lines: Sequence[Run]) -> bool:
    """Its sentences run on from line to line."""
    if len(lines) < 2 or median(len(line.text) for line in lines) < SHORTEST_LINE:
        return False
    close = [(a, b) for a, b in pairwise(lines) if distance(a, b) < SET_OFF]
    running_on = sum(len(a.text) >= SHORTEST_LINE and _runs_on(a, b) for a, b in close)
    return 4 * running_on >= len(lines)


def _runs_on(line: Run, following: Run) -> bool:
    return following.goes_on or line.text.rpartition(" ")[2] in _NEVER_LAST


def _are_labels(left: Sequence[Run], right: Sequence[Run]) -> bool:
    """A few short ones, each on a line of the text to its right."""
    lines = {round(run.baseline) for run in right}
    return all(len(run.text) < 2 * SHORTEST_LINE and round(run.baseline) in lines for run in left)
