"""Excel workbooks, read and written with openpyxl."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from importlib.util import find_spec
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, Any, Self
from zipfile import BadZipFile, ZipFile

from qa_lightning.data.files.sheets import (
    ROWS_ABOVE_A_HEADER,
    IsHeader,
    Records,
    SheetRow,
    column_names,
)
from qa_lightning.errors import QAError, missing_extra, one_line
from qa_lightning.limits import RECORDS, UNPACKED_MB

LONGEST_CELL = 32_767
MOST_ROWS = 1_048_576
# What XML would change or cannot hold, and a text that looks like the escape for it, `_x000D_`.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_SHEET = re.compile(r"xl/worksheets/[^/]+$")
_ROW = re.compile(rb"<(?:\w+:)?row\b")
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


class Typed(str):
    """The text of a number or date, which a workbook stores as the value itself."""

    value: Any
    number_format: str

    def __new__(cls, text: str, value: Any, number_format: str = "General") -> Self:
        cell = super().__new__(cls, text)
        cell.value, cell.number_format = value, number_format
        return cell


def check_installed(path: Path) -> None:
    if not find_spec("openpyxl"):
        raise missing_extra(f"{path}: an Excel workbook", "tables")


def is_workbook(file: IO[bytes]) -> bool:
    try:
        with ZipFile(file) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except (BadZipFile, NotImplementedError, ValueError):
        return False


def read_workbook(path: Path, file: IO[bytes], is_header: IsHeader) -> Records:
    """The rows of the one visible sheet that has a header."""
    check_installed(path)
    with ZipFile(file) as archive:  # which never unpacks more than the sizes that it states
        if sum(part.file_size for part in archive.infolist()) > UNPACKED_MB.value * 10**6:
            raise UNPACKED_MB.exceeded(path)
    try:
        _check_counts(path, file)
        with warnings.catch_warnings(action="ignore"):  # of styles and features that it drops
            header, rows = _table(path, file, is_header)
    except QAError:
        raise
    except MemoryError:
        raise QAError(f"{path}: is too large for the memory; save it as CSV") from None
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise QAError(f"{path}: broken Excel workbook: {one_line(error)}") from error
    width = max([len(header), *(len(cells) for _, cells in rows)])
    if width * len(rows) * 50 > UNPACKED_MB.value * 10**6:  # about the bytes of a blank cell
        raise UNPACKED_MB.exceeded(path)
    names = column_names(header + [""] * (width - len(header)))
    for number, cells in rows:
        if cells != header:
            yield f"row {number}", SheetRow(zip_longest(names, cells, fillvalue=""))
    if not is_header(header):
        yield "row 1", dict.fromkeys(names, "")  # for the reader to say what is missing


def _check_counts(path: Path, file: IO[bytes]) -> None:
    """By their tags, as parsing a million rows takes a minute. A header is no record."""
    with ZipFile(file) as archive:
        for name in filter(_SHEET.match, archive.namelist()):
            filled, most = 0, RECORDS.value + 1
            for block in _blocks(archive.open(name)):
                filled += sum(b"v>" in row or b"is>" in row for row in _ROW.split(block))
                if filled > most:
                    raise RECORDS.exceeded(path)


def _blocks(part: IO[bytes]) -> Iterator[bytes]:
    """A part's XML, cut between rows or merged cells if they are of any usual size."""
    rest = b""
    with part:
        while block := rest + (new := part.read(2**20)):
            cut = max(block.rfind(b"row r="), block.rfind(b"mergeCell "), len(block) - 2**20)
            cut = cut if new and cut > 0 else len(block)
            yield block[:cut]
            rest = block[cut:]


