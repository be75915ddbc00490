"""A sheet's header and rows, CSV files of them, and what a spreadsheet makes of an answer."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from qa_lightning.errors import QAError

Records = Iterator[tuple[str, Any]]  # each with its place in the file
IsHeader = Callable[[list[str]], bool]
DELIMITERS = ",;\t|"
ROWS_ABOVE_A_HEADER = 20
LIKE_A_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")  # we write an apostrophe before such a cell
# Those of `qa predict`.
OUR_COLUMN = re.compile(r"(new_)*prediction(_\d+)?(_start|_end|_score|_source|_page)?")
# What a spreadsheet makes of an answer that looks to it like a date, a number or a formula.
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_RETYPED = re.compile(
    rf"""
    \d\d?-{_MONTH}(-\d+)? | {_MONTH}-\d\d                  # 5-Mar, Jun-87
    | (\d\d?[/.]\d\d?[/.]\d+ | \d{{4}}-\d\d-\d\d)(\ [\d:]+)?  # 3/5/2024, 2024-03-05 00:00
    | \d\d?:\d\d:00(\ [AP]M)? | \d\d?:00\ [AP]M            # 3:16:00 for a verse, 9:00 AM
    | \d([.,]\d+)?E[+-]\d+                                 # 1.23E+11 for a long number
    | \d+[.,]\d0% | \#(NAME\?|VALUE!|REF!|DIV/0!)          # 12.50%, a formula's error
    """,
    re.VERBOSE,
)
REMEDY = "format the column as text, and enter them again"


class SheetRow(dict[str, str]):
    """A record that remembers its file's delimiter, so that answers are written alike."""

    delimiter = ","


def column_names(header: Iterable[str]) -> list[str]:
    """A blank or repeated name gets its column's number."""
    names: dict[str, None] = {}
    for n, name in enumerate(header, 1):
        names[name if name.strip() and name not in names else f"{name} column {n}".strip()] = None
    return list(names)


def read_csv(path: Path, text: IO[str], is_header: IsHeader) -> Records:
    """The header is the first row that `is_header` accepts, and it shows the delimiter."""
    csv.field_size_limit(2**31 - 1)  # a context may be longer than the default of 131,072
    top = list(islice(text, ROWS_ABOVE_A_HEADER))
    splits = [
        (n, d, next(csv.reader([line], delimiter=d)))
        for n, line in enumerate(top)
        for d in DELIMITERS
    ]
    if not any(cell.strip() for *_, cells in splits for cell in cells):
        raise QAError(f"{path}: the file is empty")
    widest = max(splits[: len(DELIMITERS)], key=lambda split: len(split[2]))  # of the first row
    above, delimiter, header = next((each for each in splits if is_header(each[2])), widest)
    is_ours = any(map(OUR_COLUMN.fullmatch, header))
    names = column_names(_unprotected(header) if is_ours else header)
    spaced = all(name.startswith(" ") for name in header[1:])  # as people type a sheet
    lines = chain(top[above + 1 :], text)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    place = f"line {above + 2}"
    try:
        for cells in rows:
            if any(cell.strip() for cell in cells[len(names) :]) and is_header(header):
                cause = f"{len(cells)} cells under {len(names)} names"
                raise QAError(f"{path}: {place}: {cause}; quote a cell that holds {delimiter!r}")
            if any(map(str.strip, cells)) and cells != header:
                padded = chain(_unprotected(cells) if is_ours else cells, [""] * len(names))
                record = SheetRow(zip(names, padded, strict=False))
                record.delimiter = delimiter
                yield place, record
            place = f"line {above + 2 + rows.line_num}"
    except csv.Error as error:
        cause = "a cell that starts with a quote must end with one, and double those inside"
        raise QAError(f"{path}: {place}: not valid CSV ({error}); {cause}") from error
    if not is_header(header):
        yield place, dict.fromkeys(names, "")  # for the reader to say what is missing


def _unprotected(cells: list[str]) -> list[str]:
    return [c[1:] if c.startswith("'") and LIKE_A_FORMULA.match(c, 1) else c for c in cells]


def is_retyped(answer: str, context: str) -> bool:
    answer = answer.strip()
    suspect = _RETYPED.fullmatch(answer) or (
        answer.isdecimal() and _with_zeros(answer).search(context)
    )
    return bool(suspect) and not re.search(rf"(?<![\w.,]){re.escape(answer)}(?!\w)", context)


def lost_its_zeros(answer: str, context: str, start: int | None) -> bool:
    """Whether the answer's offset points at it with zeros in front."""
    if start is None or start < 0 or not answer.isdecimal():
        return False
    return bool(_with_zeros(answer).match(context, start))


def _with_zeros(digits: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.,])0+{digits}(?!\w)")
