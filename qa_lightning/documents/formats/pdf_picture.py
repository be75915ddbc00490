"""What a PDF's page shows. One that may hide a word is drawn with its text and without it."""

import ctypes
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from pypdfium2 import raw

from qa_lightning.documents.document import FAINT

SCALE = 1.5  # pixels to a point
MOST_PIXELS = 3000  # on a side
THICKEST_RULE = 2  # points; a thicker shape may cover a word
DETAIL = 0.05  # of a word's pixels, at least
SHORTEST_RULE = 12  # pixels
MOST_RULES = 2000  # in one direction; a photograph has edges without end
Corners = tuple[float, float, float, float]  # left, bottom, right, top, as the PDF counts
Area = tuple[slice, slice]
Sight = Literal["shown", "blank", "replaced"]  # the last by other text


class Print(NamedTuple):
    """Where a word is drawn, and how."""

    box: Corners
    middle: int  # the place in the page's text of the letter whose ink stands for the word's
    is_painted: bool  # unlike the text that OCR lays over a scan
    is_plain: bool  # so that only another thing can hide it


class Picture:
    """It leaves the page's text switched off, so `text` is to be loaded first."""

    def __init__(self, page: Any, text: Any, words: Sequence[Print]) -> None:
        self._page, self._text = page, text
        self._left, bottom, right, self._top = page.get_bbox()
        width, height = right - self._left, self._top - bottom
        self._scale = min(SCALE, MOST_PIXELS / max(width, height, 1))
        self._size = math.ceil(width * self._scale) or 1, math.ceil(height * self._scale) or 1
        self._scanned, self._ground = 0, np.full((1, 1), 255, np.uint8)
        self.sights: list[Sight] = ["shown"] * len(words)
        objects = list(_objects(page.raw, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject))
        self.has_image = any(kind == raw.FPDF_PAGEOBJ_IMAGE for _, kind in objects)
        shapes = [each for each, kind in objects if kind != raw.FPDF_PAGEOBJ_TEXT]
        doubtful = np.flatnonzero(~_lie_open(words, shapes, page)).tolist()
        if not words or not (doubtful or shapes):
            return
        everything = np.s_[0 : self._size[1], 0 : self._size[0]]
        whole = self._drawn(everything) if doubtful else None
        for each, kind in objects:
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                raw.FPDFPageObj_SetIsActive(each, False)
        self._ground = self._drawn(everything)
        if whole is not None:
            self._look_at(words, doubtful, _differ(whole, self._ground))

    def _look_at(self, words: Sequence[Print], doubtful: list[int], ink: np.ndarray) -> None:
        """A word is shown if it has ink of its own, or lies on a scan of itself."""
        boxes = self._areas([word.box for word in words], 0)
        glyphs = [_glyph(self._text, words[n].middle) for n in doubtful]
        letters = self._areas(glyphs, 1)
        layers = np.zeros_like(self._ground)
        for box in boxes:
            layers[box] += 1
        crowded = layers > 1
        for n, glyph, letter in zip(doubtful, glyphs, letters, strict=True):
            word, box = words[n], boxes[n]
            has_ink = bool(np.count_nonzero(ink[letter]))
            if word.is_painted and glyph[3] - glyph[1] < 0.05:
                inked = ink[box].size > 0  # its font is missing here, so nothing is drawn
            elif has_ink and np.count_nonzero(crowded[letter]):
                inked = self._is_drawn_alone(word, letter)
            else:
                inked = has_ink
            if inked or has_ink or _share(ink[box]) > DETAIL:
                self.sights[n] = "shown" if inked else "replaced"
            else:
                self.sights[n] = "shown" if _has_detail(self._ground[box]) else "blank"
                self._scanned += self.sights[n] == "shown"
        unpainted = sum(not word.is_painted for word in words)
        if self.has_image and unpainted > max(len(words) / 2, 2 * self._scanned):  # OCR out of line
            for n in doubtful:
                self.sights[n] = self.sights[n] if words[n].is_painted else "shown"

    def rules(self) -> np.ndarray:
        """(4, N) the corners of straight edges, which lines and shaded cells have."""
        if self._scanned or self._ground.min() == 255:  # a scan's letters have edges too
            return np.zeros((4, 0))
        y, x0, x1 = _stretches(_differ(self._ground[1:], self._ground[:-1]))
        x, y0, y1 = _stretches(_differ(self._ground[:, 1:], self._ground[:, :-1]).T)
        left, bottom, right, top = np.hstack([[x0, y + 1, x1, y + 1], [x + 1, y1, x + 1, y0]])
        corners = np.array([left, -bottom, right, -top]) / self._scale
        return corners + [[self._left], [self._top]] * 2

    def _is_drawn_alone(self, word: Print, area: Area) -> bool:
        text_object = raw.FPDFText_GetTextObject(self._text, word.middle)
        raw.FPDFPageObj_SetIsActive(text_object, True)
        alone = self._drawn(area)
        raw.FPDFPageObj_SetIsActive(text_object, False)
        return bool(_differ(alone, self._ground[area]).any())

    def _areas(self, boxes: Sequence[Corners], spare: int) -> list[Area]:
        origin = [self._left, self._top] * 2
        pixels = (np.reshape(boxes, (-1, 4)) - origin) * [1, -1, 1, -1] * self._scale
        pixels = np.nan_to_num(pixels).round() + np.array([-1, 1, 1, -1]) * spare
        inside = pixels.clip(0, self._size * 2).astype(int).tolist()
        return [(slice(top, bottom), slice(left, right)) for left, bottom, right, top in inside]

    def _drawn(self, area: Area) -> np.ndarray:
        rows, columns = area
        height, width = rows.stop - rows.start, columns.stop - columns.start
        shades = np.full((height, width), 255, np.uint8)
        bitmap = raw.FPDFBitmap_CreateEx(
            width, height, raw.FPDFBitmap_Gray, shades.ctypes.data, width
        )
        place = -columns.start, -rows.start, *self._size
        raw.FPDF_RenderPageBitmap(bitmap, self._page.raw, *place, 0, raw.FPDF_ANNOT)
        raw.FPDFBitmap_Destroy(bitmap)
        return shades