def _table(
    path: Path, file: IO[bytes], is_header: IsHeader
) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and the rows below it with their numbers."""
    from openpyxl import load_workbook

    book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
    tops = [
        (sheet, number, cells)
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
        for number, cells in islice(_rows(path, sheet), ROWS_ABOVE_A_HEADER)
    ]
    if not tops:
        raise QAError(f"{path}: the workbook is empty")
    headers = [top for top in tops if is_header(top[2])]
    if len(titles := dict.fromkeys(sheet.title for sheet, *_ in headers)) > 1:
        raise QAError(
            f"{path}: several sheets could be meant ({', '.join(map(repr, titles))}); hide all "
            "but one, or save each as a file of its own"
        )
    sheet, above, header = headers[0] if headers else max(tops, key=lambda top: len(top[2]))
    below = (row for row in _rows(path, sheet) if row[0] > above)
    return header, list(below if headers else islice(below, 1))  # one shows what is missing


def _rows(path: Path, sheet: Any) -> Iterator[tuple[int, list[str]]]:
    """Those that are not blank. A merged cell is repeated in each of its rows."""
    merged, size = _merged_down(sheet), 0
    most_rows, most_bytes = max(MOST_ROWS, RECORDS.value), UNPACKED_MB.value * 10**6
    carried: dict[int, tuple[str, int]] = {}  # by column, a text and the last row that it covers
    sheet.reset_dimensions()  # some programs state too small a size
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > most_rows:
            raise RECORDS.exceeded(path)
        texts = {n: _text(cell) for n, cell in enumerate(row, 1) if cell.value is not None}
        if texts := {n: text for n, text in texts.items() if text.strip()}:
            carried = {n: each for n, each in carried.items() if each[1] >= number}
            carried |= {
                n: (x, merged[number, n]) for n, x in texts.items() if (number, n) in merged
            }
            texts |= {n: text for n, (text, _) in carried.items()}
        # A repeated text is stored once, and a blank cell not at all.
        size += sum(map(len, texts.values())) + 8 * len(row)
        if size > most_bytes:
            raise UNPACKED_MB.exceeded(path)
        if texts:
            yield number, [texts.get(n, "") for n in range(1, max(texts) + 1)]


def _merged_down(sheet: Any) -> dict[tuple[int, int], int]:
    """The last row of each merged cell, by its first row and column.

    openpyxl gives these only in the mode that makes an object of every cell that they cover.
    """
    from openpyxl.utils import range_boundaries

    found = (each for block in _blocks(sheet._get_source()) for each in _MERGED.findall(block))
    ranges = (range_boundaries(each.decode()) for each in found)
    return {(top, left): bottom for left, top, _, bottom in ranges}


def _text(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    value, number_format = cell.value, cell.number_format
    match value:
        case str():
            return unescape(value)
        case bool():
            text = str(value).upper()
        case int() | float() if number_format.endswith("0%"):
            text = f"{value * 100:.15g}%"
        case int() if re.fullmatch("0+", number_format):
            text = str(value).zfill(len(number_format))
        case float():
            text = f"{value:.15g}"  # the digits that Excel keeps
        case datetime():
            text = str(value).removesuffix(" 00:00:00")
        case _:
            text = str(value)
    return Typed(text, value, number_format)


def fits_a_cell(text: str) -> bool:
    return len(_escaped(text).encode("utf-16-le")) <= 2 * LONGEST_CELL


def workbook_of(lines: Iterable[Sequence[str]]) -> bytes:
    """The first line is the header. Every cell is stored as text, unless it is `Typed`."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Answers")
    sheet.freeze_panes = "A2"

    def cell(text: str) -> Any:
        if isinstance(text, Typed):
            made = WriteOnlyCell(sheet, text.value)
            made.number_format = text.number_format
        else:  # never a formula or an error, and still text after someone edits it
            made = WriteOnlyCell(sheet, _escaped(text))
            made.data_type, made.number_format = "s", "@"
        return made

    for line in lines:
        sheet.append(list(map(cell, line)))
    book.save(written := io.BytesIO())
    return written.getvalue()


def _escaped(text: str) -> str:
    return _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
