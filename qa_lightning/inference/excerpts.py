"""The text around an answer, for showing it."""

import re

from qa_lightning.documents.collection import Documents
from qa_lightning.scoring.competition import Answer

# Not after an initial or a title, nor before a small letter.
SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b[DMS][rst])[.!?][\"”’)]?\s+(?![a-z\s])|[。！？]|\n\s*\n|\f"
)


def around(answer: Answer, read: str | Documents, most: int, least: int = 0) -> tuple[str, str]:
    """What stands before it and after it.

    Each side has `least` characters and the rest of their sentence, but no more than `most`.
    """
    text = read if isinstance(read, str) else read.text(answer.source or "")
    low, high = max(0, answer.start - most), answer.end + most
    ends = (found.end() for found in SENTENCE_END.finditer(text, low, answer.start + 1))
    first = max((at for at in ends if at <= answer.start - least), default=low)
    found = SENTENCE_END.search(text, max(answer.start, answer.end - 1) + least, high)
    before, after = text[first : answer.start], text[answer.end : found.end() if found else high]
    return before.lstrip(), after.rstrip()
