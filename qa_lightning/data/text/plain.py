"""A text as it is read: without line ends, indents, soft hyphens or ligatures, and composed."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import regex

# The scripts that put no spaces between words, as a character class of the `regex` library.
WITHOUT_SPACES = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
LINE_END = r"(?>\r?\r?\n|\r)"
LIGATURES = "\ufb00\ufb01\ufb02\ufb03\ufb04\ufb05\ufb06\u0132\u0133"
SUSPENDED = r"(?:and|or|to)\s"  # after the first hyphen of "pre- and post-war"
WRAP = rf"[ \t]*+{LINE_END}[ \t]*+"

_ANY = re.compile(rf"[^\S ]|  |[\xad\u2060{LIGATURES}]")
SPACELESS = rf"(?:{WITHOUT_SPACES}|[、。，])"
_TYPESET = regex.compile(
    rf"(?=[\s\xad\u2060{LIGATURES}])(?!(?<=\S) \S)"
    rf"(?:\xad{WRAP}(?=\w)|[\xad\u2060]|\A\s++|\s++\Z"
    rf"|(?<=\w-){WRAP}(?=\w)(?!{SUSPENDED})|(?<={SPACELESS}){WRAP}(?={SPACELESS})"
    rf"|(?P<space>\s++)|(?P<ligature>[{LIGATURES}]))"
)
# Python sorts a run of combining marks in quadratic time. No language has a run this long.
_LONG_RUN = regex.compile(r"(\p{M}{32,})")


class Plain(NamedTuple):
    text: str
    kept: np.ndarray  # (stretches, 3) each one's start here, and its start and end in the original

    def original(self, at: np.ndarray | int) -> np.ndarray:
        """Where the characters `at` stood. Both letters of a ligature stood in one place."""
        here, start, end = self.kept[self.kept[:, 0].searchsorted(at, "right") - 1].T
        return np.minimum(start + at - here, end)

    def slices(self, offsets: np.ndarray) -> np.ndarray:
        """(N, 2) slices of this text as slices of the original."""
        start, end = offsets.T
        first, last = self.original(start), self.original(np.maximum(start, end - 1))
        return np.stack([first, np.where(end > start, last + 1, first)], 1)


def is_plain(text: str) -> bool:
    return not (_ANY.search(text) or text.startswith(" ") or text.endswith(" "))


def plain(text: str) -> Plain:
    """White space becomes one space, but nothing at either end or inside a broken word."""
    parts, kept, here, start = [], [], 0, 0
    for found in () if is_plain(text) else _TYPESET.finditer(text):
        replacement = ""
        if found["space"]:
            replacement = " "
        elif found["ligature"]:
            replacement = unicodedata.normalize("NFKC", found[0])
        parts += [text[start : found.start()], replacement]
        kept.append((here, start, found.start()))
        here, start = here + found.start() - start + len(replacement), found.end()
    kept.append((here, start, len(text)))
    return Plain("".join([*parts, text[start:]]), np.array(kept, order="F"))


def normal_form(text: str) -> str:
    """Unicode's composed form, in linear time."""
    if len(text) < 32:
        return unicodedata.normalize("NFC", text)
    pieces = _LONG_RUN.split(text)
    pieces[::2] = [unicodedata.normalize("NFC", piece) for piece in pieces[::2]]
    return "".join(pieces)
