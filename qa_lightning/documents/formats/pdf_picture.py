"""What a PDF's page shows. PDFium draws it with its text and without, and the two are compared."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from pypdfium2 import raw

SCALE = 1.5  # pixels to a point
MOST_PIXELS = 3000  # on a side
FAINT = 5  # of 255 shades; a smaller difference is not seen
DETAIL = 0.05  # of a word's pixels, at least
SHORTEST_RULE = 12  # pixels
MOST_RULES = 2000  # in one direction; a photograph has edges without end
Corners = tuple[float, float, float, float]  # left, bottom, right, top, as the PDF counts
Area = tuple[slice, slice]
Sight = Literal["shown", "blank", "replaced"]  # the last by other text


class Print(NamedTuple):
    """Where a word is drawn, and how."""

    box: Corners
    letter: Corners  # of its middle letter, whose ink stands for the word's
    place: int  # of that letter in the page's text
    is_painted: bool  # unlike the text that OCR lays over a scan


class Picture:
    """It leaves the page's text switched off, so `text` is to be loaded first."""

    def __init__(self, page: Any, text: Any) -> None:
        self._page, self._text = page, text
        self._left, bottom, right, self._top = page.get_bbox()
        width, height = right - self._left, self._top - bottom
        self._scale = min(SCALE, MOST_PIXELS / max(width, height, 1))
        self._size = math.ceil(width * self._scale) or 1, math.ceil(height * self._scale) or 1
        everything = np.s_[0 : self._size[1], 0 : self._size[0]]
        whole = self._drawn(everything)
        self.has_image, self._scanned = False, 0  # words
        for each, kind in _objects(page.raw, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject):
            self.has_image |= kind == raw.FPDF_PAGEOBJ_IMAGE
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                raw.FPDFPageObj_SetIsActive(each, False)
        self._ground = self._drawn(everything)
        self._ink = _differ(whole, self._ground)

    def sights(self, words: Sequence[Print]) -> list[Sight]:
        """A word is shown if it has ink of its own, or lies on a scan of itself."""
        boxes = self._areas([word.box for word in words], 0)
        letters = self._areas([word.letter for word in words], 1)
        layers = np.zeros_like(self._ground)
        for box in boxes:
            layers[box] += 1
        crowded = layers > 1
        sights: list[Sight] = []
        for word, box, letter in zip(words, boxes, letters, strict=True):
            has_ink = bool(np.count_nonzero(self._ink[letter]))
            if word.is_painted and word.letter[3] - word.letter[1] < 0.05:
                inked = self._ink[box].size > 0  # its font is missing here, so nothing is drawn
            elif has_ink and np.count_nonzero(crowded[letter]):
                inked = self._is_drawn_alone(word, letter)
            else:
                inked = has_ink
            if inked or has_ink or _share(self._ink[box]) > DETAIL:
                sights.append("shown" if inked else "replaced")
            else:
                sights.append("shown" if _has_detail(self._ground[box]) else "blank")
                self._scanned += sights[-1] == "shown"
        unpainted = sum(not word.is_painted for word in words)
        if self.has_image and unpainted > max(len(words) / 2, 2 * self._scanned):  # OCR out of line
            return [
                x if word.is_painted else "shown" for word, x in zip(words, sights, strict=True)
            ]
        return sights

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
        text_object = raw.FPDFText_GetTextObject(self._text, word.place)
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
