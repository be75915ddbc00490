"""A long context is read as its best passages. Training's scores and a saved model's share this."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.examples import Example
from qa_lightning.data.text.subwords import Subwords
from qa_lightning.data.text.tokenizer import has_tokens
from qa_lightning.documents.passages import Passage, is_longer
from qa_lightning.documents.ranking import ranking_of

PASSAGES = 5  # that are read for a question
RELEVANCE = 0.5  # what a point of BM25 adds to a passage's log-odds
LONG = 5000  # characters, which no paragraph of SQuAD reaches
CHARACTERS_A_TOKEN = 5


def is_long(context: str, window: int) -> bool:
    """A model that was trained with a larger `window` than the default reads more at once."""
    return is_longer(context, max(LONG, CHARACTERS_A_TOKEN * window)) and has_tokens(context)


@dataclass
class Parts:
    """What is read for some questions: a row for a whole context, or one for each passage."""

    corpus: Corpus  # the questions' own if no context is long, and otherwise one of those rows
    passages: Sequence[Sequence[Passage]]  # of each question; none if its context is read whole

    @classmethod
    def of(
        cls, corpus: Corpus, rows: np.ndarray, window: int, version: int, subwords: Subwords | None
    ) -> "Parts":
        """For the questions in these `rows`. `version` and `subwords` tokenized the corpus."""
        examples, asking = [corpus.examples[row] for row in rows], defaultdict(list)
        for n in np.flatnonzero(corpus.usable[rows]):
            if is_long(examples[n].context, window):
                asking[examples[n].context].append(n)
        passages: list[Sequence[Passage]] = [()] * len(rows)
        if not asking:
            return cls(corpus, passages)
        for context, questions in asking.items():
            ranking = ranking_of(context)
            for n in questions:
                passages[n] = ranking.best(examples[n].question, PASSAGES)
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

    def __iter__(self) -> Iterator[tuple[range, Sequence[Passage], list[float]]]:
        """Each question's rows, its passages, and their log-probabilities by BM25."""
        first = 0
        for best in self.passages:
            scores = RELEVANCE * np.array([passage.relevance for passage in best] or [0.0])
            priors = scores - np.logaddexp.reduce(scores)
            yield range(first, first + len(priors)), best, priors.tolist()
            first += len(priors)


def _asked_of(passage: Passage, example: Example) -> Example:
    """It keeps the answer's place if that lies in the passage, so that it has a loss."""
    span = passage.in_text(*example.span) if example.span else None
    return replace(example, context=passage.text, span=span)
