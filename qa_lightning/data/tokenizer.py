"""Text to tokens that remember where they stood."""

import unicodedata
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from nltk.tokenize import PunktSentenceTokenizer, RegexpTokenizer

from qa_lightning.errors import QAError

# Checkpoints record this. A change to the pattern or to `words` needs a new version.
SETTINGS = {"name": "regexp", "version": 1}
LONGEST_CONTEXT = 600_000
LONGEST_QUESTION = 1_000

# NLTK compiles this with the `regex` package, whose \w keeps a decomposed accent in its word.
_TOKENIZER = RegexpTokenizer(
    r"\d+(?:[.,]\d+)+"  # 3.5 and 1,000, as in GloVe
    r"|(?<=\w)['’]s\b"
    r"|\w+"
    r"|[^\s\x00-\x1f\u200b\ufeff]\p{M}*"
)
_SENTENCES = PunktSentenceTokenizer()  # untrained, so it needs no download


class Tokenized(NamedTuple):
    words: list[str]  # spelt for looking up: accents composed, apostrophes straight
    offsets: np.ndarray  # (T, 2) each token's slice of the text


def tokenize(text: str, what: str = "the text", limit: int = LONGEST_CONTEXT) -> Tokenized:
    spans = list(islice(_TOKENIZER.span_tokenize(text), limit + 1))
    if not spans:
        raise QAError(f"{what} is empty")
    if len(spans) > limit:
        raise QAError(f"{what} has more than {limit:,} tokens, the limit; split it")
    words = [text[start:end] for start, end in spans]
    if not text.isascii():
        words = [unicodedata.normalize("NFC", word).replace("’", "'") for word in words]
    offsets = np.fromiter(chain.from_iterable(spans), np.int32, 2 * len(spans))
    return Tokenized(words, offsets.reshape(-1, 2))


def covering_tokens(offsets: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """The first and last token that the characters from `start` up to `end` touch."""
    first = offsets[:, 1].searchsorted(start, side="right")
    return int(first), int(offsets[:, 0].searchsorted(end)) - 1


def sentence_around(context: str, span: tuple[int, int]) -> tuple[int, int]:
    """The sentences that `span` touches."""
    start, end = span
    # Only the neighbourhood is split, so that a long document costs no more than a short one.
    base = max(0, start - 2000)
    sentences = _SENTENCES.span_tokenize(context[base : end + 2000])
    touched = [
        (a + base, b + base) for a, b in sentences if a + base <= end - 1 and start < b + base
    ]
    return (min(touched[0][0], start), max(touched[-1][1], end)) if touched else span
