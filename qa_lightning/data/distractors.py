"""Paragraphs that are like a question but lack its answer."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from qa_lightning.data.corpus import Corpus

SPARE = 3  # they are drawn from this many more of the most similar, so that not all are the hardest
FEWEST, MOST = 10, 300  # paragraphs that are compared with a question


def find_distractors(corpus: Corpus, indices: np.ndarray, count: int) -> np.ndarray:
    """(pairs, 2): a question of `indices`, and another of them whose paragraph distracts from it.

    Similarity is the summed inverse document frequency of the question's words in a paragraph.
    """
    lower = np.unique(np.array([w.lower() for w in corpus.words], object), return_inverse=True)[1]
    random, pairs = np.random.default_rng(0), []

    def words(run: np.ndarray) -> np.ndarray:
        return lower[corpus.tokens[run[0] : run[0] + run[1]]]

    for pool in _pools(corpus, indices, FEWEST + count):
        has = np.zeros((len(lower), len(pool)), bool)
        for column, asked in enumerate(pool):
            has[words(corpus.context[asked[0]]), column] = True
        lengths = corpus.context[[asked[0] for asked in pool], 1]
        texts = [corpus.examples[asked[0]].context.lower() for asked in pool]
        for own, asked in enumerate(pool):
            for i in asked:
                if not (answers := [answer.lower() for answer in corpus.examples[i].answers]):
                    continue
                shared = has[words(corpus.question[i])]
                similarity = np.log((len(pool) + 1) / (shared.sum(1) + 1)) @ shared
                similarity /= 1.3 + 0.9 * lengths / lengths.mean()  # as BM25 does
                closest: list[int] = []
                for other in np.argsort(-similarity, kind="stable").tolist():
                    if other != own and not any(answer in texts[other] for answer in answers):
                        closest.append(other)
                    if len(closest) == count + SPARE:
                        break
                pairs += [(i, pool[other][0]) for other in random.permutation(closest)[:count]]
    return np.array(pairs, np.int64).reshape(-1, 2)


def with_unrelated(corpus: Corpus, pairs: np.ndarray, fraction: float) -> np.ndarray:
    """The `pairs`, of which that fraction gets a random paragraph of another article instead."""
    random, pairs = np.random.default_rng(1), pairs.copy()
    for n in np.flatnonzero(random.random(len(pairs)) < fraction):
        other = random.choice(pairs[:, 0])
        asked, read = corpus.examples[pairs[n, 0]], corpus.examples[other]
        has_answer = any(answer.lower() in read.context.lower() for answer in asked.answers)
        if asked.article != read.article and not has_answer:
            pairs[n, 1] = other
    return pairs


def _pools(corpus: Corpus, indices: np.ndarray, fewest: int) -> Iterator[list[list[int]]]:
    """Each article's paragraphs, as their questions. Short articles are joined, long ones cut."""
    articles: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for i in indices.tolist():
        articles[corpus.examples[i].article][corpus.context[i, 0]].append(i)
    pools: list[list[list[int]]] = [[]]
    for paragraphs in articles.values():
        if len(pools[-1]) >= fewest:
            pools.append([])
        pools[-1] += paragraphs.values()
    if len(pools) > 1 and len(pools[-1]) < fewest:
        pools[-2:] = [pools[-2] + pools[-1]]
    for pool in pools:
        parts = math.ceil(len(pool) / max(MOST, 2 * fewest))
        for n in range(parts):
            yield pool[n * len(pool) // parts : (n + 1) * len(pool) // parts]
