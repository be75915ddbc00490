"""An answer, and how spans from one or more passages compete with each other and with none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import NamedTuple

from qa_lightning.errors import QAError
from qa_lightning.scoring.abstaining import Rule, whereabouts


@dataclass(frozen=True)
class Answer:
    """`text` is `context[start:end]`, and `score` is its probability. No answer has no text.

    An answer from documents has a `source`, its file, and from a PDF a `page`, counted from 1.
    """

    text: str
    start: int
    end: int
    score: float
    source: str | None = None
    page: int | None = None


NO_ANSWER = Answer("", 0, 0, 0.0)


class Reading(NamedTuple):
    """What a model makes of one passage."""

    answers: list[Answer]  # the best, with their probabilities given that it holds one
    odds: float | None  # the log-odds that it does, if the model can abstain


def compete(
    readings: Sequence[Reading],
    priors: Sequence[float],
    min_score: float | None,
    rule: Rule,
    rank_empty: bool = False,
) -> list[Answer]:
    """One of the passages holds the answer, or none does. `priors` are their log-probabilities.

    The empty answer comes alone, where the model abstains or no answer reaches `min_score`. With
    `rank_empty`, it stands in front of the first answer that the model would rather not give.
    """
    if not any(each.answers for each in readings):  # nothing could be read
        return [NO_ANSWER]
    holding, none = whereabouts([each.odds for each in readings], priors)
    found = [
        replace(answer, score=answer.score * probability)
        for each, probability in zip(readings, holding, strict=True)
        for answer in each.answers
    ]
    found.sort(key=lambda answer: -answer.score)
    empty = replace(NO_ANSWER, score=none)
    kept = [answer for answer in found if answer.score >= (min_score or 0)]
    given = sum(not rule.abstains(answer.score, none) for answer in kept)
    if rank_empty and given < len(kept):
        return [*kept[:given], empty, *kept[given:]]
    return kept if given else [empty]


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
