"""Joins several training files into one corpus."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.examples import Example


def joined(corpora: Sequence[Corpus]) -> Corpus:
    """All their questions, in order."""
    if len(corpora) == 1:
        return corpora[0]
    numbers: dict[str, int] = {}
    tokens, contexts, questions, before = [], [], [], 0
    for corpus in corpora:
        renumbered = [numbers.setdefault(word, len(numbers)) for word in corpus.words]
        tokens.append(np.array(renumbered, np.int32)[corpus.tokens])
        contexts.append(corpus.context + np.array([before, 0]))
        questions.append(corpus.question + np.array([before, 0]))
        before += len(corpus.tokens)
    return Corpus(
        examples=_examples(corpora),
        notes=Counter(),
        words=list(numbers),
        tokens=np.concatenate(tokens),
        offsets=np.concatenate([corpus.offsets for corpus in corpora]),
        context=np.concatenate(contexts),
        question=np.concatenate(questions),
        answer=np.concatenate([corpus.answer for corpus in corpora]),
    )


def _examples(corpora: Sequence[Corpus]) -> list[Example]:
    """Two files may use the same ids, so each id is prefixed with its file's number.

    A paragraph keeps the article of the first file that has it. Otherwise a holdout could take it
    from one file while the model trains on it in another.
    """
    articles: dict[str, str] = {}
    return [
        replace(e, id=f"{number}/{e.id}", article=articles.setdefault(e.context, e.article))
        for number, corpus in enumerate(corpora, start=1)
        for e in corpus.examples
    ]
