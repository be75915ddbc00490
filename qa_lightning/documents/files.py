"""The text of a user's files and folders: plain text, Markdown and PDF."""

import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import IO, NamedTuple

from qa_lightning.cache import derived, digest, digest_of
from qa_lightning.data.files.records import read_text
from qa_lightning.errors import QAError, missing_extra, one_line
from qa_lightning.limits import DOCUMENT_MB

SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst", ".pdf")
CACHE_VERSION = 1
_PDFIUM = threading.Lock()  # it is not safe in several threads


class Document(NamedTuple):
    source: str
    text: str
    pages: list[int] | None  # where each page of a PDF begins; a form feed ends it


def read_documents(paths: Iterable[Path], skipped: list[str]) -> Iterator[Document]:
    """Each file once, however many links lead to it. `skipped` gets a line for each that fails."""
    seen: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise QAError(f"{path}: no such file or folder")
        for file in _walk(path, seen, skipped) if path.is_dir() else [path]:
            try:
                if (real := Path(os.path.realpath(file))) not in seen:
                    seen.add(real)
                    yield read_document(file)
            except (QAError, OSError) as error:
                skipped.append(one_line(error))


def _walk(root: Path, seen: set[Path], skipped: list[str]) -> Iterator[Path]:
    """In order of name, without hidden files and folders."""
    walk = os.walk(root, followlinks=True, onerror=lambda error: skipped.append(one_line(error)))
    for folder, folders, names in walk:
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for file in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if file.suffix.lower() not in (*SUFFIXES, ""):
                skipped.append(f"{file}: is not text, Markdown or PDF, by its name")
            elif not file.is_file():  # a pipe would be waited on for ever
                skipped.append(f"{file}: is a broken link, or no plain file")
            else:
                yield file


def is_pdf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".pdf" or file.read(5) == b"%PDF-"


def read_document(path: Path) -> Document:
    if path.stat().st_size > DOCUMENT_MB.value * 10**6:
        raise DOCUMENT_MB.exceeded(path)
    if not is_pdf(path):
        if not (text := read_text(path)).strip():
            raise QAError(f"{path}: is empty")
        if "\0" in text:
            raise QAError(f"{path}: is binary, or UTF-16; save it as UTF-8 text")
        return Document(str(path), text, None)
    name = f"documents/{digest_of(CACHE_VERSION, digest(path))}.json"

    def write(file: IO[bytes]) -> None:
        file.write(json.dumps(list(_pages(path))).encode())

    with derived(name, write, [path], one_of_many=True) as stored:
        pages = json.load(stored)
    if not any(page.strip() for page in pages):
        raise QAError(f"{path}: holds no text; if it is a scan, run OCR on it first")
    starts = accumulate((len(page) + 1 for page in pages[:-1]), initial=0)
    return Document(str(path), "\f".join(pages), list(starts))


def _pages(path: Path) -> Iterator[str]:
    try:
        import pypdfium2
    except ImportError:
        raise missing_extra(f"{path}: a PDF", "documents") from None
    room = DOCUMENT_MB.value * 10**6
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(path.read_bytes())) as pdf:
            for page in pdf:
                with closing(page):
                    text = page.get_textpage().get_text_range()
                if (room := room - len(text)) < 0:
                    raise DOCUMENT_MB.exceeded(path)
                # PDFium marks a hyphen at a line's end; as a soft hyphen it leaves its word whole.
                yield text.replace("\r\n", "\n").replace("\ufffe", "\xad")
    except pypdfium2.PdfiumError as error:
        locked = error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD
        cause = "needs a password" if locked else "is a damaged PDF"
        raise QAError(f"{path}: {cause}") from error
