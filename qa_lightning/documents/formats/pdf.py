"""A PDF's words and filled fields, with their places on the page."""

import ctypes
import math
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pypdfium2
from pypdfium2 import raw

from qa_lightning.documents.document import Document, document_of, with_whole_characters
from qa_lightning.documents.layout.forms import Field, with_fields
from qa_lightning.documents.layout.margins import without_margins
from qa_lightning.documents.layout.paragraphs import paragraphs
from qa_lightning.documents.layout.runs import Page, Run, rows_of, runs_of
from qa_lightning.errors import QAError
from qa_lightning.limits import DOCUMENT_MB

_PDFIUM = threading.Lock()  # it is not safe in several threads
# PDFium gives U+0002 for a hyphen at a line's end. Underscores make the blanks of a form.
_WORD = re.compile(r"(?:(?!___)[^\s\x00-\x1f])+\x02?|_+")
_BOLD = re.compile(rb"bold|black|(?:cm|sf)bx", re.I)
Box = tuple[float, float, float, float]  # left, right, top, bottom; y grows downwards


def read(data: bytes, source: object) -> Document:
    pages, room = [], DOCUMENT_MB.value * 10**6
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(data)) as pdf:
            pdf.init_forms()
            for number, page in enumerate(pdf, 1):
                with closing(page):
                    page.set_rotation(0)  # the direction of its text says which way is up
                    text = page.get_textpage()
                    if (room := room - text.count_chars()) < 0:
                        raise DOCUMENT_MB.exceeded(source)
                    pages.append(_page(number, page, text.raw, pdf.formenv))
    except pypdfium2.PdfiumError as error:
        locked = error.err_code == raw.FPDF_ERR_PASSWORD
        cause = "needs a password" if locked else "is a damaged PDF"
        raise QAError(f"{source}: {cause}") from error
    pages = without_margins(pages)
    images = tuple(page.number for page in pages if page.has_image and not page.rows)
    return document_of(paragraphs(pages))._replace(image_pages=images)


def _page(number: int, page: Any, text: Any, form: Any) -> Page:
    directions: dict[int, list[Run]] = defaultdict(list)
    for degrees, word in _words(text):
        directions[degrees].append(word)
    main = max(directions, key=lambda degrees: len(directions[degrees]), default=0)
    runs = with_fields(runs_of(directions.pop(main, [])), list(_fields(page, form, main)))
    asides = [rows_of(runs_of(words)) for words in directions.values()]
    _, _, top, bottom = _upright(page.get_bbox(), main)
    has_image = len(runs) < 10 and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    return Page(number, top, bottom, rows_of(runs), asides, has_image)


def _words(text: Any) -> Iterator[tuple[int, Run]]:
    """In the order of drawing, each with its direction, and placed as if that were upright."""
    codes = (raw.FPDFText_GetUnicode(text, n) for n in range(raw.FPDFText_CountChars(text)))
    characters = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
    matrix, box, font = raw.FS_MATRIX(), raw.FS_RECTF(), ctypes.create_string_buffer(128)
    x, y = ctypes.c_double(), ctypes.c_double()
    for word in _WORD.finditer(characters):
        first = word.start()
        raw.FPDFText_GetMatrix(text, first, matrix)
        raw.FPDFText_GetCharOrigin(text, first, x, y)
        raw.FPDFText_GetFontInfo(text, first, font, len(font), None)
        size = abs(raw.FPDFText_GetFontSize(text, first)) * math.hypot(matrix.c, matrix.d)
        if word[0].startswith("___") or not math.isfinite(size + matrix.a + matrix.b):
            continue
        degrees = round(math.degrees(math.atan2(matrix.b, matrix.a)) / 15) * 15 % 360
        edges: list[float] = []
        for n in (first, word.end() - 1):
            raw.FPDFText_GetLooseCharBox(text, n, box)
            edges += _upright((box.left, box.bottom, box.right, box.top), degrees)[:2]
        baseline = _upright((x.value, y.value, x.value, y.value), degrees)[2]
        if math.isfinite(sum(edges) + baseline):
            spelt = with_whole_characters(word[0]).replace("\x02", "-")
            bold = bool(_BOLD.search(font.value))
            yield degrees, Run(spelt, min(edges), max(edges), baseline, max(size, 1), bold)


def _upright(corners: tuple[float, float, float, float], degrees: int) -> Box:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x0, y0, x1, y1 = corners
    left, right = sorted((x0 * cos + y0 * sin, x1 * cos + y1 * sin))
    top, bottom = sorted((x0 * sin - y0 * cos, x1 * sin - y1 * cos))
    return left, right, top, bottom


def _fields(page: Any, form: Any, degrees: int) -> Iterator[Field]:
    box = raw.FS_RECTF()
    for n in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, n)
        hidden = raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN
        value = "" if hidden else " ".join(_value(annotation, form).split())
        if value and raw.FPDFAnnot_GetRect(annotation, box):
            yield Field(value, *_upright((box.left, box.bottom, box.right, box.top), degrees))
        raw.FPDFPage_CloseAnnot(annotation)


def _value(annotation: Any, form: Any) -> str:
    if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_FREETEXT:  # typed onto the page
        return _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    field = form, annotation
    kind = raw.FPDFAnnot_GetFormFieldType(*field) if form else None
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return "[x]" if raw.FPDFAnnot_IsChecked(*field) else "[ ]"
    if kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(*field))
        chosen = (n for n in options if raw.FPDFAnnot_IsOptionSelected(*field, n))
        labels = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, *field, n) for n in chosen)
        return labels or _string(raw.FPDFAnnot_GetFormFieldValue, *field)
    if kind == raw.FPDF_FORMFIELD_TEXTFIELD:
        secret = raw.FPDFAnnot_GetFormFieldFlags(*field) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
        return "" if secret else _string(raw.FPDFAnnot_GetFormFieldValue, *field)
    return ""


def _string(get: Callable[..., int], *arguments: Any) -> str:
    size = get(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    get(*arguments, buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")
