"""A table for a paper. It needs no package but booktabs, and no cell is read as a command."""

import re
import unicodedata
from collections.abc import Sequence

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


def tabular(
    table: Table, labels: int, below: Sequence[Sequence[str]] = (), comments: Sequence[str] = ()
) -> str:
    """The first `labels` columns are flush left. `below` has a line in small type for each row."""
    alignment = "l" * labels + "r" * (len(table.columns) - labels)
    lines = [f"% {comment}" for comment in (r"Needs \usepackage{booktabs}.", *comments)]
    lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
    lines += [_line([escape(heading) for heading in table.columns]), r"\midrule"]
    for n, row in enumerate(table.rows):
        lines.append(_line([_bold(x) if isinstance(x, Best) else escape(x) for x in row]))
        if below and any(below[n]):
            lines.append(_line([x and rf"{{\scriptsize {escape(x)}}}" for x in below[n]]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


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


def _bold(cell: str) -> str:
    return rf"\textbf{{{escape(cell)}}}"


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
