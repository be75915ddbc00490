"""A table of text, written so that no format reads a cell as anything but text."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
    "−": "$-$",
}


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def plain(self) -> str:
        lines = [self.columns, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def markdown(self) -> str:
        def cell(text: str) -> str:
            return re.sub(r"[\\`*<>|&$~]|\](?=[(\[])|\b_|_\b", r"\\\g<0>", " ".join(text.split()))

        lines = [map(cell, self.columns), ["---"] * len(self.columns)]
        lines += [map(cell, row) for row in self.rows]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def latex(self) -> str:
        head, *body = (
            " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in line) + r" \\"
            for line in (self.columns, *self.rows)
        )
        begin = rf"\begin{{tabular}}{{{'l' * len(self.columns)}}}"
        return "\n".join([begin, r"\hline", head, r"\hline", *body, r"\hline", "\\end{tabular}\n"])

    def csv(self, delimiter: str = ",", numbers: bool = False) -> str:
        """With a byte-order mark for Excel, and an apostrophe before what could be a formula.

        With `numbers`, a plain negative number stays one.
        """

        def cell(text: str) -> str:
            plain = numbers and re.fullmatch(r"-\d+([.,]\d+)?(e-?\d+)?", text)
            return "'" + text if re.match(r"\s*[=+\-@]|[\t\r]", text) and not plain else text

        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter)
        writer.writerows(map(cell, line) for line in (self.columns, *self.rows))
        return "\ufeff" + text.getvalue()
