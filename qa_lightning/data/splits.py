"""A holdout and a fraction of the training questions.

Neither follows `seed`: runs that differ in their seed are trained and judged on the same questions.
"""

from collections import Counter

import numpy as np

from qa_lightning.data.corpus import Corpus
from qa_lightning.errors import QAError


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
