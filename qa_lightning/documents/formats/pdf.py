"""A PDF's visible words and filled fields, with their places on the page."""

import ctypes
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import groupby, repeat
from typing import Any, NamedTuple

import numpy as np
import pypdfium2
from pypdfium2 import raw

from qa_lightning.documents.document import (
    SMALLEST_TYPE,
    Document,
    document_of,
    with_whole_characters,
)
from qa_lightning.documents.formats.pdf_picture import Corners, Picture, Print, is_plain
from qa_lightning.documents.layout.margins import without_margins
from qa_lightning.documents.layout.paragraphs import paragraphs
from qa_lightning.documents.layout.runs import Page, Run, rows_of, runs_of
from qa_lightning.documents.layout.words import between_rules, with_fields, words_of
from qa_lightning.errors import QAError
from qa_lightning.limits import DOCUMENT_MB

_STREAM = re.compile(rb">>\s*stream\r?\n")
# PDFium gives U+0002 for a hyphen at a line's end. Underscores make the blanks of a form.
_WORD = re.compile(r"_{3,}|((?:(?!___)[^\s\x00-\x1f])+\x02?)")
_BOLD = re.compile(rb"bold|black|-medi|(?:cm|sf)bx", re.I)
_UNPAINTED = raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP
_ICONS = raw.FPDF_ANNOT_TEXT, raw.FPDF_ANNOT_FILEATTACHMENT
_NOT_ON_SCREEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


class Style(NamedTuple):
    degrees: int
    size: float
    bold: bool
    is_painted: bool
    is_plain: bool
    colour: tuple[int, ...]
    line: float  # PDFium puts no space between single letters that stand under each other


def read(data: bytes, source: object) -> Document:
    _check_unpacked_size(data, source)
    try:
        with closing(pypdfium2.PdfDocument(data)) as pdf:
            pages, unread = _pages(pdf, source)
    except pypdfium2.PdfiumError as error:
        locked = error.err_code == raw.FPDF_ERR_PASSWORD
        cause = "needs a password" if locked else "is a damaged PDF"
        raise QAError(f"{source}: {cause}") from error
    pages = without_margins(pages)
    images = tuple(page.number for page in pages if page.has_image and not page.rows)
    return document_of(paragraphs(pages))._replace(image_pages=images, unread=tuple(unread))


def _check_unpacked_size(data: bytes, source: object) -> None:
    """Without images and attachments. PDFium has no limit, and would work through all of it.

    What is encrypted or packed in another way is left to the limits of the worker.
    """
    room = DOCUMENT_MB.value * 10**6
    for part in data.split(b"endstream"):
        start = _STREAM.search(part)
        entries = part[: start.start()].rpartition(b"obj")[2] if start else b""
        if start and not re.search(rb"/Subtype\s*/Image|/EmbeddedFile", entries):
            with suppress(zlib.error):
                room -= len(zlib.decompressobj().decompress(part[start.end() :], room + 1))
        if room < 0:
            raise DOCUMENT_MB._replace(what="MB when it is unpacked").exceeded(source)


def _pages(pdf: Any, source: object) -> tuple[list[Page], list[str]]:
    """With a remark for whatever could not be read."""
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:  # its one page only asks for another viewer
        raise QAError(f"{source}: is an XFA form, which is not read; print it to a PDF first")
    pdf.init_forms()
    pages, damaged, room = [], [], DOCUMENT_MB.value * 10**6
    for number in range(1, len(pdf) + 1):
        try:
            with closing(pdf[number - 1]) as page:
                page.set_rotation(0)  # the direction of its text says which way is up
                text = page.get_textpage()
                if (room := room - text.count_chars()) < 0:
                    raise DOCUMENT_MB.exceeded(source)
                pages.append(_page(number, page, text.raw, pdf.formenv))
        except pypdfium2.PdfiumError:
            damaged.append(number)
    unread = [f"page {number} is damaged" for number in damaged[:3]]
    if damaged[3:]:
        unread.append(f"so are {len(damaged) - 3:,} more")
    if names := [pdf.get_attachment(n).get_name() for n in range(pdf.count_attachments())]:
        unread.append(f"the files in this portfolio or attached to it are not read: {names}")
    return pages, unread


def _page(number: int, page: Any, text: Any, form: Any) -> Page:
    found, values = list(_pieces(text)), list(_fields(page, form))
    picture = Picture(page, text, [each for *_, each in found])
    directions: dict[int, list[Run]] = defaultdict(list)
    for (degrees, piece, _), sight in zip(found, picture.sights, strict=True):
        if sight != "replaced":  # a blank keeps its room, or its line would seem to have cells
            directions[degrees].append(piece if sight == "shown" else piece._replace(text=""))
    main = max(directions, key=lambda n: sum(bool(x.text) for x in directions[n]), default=0)
    words = between_rules(words_of(directions.pop(main, [])), _upright(picture.rules(), main))
    runs = with_fields(runs_of(words), [(value, _upright(box, main)) for value, box in values])
    asides = [rows_of(runs_of(words_of(pieces))) for pieces in directions.values()]
    _, _, top, bottom = _upright(page.get_bbox(), main)
    return Page(number, top, bottom, [], rows_of(runs), asides, picture.has_image)


