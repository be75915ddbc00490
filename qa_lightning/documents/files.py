"""A file's text, by the adapter for its format."""

import json
import re
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import IO, NamedTuple

from qa_lightning.cache import derived, digest_of
from qa_lightning.data.files.records import decode, read_text
from qa_lightning.documents.document import Document, Heading, check_not_binary
from qa_lightning.errors import QAError, missing_extra
from qa_lightning.limits import DOCUMENT_MB


class Format(NamedTuple):
    endings: tuple[str, ...]
    adapter: str = ""  # its module in `formats`
    called: str = ""
    start: bytes = rb"(?!)"  # a pattern for its first bytes


TEXT = Format((".txt", ".text", ".md", ".markdown", ".rst", ".log"))
_HTML_START = rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html\b)"
FORMATS = (
    TEXT,
    Format((".pdf",), "pdf", "a PDF", rb"%PDF-"),
    Format((".docx",), "word", "a Word file"),
    Format((".html", ".htm", ".xhtml"), "html", "a web page", _HTML_START),
    Format((".rtf",), "rtf", "an RTF file", rb"\{\\rtf"),
)
UNKNOWN_ENDING = "is not text, Markdown, PDF, Word (.docx), HTML or RTF, by its name"
CACHE_VERSION = 3  # of what the adapters give
_ENDING = re.compile(r"\.(?!\d+$)[a-z\d]{1,10}$")  # "Minutes 3.5.2024" has none
_ARCHIVED_TEXT = re.compile(r"(?<=\.log)\.\d+(\.gz)?$|(?:(?<=\.log)|(?<=\.txt)|(?<=\.md))\.gz$")
_HEAD = 1024  # bytes


def ending_of(path: Path) -> str:
    found = _ENDING.search(_ARCHIVED_TEXT.sub("", path.name.lower()), 1)
    return found[0] if found else ""


def format_by_name(path: Path) -> Format | None:
    """A file without an ending counts as text."""
    ending = ending_of(path)
    return next((each for each in FORMATS if not ending or ending in each.endings), None)


def check_ending(path: Path) -> None:
    if not format_by_name(path):
        raise QAError(f"{path}: {UNKNOWN_ENDING}; save it as one, or as .txt if it is plain text")


def format_of(path: Path) -> Format:
    """What is named as text may have been saved in another format. A pipe is not looked into."""
    check_ending(path)
    named = format_by_name(path) or TEXT
    if named is not TEXT or not path.is_file():
        return named
    with path.open("rb") as file:
        return _format_by_start(file.read(_HEAD))


def _format_by_start(data: bytes) -> Format:
    return next((each for each in FORMATS if re.match(each.start, data[:_HEAD], re.I)), TEXT)


def read_document(path: Path) -> Document:
    kind = format_of(path)
    if path.stat().st_size > DOCUMENT_MB.value * 10**6:
        raise DOCUMENT_MB.exceeded(path)
    if kind is not TEXT:
        return _checked(_cached(kind, path))
    if not path.is_file():
        return document_in(path.read_bytes(), str(path))
    return _checked(Document(str(path), read_text(path)))


def document_in(data: bytes, source: str) -> Document:
    """Of what came through a pipe, which has no ending."""
    if (kind := _format_by_start(data)) is TEXT:
        return _checked(Document(source, decode(data, source)))
    return _checked(_converted(kind, data, source))


def _checked(document: Document) -> Document:
    source, text = document.source, document.text
    if len(text) > DOCUMENT_MB.value * 10**6:
        raise DOCUMENT_MB.exceeded(source)
    if not text.strip():
        empty = "is empty" if document.headings is None else "holds no text"
        advice = "; if it is a scan, run OCR on it first" if document.image_pages else ""
        raise QAError(f"{source}: {'; '.join(document.unread) or empty}{advice}")
    check_not_binary(text, source)
    return document


def _converted(kind: Format, data: bytes, source: str) -> Document:
    try:
        adapter = import_module(f"qa_lightning.documents.formats.{kind.adapter}")
    except ImportError:
        raise missing_extra(f"{source}: {kind.called}", "documents") from None
    return adapter.read(data, source)._replace(source=source)


def _cached(kind: Format, path: Path) -> Document:
    data = path.read_bytes()
    name = f"documents/{digest_of(CACHE_VERSION, kind.adapter, sha256(data).digest())}.json"

    def write(file: IO[bytes]) -> None:
        file.write(json.dumps(_converted(kind, data, str(path))[1:]).encode())

    with derived(name, write, [path], one_of_many=True) as stored:
        text, headings, pages, images, unread = json.load(stored)
    marked = tuple(Heading(*each) for each in headings)
    return Document(str(path), text, marked, tuple(map(tuple, pages)), tuple(images), tuple(unread))
