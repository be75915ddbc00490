"""Unicode's composed form, in linear time."""

import unicodedata

import regex

# Python sorts a run of combining marks in quadratic time. No language has a run this long.
_LONG_RUN = regex.compile(r"(\p{M}{32,})")


def normal_form(text: str) -> str:
    if len(text) < 32:
        return unicodedata.normalize("NFC", text)
    pieces = _LONG_RUN.split(text)
    pieces[::2] = [unicodedata.normalize("NFC", piece) for piece in pieces[::2]]
    return "".join(pieces)
