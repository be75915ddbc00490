"""Text to tokens that remember where they stood."""

import unicodedata
from bisect import bisect_left, bisect_right
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import regex

from qa_lightning.data.text.plain import is_plain, normal_form, plain
from qa_lightning.data.text.subwords import Subwords
from qa_lightning.errors import QAError

# Checkpoints record the version. A change to a pattern or to `words` needs a new one.
VERSION = 2
LONGEST_CONTEXT = 5_000_000
LONGEST_QUESTION = 1_000

# Unlike that of `re`, this \w keeps a decomposed accent in its word.
_SHARED = r"\d+(?:[.,]\d+)+|(?<=\w)['’]s\b"  # 3.5, 1,000 and 's, as in GloVe
_TOKENIZERS = {
    1: regex.compile(rf"{_SHARED}|\w+|[^\s\x00-\x1f\u200b\ufeff]\p{{M}}*"),
    # A soft hyphen or a word joiner stays inside its word, even at the end of a line.
    2: regex.compile(
        rf"{_SHARED}|\w+(?:(?:\xad\r?\n|[\xad\u2060]+)\w+)*"
        r"|[^\s\x00-\x1f\xad\u200b\u2060\ufeff]\p{M}*"
    ),
}
_LIGATURES_AND_WIDE = (*range(0xFB00, 0xFB07), 0x132, 0x133, *range(0xFF01, 0xFF5F))
_RESPELT = {1: {ord("’"): "'"}}
_RESPELT[2] = (
    _RESPELT[1]
    | dict.fromkeys(map(ord, "\xad\u2060\r\n"), "")
    | {code: unicodedata.normalize("NFKC", chr(code)) for code in _LIGATURES_AND_WIDE}
)


class Tokenized(NamedTuple):
    words: list[str]  # spelt for looking up: accents composed, apostrophes straight, no ligatures
    offsets: np.ndarray  # (T, 2) each token's slice of the text


def settings(version: int) -> dict[str, str | int]:
    """As a checkpoint stores them."""
    return {"name": "regexp", "version": version}


def is_known(stored: object) -> bool:
    return stored in [settings(version) for version in _TOKENIZERS]


def tokenize(
    text: str,
    what: str = "the text",
    limit: int = LONGEST_CONTEXT,
    version: int = VERSION,
    subwords: Subwords | None = None,
) -> Tokenized:
    """A transformer's `subwords` divide the scripts that have no spaces."""
    if version > 1 and not is_plain(text):
        seen = plain(text)
        words, offsets = _tokenize(seen.text, what, limit, version, subwords)
        return Tokenized(words, seen.slices(offsets).astype(np.int32))
    return _tokenize(text, what, limit, version, subwords)


def _tokenize(
    text: str, what: str, limit: int, version: int, subwords: Subwords | None
) -> Tokenized:
    spans = [found.span() for found in islice(_TOKENIZERS[version].finditer(text), limit + 1)]
    if not spans:
        raise QAError(f"{what} is empty")
    offsets = np.fromiter(chain.from_iterable(spans), np.int32, 2 * len(spans)).reshape(-1, 2)
    if subwords and len(spans) <= limit:
        spans = (offsets := subwords.cut(text, offsets)).tolist()
    if len(spans) > limit:
        raise QAError(f"{what} has more than {limit:,} tokens, the limit; split it")
    words = [text[start:end] for start, end in spans]
    if not text.isascii():
        words = [w if w.isascii() else respelt(normal_form(w), version) or w for w in words]
    return Tokenized(words, offsets)


def check_not_empty(text: str, what: str) -> None:
    if not has_tokens(text):
        raise QAError(f"{what} is empty")


def has_tokens(text: str) -> bool:
    return bool(_TOKENIZERS[VERSION].search(text))


def respelt(word: str, version: int = VERSION) -> str:
    return word.translate(_RESPELT[version])


def covering_tokens(offsets: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """The first and last token that the characters from `start` up to `end` touch."""
    # Not `searchsorted`, which would copy the column each time.
    return bisect_right(offsets[:, 1], start), bisect_left(offsets[:, 0], end) - 1
