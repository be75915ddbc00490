"""What the token features and the character encoder need to know of a word's spelling."""

import functools
import re
from zlib import crc32

from qa_lightning.data.text.stems import stem


@functools.lru_cache(maxsize=30_000)
def traits(word: str) -> tuple[int, ...]:
    """Hashes of its three forms (as written, lower case, stemmed), five flags of its shape, and
    sixteen bytes: all of a short word's and then zeros, or a long word's first and last eight.
    """
    letters = word.encode(errors="surrogatepass")
    forms = word, word.lower(), stem(word)
    return (
        *(crc32(form.encode(errors="surrogatepass")) for form in forms),
        word[0].isupper(),
        word.isupper() and len(word) > 1,
        any(map(str.isdigit, word)),
        bool(re.fullmatch(r"\d+([.,]\d+)*", word)),
        bool(re.fullmatch(r"(1\d|20)\d\ds?", word)),  # a year or a decade
        *(letters[:8] + letters[8:][-8:]).ljust(16, b"\0"),
    )
