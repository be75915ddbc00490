"""The training questions: several files joined, a holdout, and a fraction of them.

None of these follows `seed`: runs that differ in it are trained and judged on the same questions.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.examples import Example
from qa_lightning.errors import QAError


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


def hold_out(corpus: Corpus, indices: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Split off whole articles, or whole paragraphs if there is one article."""
    examples = [corpus.examples[i] for i in indices]
    groups = [example.article for example in examples]
    if len(set(groups)) < 2:
        groups = [example.context for example in examples]
    sizes = Counter(groups)
    if len(sizes) < 2:
        raise QAError("data.holdout: the training file has one paragraph; give data.dev instead")
    names = list(sizes)
    held, count = set(), 0
    for n in np.random.default_rng(0).permutation(len(names))[:-1]:
        if count >= share * len(indices):
            break
        held.add(names[n])
        count += sizes[names[n]]
    chosen = np.array([group in held for group in groups])
    return indices[~chosen], indices[chosen]


def sample(indices: np.ndarray, count: int) -> np.ndarray:
    """A smaller sample is part of every larger one."""
    return np.sort(np.random.default_rng(0).permutation(indices)[:count])
