"""Which of a question's answers are given, the text around one, and checks of their arguments."""

import re
from collections.abc import Sequence
from numbers import Integral, Real

from qa_lightning.documents.collection import Documents
from qa_lightning.errors import QAError
from qa_lightning.scoring.competition import Answer as Answer

# Not after an initial or a title, nor before a small letter.
SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b[DMS][rst])[.!?][\"”’)]?\s+(?![a-z\s])|[。！？]|\n\s*\n|\f"
)


def without_repeats(answers: Sequence[Answer], top: int, distinct: bool) -> list[Answer]:
    """The first `top`. Passages overlap, so two may give one span, or spans that touch."""
    kept: dict[tuple[str | None, int, int], Answer] = {}
    for a in answers:
        touching = (
            b.source == a.source and a.start < b.end and b.start < a.end for b in kept.values()
        )
        if len(kept) < top and not (distinct and any(touching)):
            kept.setdefault((a.source, a.start, a.end), a)
    return list(kept.values())


def check_count(name: str, count: object) -> None:
    if not isinstance(count, Integral) or isinstance(count, bool) or count < 1:
        raise QAError(f"{name}={count!r}: expected a whole number, at least 1")


def check_probability(name: str, given: object) -> None:
    if given is not None and not (isinstance(given, Real) and 0 <= float(given) <= 1):
        raise QAError(f"{name}={given!r}: expected a probability, from 0 to 1")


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
