"""A file's text, by the adapter for its format."""

import functools
import json
import re
import sys
from hashlib import sha256
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from qa_lightning.cache import derived, digest_of
from qa_lightning.data.files.records import check_is_text, decode, read_bytes, read_within
from qa_lightning.documents.document import (
    STANDARD_INPUT,
    Document,
    Heading,
    check_not_binary,
    check_unpacked_size,
)
from qa_lightning.documents.worker import Worker
from qa_lightning.errors import QAError, missing_extra
from qa_lightning.limits import DOCUMENT_MB


class Format(NamedTuple):
    endings: tuple[str, ...]
    adapter: str = ""  # its module in `formats`
    called: str = ""
    start: bytes = rb"(?!)"  # a pattern for its first bytes
    libraries: tuple[str, ...] = ("selectolax", "tinycss2", "webencodings")  # those for HTML


TEXT = Format((".txt", ".text", ".rst", ".log"))
MARKDOWN = Format(
    (".md", ".markdown"), "markdown", "Markdown", libraries=("cmarkgfm", *TEXT.libraries)
)
_HTML_START = rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html\b)"
FORMATS = (
    TEXT,
    MARKDOWN,
    Format((".pdf",), "pdf", "a PDF", rb"%PDF-", ("pypdfium2",)),
    Format((".docx",), "word", "a Word file"),
    Format((".html", ".htm", ".xhtml"), "html", "a web page", _HTML_START),
    Format((".rtf",), "rtf", "an RTF file", rb"\{\\rtf"),
)
UNKNOWN_ENDING = "is not text, Markdown, PDF, Word (.docx), HTML or RTF, by its name"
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


def read_document(path: Path, worker: Worker) -> Document:
    """What is named as text may have been saved in another format. Only files are cached."""
    check_ending(path)
    data, source = read_bytes(path, DOCUMENT_MB), str(path)
    if path.is_file():
        check_unpacked_size(path.stat().st_size, len(data), source)
    kind = format_by_name(path) or TEXT
    if kind in (TEXT, MARKDOWN):
        kind = _format_by_start(data, source) or kind
    if kind is TEXT or not path.is_file():
        return _read(kind, data, source, worker)
    key = digest_of(readers_version(), _versions(kind), kind.adapter, sha256(data).digest())
    with derived(
        f"documents/{key}.json",
        lambda file: file.write(_converted(kind, data, source, worker)),
        [path],
        one_of_many=True,
    ) as stored:
        return _loaded(stored.read(), source)


def read_standard_input(worker: Worker) -> Document:
    data = read_within(sys.stdin.buffer, DOCUMENT_MB, STANDARD_INPUT)
    return _read(_format_by_start(data, STANDARD_INPUT) or TEXT, data, STANDARD_INPUT, worker)


@functools.cache
def readers_version() -> str:
    """For the cache's keys. It changes with the code that makes texts, passages and terms."""
    package = Path(__file__).parents[1]
    files = [*package.glob("documents/**/*.py"), *package.glob("data/text/*.py")]
    return digest_of([file.read_bytes() for file in sorted(files)])


@functools.cache
def _versions(kind: Format) -> list[str]:
    return [each.version for name in kind.libraries for each in metadata.distributions(name=name)]


def _format_by_start(data: bytes, source: str) -> Format | None:
    """None for text."""
    kind = next((each for each in FORMATS if re.match(each.start, data[:_HEAD], re.I)), None)
    if not kind:
        check_is_text(data, source)
    return kind


def _read(kind: Format, data: bytes, source: str, worker: Worker) -> Document:
    if kind is TEXT:
        return _checked(Document(source, decode(data, source)))
    return _loaded(_converted(kind, data, source, worker), source)


def _converted(kind: Format, data: bytes, source: str, worker: Worker) -> bytes:
    if not all(map(find_spec, kind.libraries)):
        raise missing_extra(f"{source}: {kind.called}", "documents")
    return worker.read(kind.adapter, kind.called, data, source)


def _loaded(converted: bytes, source: str) -> Document:
    text, headings, pages, images, unread = json.loads(converted)
    marked, places = tuple(Heading(*each) for each in headings), tuple(map(tuple, pages))
    return _checked(Document(source, text, marked, places, tuple(images), tuple(unread)))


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
