"""A long context is read as its best passages. Training's scores and a saved model's share this."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.examples import Example
from qa_lightning.data.text.subwords import Subwords
from qa_lightning.data.text.tokenizer import has_tokens
from qa_lightning.data.vectors.subword_table import SubwordTable
from qa_lightning.documents.passages import Passage, is_longer
from qa_lightning.documents.ranking import Ranking, ranking_of
from qa_lightning.scoring.competition import Answer, Reading
from qa_lightning.windows import most_characters

PASSAGES = 5  # that are read for a question
RELEVANCE = 0.5  # what a point of BM25 adds to a passage's log-odds
# What a search adds to the log-odds that documents hold the answer: for the best passage's match,
# for the logarithm of their number, as more passages tempt more, and as a constant.
# `python -m reproduce.folders builtin` fits them on the articles that the built-in reader held out.
EVIDENCE = 6.29, -0.55, 0.96


def is_long(context: str, window: int) -> bool:
    return is_longer(context, most_characters(window)) and has_tokens(context)


@dataclass
class Parts:
    """What is read for some questions: a row for a whole context, or one for each passage."""

    corpus: Corpus  # the questions' own if no context is long, and otherwise one of those rows
    passages: Sequence[Sequence[Passage]]  # of each question; none if its context is read whole

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        rows: np.ndarray,
        window: int,
        version: int,
        subwords: Subwords | None,
        table: SubwordTable | None,
        rankings: Mapping[str, Ranking] = {},
    ) -> "Parts":
        """For the questions in these `rows`. `version` and `subwords` tokenized the corpus.

        `table` helps the search. A context that is a key of `rankings` stands for the documents
        that are ranked there.
        """
        examples, asking = [corpus.examples[row] for row in rows], defaultdict(list)
        for n in np.flatnonzero(corpus.usable[rows]):
            if examples[n].context in rankings or is_long(examples[n].context, window):
                asking[examples[n].context].append(n)
        passages: list[Sequence[Passage]] = [()] * len(rows)
        if not asking:
            return cls(corpus, passages)
        for context, questions in asking.items():
            ranking = rankings.get(context) or ranking_of(context)
            for n in questions:
                passages[n] = ranking.best(examples[n].question, PASSAGES, table)
        return cls.of_passages(examples, passages, version, subwords)

    @classmethod
    def of_passages(
        cls,
        examples: Sequence[Example],
        passages: Sequence[Sequence[Passage]],
        version: int,
        subwords: Subwords | None,
    ) -> "Parts":
        read: list[Example] = []
        for example, best in zip(examples, passages, strict=True):
            read += [_asked_of(passage, example) for passage in best] or [example]
        return cls(Corpus.of(read, Counter(), version, subwords), passages)

    def reach(self, rows: np.ndarray) -> list[np.ndarray]:
        """For each token of these rows, how many tokens are left of its unit. Others have none."""
        if not self._passages_of_files:
            return []
        found = []
        for row in rows.tolist():
            first, length = self.corpus.context[row]
            starts, most = self.corpus.offsets[first : first + length, 0], np.arange(length, 0, -1)
            if passage := self._passages_of_files.get(row):
                most[:] = 0
                for low, high in starts.searchsorted(passage.units):
                    most[low:high] = np.arange(high - low, 0, -1)
            found.append(most)
        return found

    @functools.cached_property
    def _passages_of_files(self) -> dict[int, Passage]:
        """By row. A context that is given as a string is searched as in training's scores."""
        found: dict[int, Passage] = {}
        first = 0
        for best in self.passages:
            found |= dict(enumerate(best, first)) if are_of_files(best) else {}
            first += len(best) or 1
        return found

    def by_question(self, rows: Sequence[Reading]) -> Iterator[tuple[list[Reading], list[float]]]:
        """Each question's readings of its `rows`, and their log-odds by the search alone."""
        first = 0
        for best in self.passages:
            priors = _priors(best) if best else [0.0]
            found = list(rows[first : first + len(priors)])
            yield (list(map(_placed, found, best)) if best else found), priors
            first += len(priors)


def are_of_files(best: Sequence[Passage]) -> bool:
    """Whether a question was asked of documents, and not of a context that was given with it."""
    return bool(best and best[0].document.source)


def evidence(best: Passage) -> tuple[float, float, float]:
    """What `EVIDENCE` weighs."""
    return best.match, math.log(best.among), 1.0


def _priors(best: Sequence[Passage]) -> list[float]:
    scores = RELEVANCE * np.array([passage.relevance for passage in best])
    lead = np.dot(EVIDENCE, evidence(best[0])) if are_of_files(best) else 0
    return (scores - np.logaddexp.reduce(scores) + lead).tolist()


def _placed(reading: Reading, passage: Passage) -> Reading:
    """With its answers' offsets in the whole document, and that document's name and page."""
    document, answers = passage.document, []
    for answer in reading.answers:
        if answer.text and answer.end > len(passage.opening):  # a greedy one may lie in the name
            start, end = passage.in_document(answer.start, answer.end)
            where = document.source or None, document.page_at(start)
            answers.append(Answer(document.text[start:end], start, end, answer.score, *where))
    return Reading(answers, reading.odds)


def _asked_of(passage: Passage, example: Example) -> Example:
    """It keeps the answer's place if that lies in the passage, so that it has a loss."""
    span = passage.in_text(*example.span) if example.span else None
    return replace(example, context=passage.text, span=span)
