"""A table of text, written so that no format reads a cell as anything but text."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from qa_lightning.data.files.sheets import LIKE_A_FORMULA


class Best(str):
    """A cell that is set in bold."""


def in_markdown(text: str) -> str:
    return re.sub(r"[\\`*<>|&$~]|\](?=[(\[])|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def plain(self) -> str:
        lines = [self.columns, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def markdown(self) -> str:
        def cell(text: str) -> str:
            return f"**{in_markdown(text)}**" if isinstance(text, Best) else in_markdown(text)

        lines = [map(cell, self.columns), ["---"] * len(self.columns)]
        lines += [map(cell, row) for row in self.rows]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def csv(self, delimiter: str = ",", numbers: bool = False) -> str:
        """With a byte-order mark for Excel, and an apostrophe before what could be a formula.

        With `numbers`, a plain negative number stays one.
        """

        def cell(text: str) -> str:
            plain = numbers and re.fullmatch(r"-\d+([.,]\d+)?(e-?\d+)?", text)
            return "'" + text if LIKE_A_FORMULA.match(text) and not plain else text

        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter)
        writer.writerows(map(cell, line) for line in (self.columns, *self.rows))
        return "\ufeff" + text.getvalue()
