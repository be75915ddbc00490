"""A table for a paper. It needs no package but booktabs, and no cell is read as a command."""

import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence

from qa_lightning.reporting.tables import Best, Table

SYMBOLS = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # this and a star would be read as options of the line break before them
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
    "†": r"$^\dagger$",
}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
LETTERS = "ßæÆøØœŒłŁ"  # the others that LaTeX's default font has
MINUS = re.compile(r"(?<![^\s\[,=])-(?=\d)|(?<=\de)-(?=\d)")

# Widths in points, in \footnotesize. A plain `article` has 345, and our estimates are rough.
PAGE, GAP, LEAST_FOR_LABELS = 338, 6, 72
WIDTHS = dict.fromkeys(" .,:;[]()iljtf", 3.0) | dict.fromkeys("mwMW±−+%&@<>=", 7.5)
HEADING, UNBROKEN = 16, 8  # characters in a line of a heading, and in a part of a long name

Column = list[list[tuple[str, str]]]  # a heading and cells; a cell is lines, each with its style


def tabular(
    table: Table,
    labels: int,
    below: Mapping[str, Sequence[str]] | None = None,
    comments: Sequence[str] = (),
) -> str:
    """The first `labels` columns are flush left. `below` has small lines for some columns' cells.

    To fit the page, the labels may become one column that wraps, and the other columns may go
    on in further tables.
    """
    lines = [[*table.columns], *table.rows]
    plain = [[[(line[n], "")] for line in lines] for n in range(labels)]
    columns = list(zip(*lines, strict=True))[labels:]
    for split in (False, True):  # a small line, after its first word
        figures = [_column(x, (below or {}).get(x[0], ()), split) for x in columns]
        if fits := _width([*plain, *figures]) <= PAGE:
            break
    if fits:
        tables = [_tabular("l" * labels, [[*map(escape, x[:labels])] for x in lines], figures)]
    else:
        least = min(LEAST_FOR_LABELS, _width(plain))
        parts: list[list[Column]] = [[]]
        for column in figures:
            if parts[-1] and _width([*parts[-1], column]) > PAGE - least:
                parts.append([])
            parts[-1].append(column)
        room = min(PAGE - max(map(_width, parts)), _width(plain))
        wrapped = [[r"\raggedright " + _breakable(", ".join(line[:labels]))] for line in lines]
        tables = [_tabular(f"p{{{room:.0f}pt}}", wrapped, part) for part in parts]
    head = [r"Needs \usepackage{booktabs}.", *comments]
    text = "".join(f"% {' '.join(comment.split())}\n" for comment in head)
    text += rf"{{\footnotesize\setlength{{\tabcolsep}}{{{GAP / 2:g}pt}}%" + "\n"
    return text + "\\par\\medskip\n".join(tables) + "}\n"


def _column(cells: Sequence[str], below: Sequence[str], split: bool) -> Column:
    heading, *rows = cells
    column = [[(line, "") for line in textwrap.wrap(heading, HEADING)]]
    for n, cell in enumerate(rows):
        column.append([(cell, "bold" if isinstance(cell, Best) else "")])
        if below:
            small = below[n].split(" ", 1) if split else [below[n]]
            column[-1] += [(line, "small") for line in small if line]
    return column


def _width(columns: Sequence[Column]) -> float:
    def of(text: str, style: str) -> float:
        text = re.sub(r"[^\x20-\u017f±−–†]", "<U+0000>", MINUS.sub("−", text))
        width = sum(WIDTHS.get(char, 6.5 if char.isupper() else 4.4) for char in text)
        return width * {"bold": 1.13, "small": 0.93}.get(style, 1)

    return sum(GAP + max(of(*line) for cell in column for line in cell) for column in columns)


def _tabular(alignment: str, labels: Sequence[Sequence[str]], figures: Sequence[Column]) -> str:
    def cell(lines: list[tuple[str, str]]) -> str:
        forms = {"bold": r"\textbf{%s}", "small": r"{\scriptsize %s}", "": "%s"}
        text = r" \\ ".join(forms[style] % escape(line) for line, style in lines)
        return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}\end{{tabular}}" if lines[1:] else text

    header, *rows = (
        " & ".join([*named, *map(cell, cells)]) + r" \\"
        for named, *cells in zip(labels, *figures, strict=True)
    )
    start = rf"\noindent\begin{{tabular}}{{@{{}}{alignment}{'r' * len(figures)}@{{}}}}"
    return "\n".join(
        [start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}%", ""]
    )


def _breakable(text: str) -> str:
    """TeX breaks no long name such as `ans_ptr_sequence` by itself."""

    def pieces(word: str) -> list[str]:
        if len(word) <= HEADING:
            return [word]
        parts = re.split(r"(?<=[_/,.+])(?=\D)", word)
        return [piece for part in parts for piece in textwrap.wrap(part, UNBROKEN)]

    return " ".join(r"\penalty500{}".join(map(escape, pieces(word))) for word in text.split())


def escape(text: str) -> str:
    text = MINUS.sub("−", unicodedata.normalize("NFC", " ".join(text.split())))
    pieces = re.split(r"(?<=-)(?=-)", text)  # two hyphens would become a dash
    return "{}".join("".join(map(_character, piece)) for piece in pieces)


def _character(char: str) -> str:
    """One that the default font lacks would stop pdfLaTeX, so it is written as its code point."""
    if char in SYMBOLS:
        return SYMBOLS[char]
    if " " <= char <= "~" or char in LETTERS:
        return char
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return rf"\{ACCENTS[marks[0]]}{{{letter}}}"
    return rf"\textless{{}}U+{ord(char):04X}\textgreater{{}}"
