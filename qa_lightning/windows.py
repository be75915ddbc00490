"""How a long context is cut into overlapping windows."""

from itertools import pairwise
from typing import NamedTuple

TOKENS_AT_ONCE = 8000  # of a long document; bounds the encoder's memory


class Window(NamedTuple):
    start: int
    stop: int
    keep: slice  # the tokens that take their state from this window, counted in the whole context


def windows(length: int, size: int) -> list[Window]:
    """Windows that overlap by at least a quarter. An overlap is shared out at its middle."""
    starts = [*range(0, length - size, size - size // 4), max(0, length - size)]
    cuts = [0, *((a + size + b) // 2 for a, b in pairwise(starts)), length]
    return [
        Window(start, min(start + size, length), slice(*keep))
        for start, keep in zip(starts, pairwise(cuts), strict=True)
    ]
