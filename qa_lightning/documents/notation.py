"""How tables, superscripts, marks and numbers of items are written in a text, whatever its format.

Name | Bonus | Salary;
Name: Anna | Salary: 3000;
It has 10^6 people, and the fee is $450[^2].
"""

import re
from collections.abc import Sequence

Grid = Sequence[Sequence[str | None]]  # None continues the merged cell on its left
LONGEST_NAME = 100  # characters, of a column
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_EXPONENT = re.compile(r"[-+−–]?\d+(?:[.,/]\d+)?|[a-z]")
_MARK = re.compile(r"\[?(\d{1,3}(?: ?[,–-] ?\d{1,3})*|[a-z]|[*†‡§¶]{1,3})[\])]?")
_PRICE = re.compile(r"[$€£¥₹] ?[\d.,]*\d$")
_BASE = re.compile(r"(?:\d|(?<![^\W\d])[^\W\d]{1,2})$")  # a number, or a unit such as "km"
_BOXES = str.maketrans({"☐": "[ ]", "☑": "[x]", "☒": "[x]"})
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_SYMBOL_FONTS = {  # what they show in place of which characters
    "symbol": str.maketrans(
        "abcdefghiklmnopqrstuwxyzDFGLPQSW£³´¸¹»®·¥Ö", "αβχδεφγηικλμνοπθρστυωξψζΔΦΓΛΠΘΣΩ≤≥×÷≠≈→•∞√"
    ),
    "wingdings": str.maketrans("¨opqrxýþüû", "☐☐☐☐☐☒☒☑✓✗"),
}


def table_rows(grid: Grid, header_rows: int | None = None) -> list[str]:
    """A line for each row, in which each cell follows the name of its column.

    A cell that is merged downwards stands in each of its rows. Without `header_rows`, the first
    row is the header if it looks like one. A header that recurs, as on a new page, stays one.
    """
    rows = [[cell and " ".join(cell.split()) for cell in row] for row in grid]
    if header_rows is None:
        header_rows = int(len(rows) > 1 and looks_like_a_header(rows[0]))
    header = rows[:header_rows]
    names = _column_names(header)
    return [table_row(row, () if row in header else names) for row in rows]


def table_row(cells: Sequence[str | None], names: Sequence[str] = ()) -> str:
    """Empty cells are left out. A cell such as "Total:" is the name of the next one."""
    parts: list[str] = []
    is_named = False
    for column, cell in enumerate(cells):
        if not (text := " ".join((cell or "").split())):
            continue
        if name := _name_of_cell(cells, column, names):
            parts.append(f"{name}: {text}")
            is_named = True
        elif parts and parts[-1].endswith(":"):
            parts[-1] += f" {text}"
            is_named = True
        else:
            parts.append(text)
    return " | ".join(parts) + (";" if len(parts) > 1 or is_named else "")


def superscript(before: str, raised: str) -> str:
    """How `raised` is written after `before`: as an exponent, a footnote's mark, or as it is.

    A format that knows a footnote's mark for one calls `footnote_mark` instead.
    """
    text, before = raised.strip(), before[-30:]
    after = raised[len(raised.rstrip()) :]
    if _EXPONENT.fullmatch(text) and _BASE.search(before) and not _PRICE.search(before):
        return f"^{text}{after}"
    if before.strip() and (mark := _MARK.fullmatch(text)):
        return footnote_mark(mark[1]) + after
    return f"^{raised}" if before[-1:].isdigit() and text[:1].isdigit() else raised


def footnote_mark(mark: str) -> str:
    return f"[^{''.join(mark.split())}]"


def with_plain_boxes(text: str) -> str:
    """A check box is `[x]` or `[ ]`, as in a PDF's form."""
    return text if text.isascii() else text.translate(_BOXES)


def symbol(font: str, code: int) -> str:
    """A character of a font that has an encoding of its own. An unknown picture is a bullet."""
    name, character = font.lower().strip("; "), chr(code % 0x100)
    if name == "symbol":
        return character.translate(_SYMBOL_FONTS[name])
    return " " if character == " " else chr(_SYMBOL_FONTS.get(name, {}).get(ord(character), 0x2022))


def item_number(number: int, kind: str) -> str:
    """`kind` is Word's name for the numerals, such as "lowerRoman". Others are decimal."""
    text = ""
    if kind.endswith("Letter") and 0 < number < 4000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif kind.endswith("Roman") and 0 < number < 4000:
        for numeral, worth in _ROMAN.items():
            count, number = divmod(number, worth)
            text += numeral * count
    elif kind != "none":
        text = f"{number:02}" if kind == "decimalZero" else str(number)
    return text.upper() if kind.startswith("upper") else text


def looks_like_a_header(row: Sequence[str | None]) -> bool:
    """Two columns are as often labels and their values, and read well without names."""
    names = [cell for cell in row if cell]
    if len(row) < 3 or "" in row[1:] or len(names) < 2:
        return False
    has_numbers = any(re.search(r"(?<![\w^])\d", _YEAR.sub("", name)) for name in names)
    has_sentences = any(len(name) > LONGEST_NAME or name.endswith(":") for name in names)
    return not (has_numbers or has_sentences)


def _column_names(header: Grid) -> list[str]:
    """The names above a column, from the top down. A title across the table is not one."""
    columns: list[dict[str, None]] = [{} for _ in range(max(map(len, header), default=0))]
    for row in header:
        if len(row) > 1 and all(cell is None for cell in row[1:]):
            continue
        name = ""
        for column, cell in zip(columns, row, strict=False):
            name = name if cell is None else cell.rstrip(": ")
            if 0 < len(name) <= LONGEST_NAME:
                column[name] = None
    return [" ".join(column) for column in columns]


def _name_of_cell(cells: Sequence[str | None], column: int, names: Sequence[str]) -> str:
    """A cell across several columns has all their names, and one across the table has none."""
    end = column + 1
    while end < len(cells) and cells[end] is None:
        end += 1
    if column == 0 and end >= len(names) > 1:
        return ""
    return ", ".join(dict.fromkeys(filter(None, names[column:end])))
