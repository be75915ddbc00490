"""Words that stand together, and the rows that they form. Distances are in font sizes."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, combinations, islice, pairwise
from typing import NamedTuple

WIDEST_SPACE = 0.8  # a wider gap may be one between columns or cells
NARROWEST_GUTTER = 0.45  # a wider gap is one between cells if the rows around it have it too
WIDEST_STRETCH = 2  # a wider gap is one, unless all of the line's spaces are as wide
WRAPPED = 1.6  # between the lines of a cell or of single-spaced text, at most
SAME_ROW = 0.45  # which takes in a superscript


class Box(NamedTuple):
    """The nearest ruled lines, or edges of shading, on the four sides of a word."""

    left: float = -math.inf
    right: float = math.inf
    top: float = -math.inf
    bottom: float = math.inf


class Run(NamedTuple):
    """One or more words on a line, with no wide gap among them."""

    text: str
    left: float
    right: float
    baseline: float  # it grows down the page
    size: float
    bold: bool = False
    drawn: int = -1  # its place in the order of drawing
    last_drawn: int = -1  # that of its last part, if it was joined from several
    box: Box = Box()

    @property
    def goes_on(self) -> bool:
        """Whether it seems to begin inside a sentence."""
        return self.text[0].isalpha() and not self.text[0].isupper()


Row = list[Run]  # from left to right


class Page(NamedTuple):
    number: int
    top: float
    bottom: float
    header: list[Row]
    rows: list[Row]
    asides: list[list[Row]]  # its footer, and text in other directions, such as a watermark
    has_image: bool


def runs_of(words: Sequence[Run]) -> list[Run]:
    """The order of drawing is kept inside a run, so that text may go from right to left."""
    groups: list[list[Run]] = []
    left = right = 0.0
    openers = after_gutters(rows_of(words))
    for word in words:
        gap = max(word.left - right, left - word.right)
        last = groups[-1][-1] if groups else None
        is_close = gap < WIDEST_SPACE * word.size and word.drawn not in openers
        if last and is_close and level(last, word) and not walled(last, word):
            groups[-1].append(word)
            left, right = min(left, word.left), max(right, word.right)
        else:
            groups.append([word])
            left, right = word.left, word.right
    runs = _unstretched([run for group in groups if (run := joined(group)).text])
    return [run._replace(drawn=n, last_drawn=n) for n, run in enumerate(runs)]


def after_gutters(rows: Sequence[Row]) -> set[int]:
    """The `drawn` of the runs that open cells in a table of three columns or more.

    However narrow a gap between two cells is, it goes on through two other rows that line up.
    """
    gaps = [list(_gaps(row)) for row in rows]

    def gaps_at(x: float, others: range) -> Iterator[tuple[Run, Run]]:
        for n in others:
            if gap := next(((a, b) for a, b in gaps[n] if a.right < x < b.left), None):
                yield gap
            elif rows[n][0].left < x < rows[n][-1].right:
                return

    def is_gutter(n: int, a: Run, b: Run) -> bool:
        x = max((a.right + b.left) / 2, b.left - WIDEST_SPACE * b.size / 2)
        others = chain(gaps_at(x, range(n + 1, len(rows))), gaps_at(x, range(n - 1, -1, -1)))
        return any(any(map(lines_up, *two)) for two in combinations(islice(others, 4), 2))

    found: set[int] = set()
    for n, row in enumerate(gaps):
        widths = [b.left - a.right for a, b in row if is_gutter(n, a, b)]
        if len(widths) > 1:  # then any gap as wide is one too, as before a column with few cells
            found.update(b.drawn for a, b in row if b.left - a.right > min(widths) - 1)
    return found


def _gaps(row: Row) -> Iterator[tuple[Run, Run]]:
    """Without spaces, which may be stretched alike or, in typewriter type, a letter wide."""
    for a, b in pairwise(row):
        gap = b.left - a.right
        if gap > WIDEST_SPACE * b.size:
            yield a, b
        elif gap > NARROWEST_GUTTER * b.size and a.text[-1:].isalnum():
            spaces = [y.left - x.right for x, y in pairwise(row) if y.text[:1].islower()]
            spaces += [(x.right - x.left) / len(x.text) for x in (a, b) if x.text]
            if all(abs(gap - space) > b.size / 50 for space in spaces):
                yield a, b


def walled(a: Run, b: Run) -> bool:
    """Whether they stand in two cells of a ruled table. A highlighted word has a box to itself."""
    return a.box.right < b.left + 1 and abs(a.box.top - b.box.top) < 1


def _unstretched(runs: Sequence[Run]) -> list[Run]:
    """A justified line is one run, however wide its spaces. Its neighbours show its width."""
    lines = chains(runs, lambda line, run: level(line[-1], run))
    for order in (range(len(lines)), reversed(range(len(lines)))):
        for whole, n in pairwise(order):
            if len(lines[whole]) == 1 < len(lines[n]) and _fills(lines[n], lines[whole][0]):
                lines[n] = [joined(lines[n])]
    return [run for line in lines for run in line]


def _fills(line: Sequence[Run], other: Run) -> bool:
    """Whether it is as wide as the `other` line, with spaces that are all stretched."""
    size, widest = other.size, max(b.left - a.right for a, b in pairwise(line))
    flush = (
        abs(line[-1].right - other.right) < size / 4 and abs(line[0].left - other.left) < 3 * size
    )
    stretched = widest < WIDEST_STRETCH * size or not any(" " in run.text for run in line)
    if any(walled(a, b) for a, b in pairwise(line)):
        return False
    return flush and stretched and " " in other.text and abs(distance(other, line[0])) < WRAPPED


def joined(runs: Sequence[Run]) -> Run:
    if len(runs) == 1:
        return runs[0]
    longest = max(runs, key=lambda run: len(run.text))
    return longest._replace(
        text=" ".join(run.text for run in runs if run.text),
        left=min(run.left for run in runs),
        right=max(run.right for run in runs),
        bold=all(run.bold for run in runs),
        drawn=runs[0].drawn,
        last_drawn=runs[-1].last_drawn,
    )


def chains(runs: Iterable[Run], goes_on: Callable[[Row, Run], bool]) -> list[Row]:
    """Each run is added to the last chain if it `goes_on` from that, or else begins a new one."""
    found: list[Row] = []
    for run in runs:
        if not found or not goes_on(found[-1], run):
            found.append([])
        found[-1].append(run)
    return found


def rows_of(runs: Iterable[Run]) -> list[Row]:
    rows = chains(sorted(runs, key=lambda run: run.baseline), lambda row, run: level(row[0], run))
    return [sorted(row, key=lambda run: run.left) for row in rows]


def overlaps(a: Run, b: Run) -> bool:
    return a.left < b.right and b.left < a.right


def distance(above: Run, below: Run) -> float:
    return (below.baseline - above.baseline) / min(above.size, below.size)


def lines_up(a: Run, b: Run) -> bool:
    """At the left, at the right or in the centre."""
    lefts, rights = a.left - b.left, a.right - b.right
    return min(abs(lefts), abs(rights), abs(lefts + rights) / 2) < a.size / 10


def level(a: Run, b: Run) -> bool:
    return abs(a.baseline - b.baseline) < SAME_ROW * max(a.size, b.size)
