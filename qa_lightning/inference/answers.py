"""Which of a question's answers are given, and checks of the arguments that ask for them."""

from collections.abc import Sequence
from numbers import Integral, Real

from qa_lightning.errors import QAError
from qa_lightning.scoring.competition import Answer as Answer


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
