"""From a file to its records: JSON, JSON Lines, CSV, TSV, Excel or Parquet, plain or gzipped."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from qa_lightning.data.files.sheets import IsHeader, Records, read_csv
from qa_lightning.data.files.workbooks import is_workbook, read_workbook
from qa_lightning.errors import QAError, missing_extra, one_line
from qa_lightning.limits import RECORDS, UNPACKED_MB, Limit

NOT_TEXT = {  # by their first bytes
    b"%PDF": "a PDF document",
    b"PK\x03\x04": "a zip archive, or an Excel or Word file",
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file",
    (b"\x89PNG", b"\xff\xd8\xff"): "an image",
}
NOT_RECORDS = NOT_TEXT | {
    b"PK\x03\x04": "a zip archive, a Word or OpenDocument file, or a damaged workbook",
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file, or a workbook with a password",
    b"{\\rtf": "an RTF document",
    b"SQLite format": "an SQLite database",
    (b"ARROW1", b"\xff\xff\xff\xff"): "an Arrow file",
    b"version https://git-lfs": "a Git LFS pointer, whose content has not been fetched",
    (b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"): "an HTML or XML page",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed, but not by gzip",
}
MARKED = {  # by their byte order marks; one of UTF-32's starts as one of UTF-16's does
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "UTF-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16",
}
AS_UTF_8 = "save it as UTF-8 (in Excel, CSV UTF-8)"


def decode(data: bytes, source: object) -> str:
    """Line ends are kept as they are, so that offsets count the file's own characters."""
    try:
        return data.decode(_encoding(data))
    except UnicodeDecodeError as error:
        cause = f"byte {error.start} is not {_encoding(data).removesuffix('-SIG')}"
        raise QAError(f"{source}: {cause}; save it as UTF-8") from error


def _encoding(head: bytes) -> str:
    return next((name for marks, name in MARKED.items() if head.startswith(marks)), "UTF-8-SIG")


def read_bytes(path: Path, limit: Limit) -> bytes:
    """Unpacked if it is gzipped. No more than the `limit` is ever held."""
    with _opened(path, limit) as file:
        return read_within(file, limit, path)


def read_within(file: IO[bytes], limit: Limit, source: object) -> bytes:
    data, most = io.BytesIO(), limit.value * 10**6
    while block := file.read(2**20):
        if data.tell() + len(block) > most:
            raise limit.exceeded(source)
        data.write(block)
    return data.getvalue()


def check_is_text(head: bytes, source: object) -> None:
    _check_kind(source, head, NOT_TEXT, "text")


def read_records(path: Path, is_header: IsHeader) -> Records:
    """Lazily, so that a bad first record fails at once. `is_header` finds a sheet's header."""
    with _opened(path, UNPACKED_MB) as file:
        head = file.read(4096)
        as_workbook = head.startswith(b"PK\x03\x04") and is_workbook(file)
        file.seek(0)
        if not as_workbook:
            _check_kind(path, head, NOT_RECORDS, "JSON, CSV, .xlsx or Parquet")
        text, suffixes = io.TextIOWrapper(file, _encoding(head), newline=""), suffixes_of(path)
        start = head.decode(text.encoding, "replace")
        looks_like_json = start.lstrip()[:1] in ("{", "[", "")
        if as_workbook:
            records = read_workbook(path, file, is_header)
        elif head.startswith(b"PAR1"):
            records = _parquet(path, file)
        elif "\0" in start[:2]:
            raise QAError(f"{path}: is binary, or UTF-16 without a byte order mark; {AS_UTF_8}")
        elif not suffixes & {".csv", ".tsv"} and (looks_like_json or suffixes):
            records = _json(path, text)
        else:
            records = read_csv(path, text, is_header)
        try:
            yield from islice(records, RECORDS.value)
            if next(records, None):
                raise RECORDS.exceeded(path)
        except UnicodeDecodeError as error:
            encoding = text.encoding.removesuffix("-SIG")
            raise QAError(f"{path}: not {encoding}; {AS_UTF_8}") from error


def suffixes_of(path: Path) -> set[str]:
    """The suffixes of its name that decide how it is read."""
    return {each.lower() for each in path.suffixes[-2:]} & {".csv", ".tsv", ".json", ".jsonl"}


@contextmanager
def _opened(path: Path, limit: Limit) -> Iterator[IO[bytes]]:
    """It can seek, even if it is a pipe. The `limit` holds for that, and for what is unpacked."""
    try:
        with path.open("rb") as opened:
            file = opened if opened.seekable() else io.BytesIO(read_within(opened, limit, path))
            is_packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            if not is_packed:
                yield file
                return
            with gzip.open(file) as unpacked:
                unpacked.seek(limit.value * 10**6)  # which holds nothing in memory
                if unpacked.read(1):
                    raise limit.exceeded(path)
                unpacked.seek(0)
                yield unpacked  # type: ignore[misc]
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise QAError(f"{path}: broken gzip file: {error}") from error
    except OSError as error:
        raise QAError(f"{path}: {error.strerror}") from error


def _check_kind(path: object, head: bytes, refused: dict[Any, str], wanted: str) -> None:
    for magic, kind in refused.items():
        if head.startswith(magic):
            raise QAError(f"{path}: is {kind}; save its content as {wanted}")


def _json(path: Path, text: IO[str]) -> Records:
    """One value in a document, many in JSON Lines."""
    decoder, content, line, empty = json.JSONDecoder(), re.compile(r"\S"), 1, True
    while chunk := "".join(text.readlines(2**16)):
        counted = end = 0
        while found := content.search(chunk, end):
            line, counted = line + chunk.count("\n", counted, found.start()), found.start()
            try:
                value, end = decoder.raw_decode(chunk, counted)
            except json.JSONDecodeError as error:
                if not chunk[error.pos :].strip() and (rest := text.read()):  # it goes on
                    chunk += rest
                    continue
                at = line + chunk.count("\n", counted, error.pos)
                place = f"line {at}, column {error.colno}"
                raise QAError(f"{path}: {place}: not valid JSON: {error.msg}") from error
            except (RecursionError, ValueError) as error:
                cause = "nested too deeply, or a number is too long"
                raise QAError(f"{path}: line {line}: {cause}") from error
            empty = False
            yield f"line {line}", value
        line += chunk.count("\n", counted)
    if empty:
        raise QAError(f"{path}: the file is empty")


def _parquet(path: Path, file: IO[bytes]) -> Records:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise missing_extra(f"{path}: Parquet", "tables") from None
    try:
        table, count, size = ParquetFile(file), 0, 0
        if table.metadata.num_rows > RECORDS.value:
            raise RECORDS.exceeded(path)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        stated = sum(group.total_byte_size for group in groups)
        for batch in table.iter_batches(64):
            size += batch.nbytes  # a repeated text is stored once, and unpacked each time
            if max(stated, size) > UNPACKED_MB.value * 10**6:
                raise UNPACKED_MB.exceeded(path)
            for record in batch.to_pylist():
                yield f"row {(count := count + 1)}", record
    except (pyarrow.ArrowException, OSError) as error:
        raise QAError(f"{path}: broken Parquet file: {one_line(error)}") from error
