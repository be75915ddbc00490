"""A page's words: each read once, with its superscripts and not if struck out; a form's values."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

import numpy as np

from qa_lightning.documents.layout.runs import Box, Run, joined, level, overlaps, rows_of
from qa_lightning.documents.notation import footnote_mark, superscript

SMALLER = 0.9  # the ratio of a superscript's size, or a note's, to the text's, at most
TOUCHING = 0.15  # font sizes
_BASE = re.compile(r"(?<![\w$€£.,])(10|[kcm]?m|ft)$")  # its exponent is never a footnote's mark


def words_of(pieces: Sequence[Run]) -> list[Run]:
    """Of words that were cut where their style changes, in the order of drawing."""
    rows = rows_of(pieces)
    copies = {copy for row in rows for a, b in pairwise(row) if (copy := _overprinted(a, b))}
    pieces = [piece for piece in pieces if piece not in copies] if copies else pieces
    size = median(piece.size for piece in pieces) if pieces else 0
    notes = {row[0].text: row[0] for row in rows if row[1:] and row[0].size < SMALLER * size}
    marked: set[Run] = set()
    words: list[Run] = []
    for before, piece in pairwise([*pieces[:1], *pieces]):
        if marked and piece in marked:
            words.append(piece._replace(text=footnote_mark(piece.text)))
            continue
        if not words or not _is_attached(before, piece) or before in marked:
            words.append(piece)
            continue
        word, text = words.pop(), piece.text
        if piece.size < SMALLER * word.size and piece.baseline < word.baseline - word.size / 6:
            named = [notes[mark] for mark in text.split(",") if mark in notes]
            if named and named[0].baseline > word.baseline and not _BASE.search(word.text):
                marked.update(named)
                text = footnote_mark(text)
            else:
                text = superscript(word.text, text)
        base = max(word, piece, key=lambda part: part.size)
        whole = joined([word, piece])
        words.append(whole._replace(text=word.text + text, size=base.size, baseline=base.baseline))
    return words


def _overprinted(a: Run, b: Run) -> Run | None:
    """The one that is a copy of the other, or of its start, as for bold type or a shadow."""
    if b.left - a.left > TOUCHING * a.size or abs(a.baseline - b.baseline) > TOUCHING * a.size:
        return None
    return b if a.text.startswith(b.text) else a if b.text.startswith(a.text) else None


def _is_attached(a: Run, b: Run) -> bool:
    """PDFium may put a space on either side of a superscript."""
    if b.drawn == a.last_drawn + 1:
        is_vertical = a.text[-1:] >= "\u3000" and b.text >= "\u3000"  # as Japanese may be
        return is_vertical or abs(a.baseline - b.baseline) < 0.7 * max(a.size, b.size)
    return abs(b.left - a.right) < TOUCHING * a.size and abs(a.size - b.size) > 1 and level(a, b)


def with_fields(runs: Sequence[Run], fields: Sequence[tuple[str, Box]]) -> list[Run]:
    """A value goes on the line of the text beside it, or else after the text just above it."""
    labels, values = list(runs), []
    size = median(run.size for run in runs) if runs and fields else 10
    for text, (left, right, top, bottom) in fields:
        beside = [run.baseline for run in runs if top < run.baseline - run.size / 3 < bottom]
        value = Run(text, left, right, min(beside, default=top + size), size)
        above = [
            n
            for n, run in enumerate(runs)
            if overlaps(run, value) and -run.size / 2 < top - run.baseline < 1.5 * run.size
        ]
        if above and not beside:
            n = max(above, key=lambda n: runs[n].baseline)
            labels[n] = labels[n]._replace(text=f"{labels[n].text.rstrip(':')}: {text}")
        else:
            values.append(value)
    return labels + values


def between_rules(words: list[Run], rules: Sequence[np.ndarray]) -> list[Run]:
    """Each word with its box. `rules` has the left, right, top and bottom of every edge."""
    x0, x1, y0, y1 = rules
    if not words or not len(x0):
        return words
    left, right, baseline, size = np.array([word[1:5] for word in words]).T[..., None]  # (N, 1)
    centre = (left + right) / 2
    beside = (y0 < baseline - 0.7 * size) & (baseline < y1)
    across = (x0 < centre) & (centre < x1) & (y1 - y0 < 1)
    boxes = zip(
        np.where(beside & (x0 < left + 1), x0, -np.inf).max(axis=1).tolist(),
        np.where(beside & (x0 > right - 1), x0, np.inf).min(axis=1).tolist(),
        np.where(across & (y0 < baseline - 0.6 * size), y0, -np.inf).max(axis=1).tolist(),
        # An underline is closer.
        np.where(across & (y0 > baseline + 0.22 * size), y0, np.inf).min(axis=1).tolist(),
        strict=True,
    )
    # A line that strikes words out has two equal edges, and ends where they do.
    through = across & (abs(baseline - 0.3 * size - y0) < 0.2 * size)
    begins = (through & (abs(x0 - left) < size / 2)).any(axis=0)
    ends = (through & (abs(x1 - right) < size / 2)).any(axis=0)
    edges = np.flatnonzero(begins & ends)
    twins = abs(x0[edges] - x0[edges, None]) + abs(x1[edges] - x1[edges, None]) < 1
    twins &= abs(y0[edges] - y0[edges, None]) < 3
    struck = through[:, edges[twins.sum(axis=1) > 1]].any(axis=1)
    return [
        word._replace(text="" if is_struck else word.text, box=Box(*box))
        for word, box, is_struck in zip(words, boxes, struck, strict=True)
    ]