def _pieces(text: Any) -> Iterator[tuple[int, Run, Print]]:
    """Words, cut where their style changes. Each is placed as if its direction were upright."""
    characters = _characters(text)
    styles: dict[bytes, Style] = {}  # by the address of a text object

    def object_at(n: int) -> bytes:
        address = bytes(raw.FPDFText_GetTextObject(text, n))
        if address not in styles:
            styles[address] = _style(text, n)
        return address

    def cut(span: range) -> Iterator[tuple[Style, Sequence[int]]]:
        """Between text objects, but not between letters that are alike and drawn one by one."""
        if (address := object_at(span[0])) == object_at(span[-1]):
            yield styles[address], span
            return
        parts = [(styles[key], list(group)) for key, group in groupby(span, object_at)]
        for (style, _), group in groupby(parts, lambda part: (part[0], part[1][1:])):
            yield style, [n for _, places in group for n in places]

    a, b = raw.FS_RECTF(), raw.FS_RECTF()
    x, y = ctypes.c_double(), ctypes.c_double()
    for word in _WORD.finditer(characters):
        for each, places in cut(range(*word.span())) if word[1] else ():
            first, middle, last = places[0], places[len(places) // 2], places[-1]
            raw.FPDFText_GetLooseCharBox(text, first, a)
            raw.FPDFText_GetLooseCharBox(text, last, b)
            lower_left = min(a.left, b.left), min(a.bottom, b.bottom)
            box = *lower_left, max(a.right, b.right), max(a.top, b.top)
            left, right, top, bottom = _upright(box, each.degrees)
            raw.FPDFText_GetCharOrigin(text, first, x, y)
            baseline = _upright((x.value, y.value) * 2, each.degrees)[2]
            # The stated size of a bitmap font may be anything.
            size = each.size if each.size > SMALLEST_TYPE else (bottom - top) * 0.8
            if size > SMALLEST_TYPE and math.isfinite(size + left + right + baseline):
                spelt = with_whole_characters(characters[first : last + 1]).replace("\x02", "-")
                piece = Run(spelt, left, right, baseline, size, each.bold, first, last)
                yield each.degrees, piece, Print(box, middle, each.is_painted, each.is_plain)


def _characters(text: Any) -> str:
    """One for each place. PDFium gives them all at once only if none is left out or rare."""
    count = raw.FPDFText_CountChars(text)
    units = (ctypes.c_ushort * (2 * count + 1))()
    size = raw.FPDFText_GetText(text, 0, count, units) - 1
    if size == count == len(whole := bytes(units)[: 2 * size].decode("utf-16-le", "replace")):
        return whole.replace("\ufffe", "\x02")
    codes = map(raw.FPDFText_GetUnicode, repeat(text), range(count))
    return "".join([chr(code) if code < 0x110000 else "\ufffd" for code in codes])


def _style(text: Any, n: int) -> Style:
    matrix, font = raw.FS_MATRIX(), ctypes.create_string_buffer(128)
    colour = [ctypes.c_uint() for _ in "rgba"]
    raw.FPDFText_GetMatrix(text, n, matrix)
    raw.FPDFText_GetFontInfo(text, n, font, len(font), None)
    raw.FPDFText_GetFillColor(text, n, *colour)
    fill, text_object = tuple(x.value for x in colour), raw.FPDFText_GetTextObject(text, n)
    angle = math.degrees(math.atan2(matrix.b, matrix.a))
    degrees = round(angle / 15) * 15 % 360 if math.isfinite(angle) else 0
    return Style(
        degrees,
        abs(raw.FPDFText_GetFontSize(text, n)) * math.hypot(matrix.c, matrix.d),
        bool(_BOLD.search(font.value)),
        raw.FPDFTextObj_GetTextRenderMode(text_object) not in _UNPAINTED,
        is_plain(text_object, fill),
        fill,
        round(_upright((matrix.e, matrix.f) * 2, degrees)[2], 0),
    )


def _upright(corners: Any, degrees: int) -> Any:
    """Left, right, top and bottom, of one box or an array of them. y grows downwards."""
    x0, y0, x1, y1 = corners
    if not degrees:
        return x0, x1, -y1, -y0
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    (x0, y0), (x1, y1) = ((x * cos + y * sin, x * sin - y * cos) for x, y in ((x0, y0), (x1, y1)))
    low, high = (np.minimum, np.maximum) if isinstance(x0, np.ndarray) else (min, max)
    return low(x0, x1), high(x0, x1), low(y0, y1), high(y0, y1)


def _fields(page: Any, form: Any) -> Iterator[tuple[str, Corners]]:
    box = raw.FS_RECTF()
    for n in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, n)
        hidden = raw.FPDFAnnot_GetFlags(annotation) & _NOT_ON_SCREEN
        value = "" if hidden else " ".join(_value(annotation, form).split())
        if value and raw.FPDFAnnot_GetRect(annotation, box):
            yield value, (box.left, box.bottom, box.right, box.top)
        if raw.FPDFAnnot_GetSubtype(annotation) in _ICONS:  # which hide no word from a reader
            raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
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