def is_plain(text_object: Any, colour: Sequence[int]) -> bool:
    """Whether it is filled in a dark colour, and is neither clipped nor in a layer."""
    mode = raw.FPDFTextObj_GetTextRenderMode(text_object)
    is_dark = mode == raw.FPDF_TEXTRENDERMODE_FILL and min(colour[:3]) < 160 and colour[3] == 255
    name, size = (ctypes.c_ushort * 3)(), ctypes.c_ulong()
    for n in range(raw.FPDFPageObj_CountMarks(text_object)):
        raw.FPDFPageObjMark_GetName(raw.FPDFPageObj_GetMark(text_object, n), name, 6, size)
        is_dark &= bytes(name).decode("utf-16-le") != "OC\0"
    is_clipped = raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(text_object)) >= 0
    return is_dark and not (is_clipped or raw.FPDFPageObj_HasTransparency(text_object))


def _lie_open(words: Sequence[Print], shapes: Sequence[Any], page: Any) -> np.ndarray:
    """Whether each is plain and on the page, and meets nothing but thin lines and links."""
    boxes, edges = np.reshape([word.box for word in words], (-1, 4)), page.get_bbox()
    low, high = boxes[:, :2], boxes[:, 2:]
    is_open = ((low >= edges[:2]) & (high <= edges[2:]) & (high > low)).all(axis=1)
    is_open &= np.array([word.is_plain for word in words], bool) & (len(shapes) < MOST_RULES)
    for left, bottom, right, top in _bounds(shapes, page) if is_open.any() else ():
        if min(right - left, top - bottom) > THICKEST_RULE:
            is_open &= ((low >= (right, top)) | (high <= (left, bottom))).any(axis=1)
    return is_open


def _bounds(shapes: Sequence[Any], page: Any) -> Iterator[Sequence[float]]:
    """Of the shapes, and of the page's annotations."""
    sides, box = [ctypes.c_float() for _ in range(4)], raw.FS_RECTF()
    for shape in shapes:
        raw.FPDFPageObj_GetBounds(shape, *sides)
        yield [side.value for side in sides]
    for n in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, n)
        if raw.FPDFAnnot_GetSubtype(annotation) != raw.FPDF_ANNOT_LINK:
            raw.FPDFAnnot_GetRect(annotation, box)
            (left, right), (bottom, top) = (
                sorted((box.left, box.right)),
                sorted((box.bottom, box.top)),
            )
            yield left, bottom, right, top
        raw.FPDFPage_CloseAnnot(annotation)


def _glyph(text: Any, place: int) -> Corners:
    left, right, bottom, top = (ctypes.c_double() for _ in range(4))
    raw.FPDFText_GetCharBox(text, place, left, right, bottom, top)
    return left.value, bottom.value, right.value, top.value


def _objects(parent: Any, count: Any, get: Any) -> Iterator[tuple[Any, int]]:
    for n in range(count(parent)):
        each = get(parent, n)
        yield each, (kind := raw.FPDFPageObj_GetType(each))
        if kind == raw.FPDF_PAGEOBJ_FORM:
            yield from _objects(each, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject)


def _differ(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum(a, b) - np.minimum(a, b) > FAINT


def _has_detail(shades: np.ndarray) -> bool:
    """As letters have, which change both across and down. Lines, boxes and gradients do not."""
    corners = abs(np.diff(np.diff(shades.astype(int), axis=0), axis=1)) > 2 * FAINT
    return _share(corners) > DETAIL


def _share(marked: np.ndarray) -> float:
    return np.count_nonzero(marked) / max(marked.size, 1)


def _stretches(marked: np.ndarray) -> np.ndarray:
    """(3, N) the row, start and end of each long stretch of marked pixels."""
    rows = np.flatnonzero(marked.any(axis=1))
    changes = np.diff(marked[rows], axis=1, prepend=False, append=False)
    row, column = np.divmod(np.flatnonzero(changes), changes.shape[1])
    found = np.array([rows[row[::2]], column[::2], column[1::2]])
    found = found[:, found[2] - found[1] >= SHORTEST_RULE]
    return found[:, np.argsort(found[1] - found[2])[:MOST_RULES]]
