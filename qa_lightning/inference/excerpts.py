"""The text around an answer, for showing it."""

import re

from qa_lightning.documents.collection import Documents
from qa_lightning.inference.answers import Answer

# Not after an initial or a title, nor before a small letter.
SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b[DMS][rst])[.!?][\"”’)]?\s+(?![a-z\s])|[。！？]|\n\s*\n|\f"
)
PARAGRAPH_END = re.compile(r"\n\s*\n|\f")


def around(
    answer: Answer, read: str | Documents, end: re.Pattern[str], most: int
) -> tuple[str, str]:
    """What stands before it and after it, up to the nearest `end` or `most` characters."""
    text = read if isinstance(read, str) else read.text(answer.source or "")
    low, high = max(0, answer.start - most), answer.end + most
    ends = (found.end() for found in end.finditer(text, low, answer.start + 1))
    first = max((at for at in ends if at <= answer.start), default=low)
    found = end.search(text, max(answer.start, answer.end - 1), high)
    before, after = text[first : answer.start], text[answer.end : found.end() if found else high]
    return before.lstrip(), after.rstrip()
