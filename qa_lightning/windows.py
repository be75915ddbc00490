"""How a long context is cut into overlapping windows."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

TOKENS_AT_ONCE = 8000  # of a long document; bounds the encoder's memory
LONG = 5000  # characters, which no paragraph of SQuAD reaches
CHARACTERS_A_TOKEN = 5


def most_characters(window: int) -> int:
    """A longer context is read as its best passages. A larger `window` reads more at once."""
    return max(LONG, CHARACTERS_A_TOKEN * window)


class Window(NamedTuple):
    start: int
    stop: int
    keep: slice  # the tokens that take their state from this window, counted in the whole context


def windows(length: int, size: int) -> list[Window]:
    """Windows that overlap by at least a quarter. An overlap is divided at its middle."""
    starts = [*range(0, length - size, size - size // 4), max(0, length - size)]
    cuts = [0, *((a + size + b) // 2 for a, b in pairwise(starts)), length]
    return [
        Window(start, min(start + size, length), slice(*keep))
        for start, keep in zip(starts, pairwise(cuts), strict=True)
    ]


class Layout(NamedTuple):
    """How a batch's B contexts become W windows of S tokens, and how their states are joined."""

    owners: np.ndarray  # (W,) each window's example
    columns: np.ndarray  # (W, S) the places of its tokens in that example's context
    lengths: np.ndarray  # (W,)
    places: np.ndarray  # (B, P) each token's state, among all W·S
    weights: np.ndarray  # (B, W) a question's states are the mean over its windows

    @classmethod
    def of(cls, lengths: list[int], P: int, window: int) -> "Layout":
        B, S = len(lengths), min(window, P)
        cuts = [(row, each) for row in range(B) for each in windows(lengths[row], S)]
        places = np.zeros((B, P), np.int64)
        for n, (row, (start, _, keep)) in enumerate(cuts):
            places[row, keep] = n * S + np.arange(keep.start, keep.stop) - start
        owners, starts, stops = np.array([(row, w.start, w.stop) for row, w in cuts], np.int64).T
        own = owners == np.arange(B)[:, None]
        weights = (own / own.sum(1, keepdims=True)).astype(np.float32)
        return cls(owners, starts[:, None] + np.arange(S), stops - starts, places, weights)

    def groups(self) -> list[slice]:
        """The windows that are encoded together. Contexts that fit one window form one group."""
        W, S = self.columns.shape
        at_once = W if self.places.shape[1] == S else max(1, TOKENS_AT_ONCE // S)
        return [slice(first, first + at_once) for first in range(0, W, at_once)]
