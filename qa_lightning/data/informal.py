"""Questions as people type them into a search box."""

from dataclasses import replace

import numpy as np

from qa_lightning.data.corpus import Corpus


def with_informal_questions(corpus: Corpus, indices: np.ndarray, fraction: float) -> Corpus:
    """That fraction of the questions at `indices` loses its capitals and its question mark.

    Only their tokens change, so a teacher still reads them as they were written.
    """
    if not fraction:
        return corpus
    numbers = {word: n for n, word in enumerate(corpus.words)}
    lower = np.array([numbers.setdefault(word.lower(), len(numbers)) for word in corpus.words])
    tokens, questions = corpus.tokens.copy(), corpus.question.copy()
    for n in indices[np.random.default_rng(2).random(len(indices)) < fraction]:
        first, length = questions[n]
        tokens[first : first + length] = lower[tokens[first : first + length]]
        if length > 1 and tokens[first + length - 1] == numbers.get("?"):
            questions[n, 1] -= 1
    return replace(corpus, words=list(numbers), tokens=tokens, question=questions)
