"""An answer, and how spans from one or more passages compete with each other and with none."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from qa_lightning.data.corpus import Corpus
from qa_lightning.scoring.abstaining import Rule, whereabouts
from qa_lightning.scoring.steps import IMPOSSIBLE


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

    @classmethod
    def of(
        cls, corpus: Corpus, row: int, spans: Iterable[tuple[int, int, float]], odds: float | None
    ) -> "Reading":
        """Each span is a first token, a last token and a log-probability."""
        answers, context = [], corpus.examples[row].context
        for first, last, log_p in spans:
            if log_p > IMPOSSIBLE / 2:
                start, end = corpus.characters(row, first, last)
                answers.append(Answer(context[start:end], start, end, math.exp(log_p)))
        return cls(answers, odds)


def compete(
    readings: Sequence[Reading],
    priors: Sequence[float],
    min_score: float | None,
    rule: Rule,
    rank_empty: bool = False,
) -> list[Answer]:
    """One of the passages holds the answer, or none does. `priors` are their log-odds, unread.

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
