"""Paragraphs that are like a question but lack its answer."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from qa_lightning.data.corpus import Corpus

SPARE = 3  # they are drawn from this many more of the most similar, so that not all are the hardest
FEWEST, MOST = 10, 300  # paragraphs that are compared with a question


class Search:
    """Among some `paragraphs`, each of which is named by one of its questions.

    Similarity is the summed inverse document frequency of the question's words in a paragraph.
    """

    def __init__(self, corpus: Corpus, terms: np.ndarray, paragraphs: Sequence[int]) -> None:
        self.corpus, self.terms, self.paragraphs = corpus, terms, paragraphs
        self.texts = [corpus.examples[n].context.lower() for n in paragraphs]
        runs, holders = corpus.context[paragraphs], defaultdict(list)
        for column, (first, length) in enumerate(runs.tolist()):
            for term in set(terms[first : first + length].tolist()):
                holders[term].append(column)
        self.holders = {term: np.array(columns) for term, columns in holders.items()}
        self.lengths = 1.3 + 0.9 * runs[:, 1] / runs[:, 1].mean()  # as BM25 does

    def closest(self, asked: int, count: int, but: int | np.ndarray) -> list[int]:
        """The best that lack the question's answer. `but` indexes the paragraphs to leave out."""
        (first, length), scores = self.corpus.question[asked], np.zeros(len(self.texts))
        for term in self.terms[first : first + length].tolist():
            if (holders := self.holders.get(term)) is not None:
                scores[holders] += math.log((len(scores) + 1) / (len(holders) + 1))
        scores /= self.lengths
        scores[but] = -1
        answers = [answer.lower() for answer in self.corpus.examples[asked].answers]
        found: list[int] = []
        while answers and len(found) < count and scores[best := int(scores.argmax())] >= 0:
            scores[best] = -1
            if not any(answer in self.texts[best] for answer in answers):
                found.append(self.paragraphs[best])
        return found


def find_distractors(corpus: Corpus, indices: np.ndarray, count: int) -> np.ndarray:
    """(pairs, 2): a question of `indices`, and another whose paragraph distracts from it."""
    random, terms, pairs = np.random.default_rng(0), _in_lower_case(corpus), []
    for pool in _pools(corpus, indices, FEWEST + count):
        search = Search(corpus, terms, [asked[0] for asked in pool])
        for own, asked in enumerate(pool):
            for n in asked:
                closest = search.closest(n, count + SPARE, but=own)
                pairs += [(n, other) for other in random.permutation(closest)[:count]]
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


def with_retrieved(corpus: Corpus, pairs: np.ndarray, fraction: float) -> np.ndarray:
    """The `pairs`, of which that fraction gets one of the best hits in other articles instead."""
    random, pairs = np.random.default_rng(1), pairs.copy()
    # These are the draws of `with_unrelated`, which takes its pairs from the other end.
    if not len(chosen := np.flatnonzero(random.random(len(pairs)) >= 1 - fraction)):
        return pairs
    paragraphs = list({corpus.context[n, 0]: n for n in pairs[:, 0].tolist()}.values())
    search, articles = Search(corpus, _in_lower_case(corpus), paragraphs), defaultdict(list)
    for column, n in enumerate(paragraphs):
        articles[corpus.examples[n].article].append(column)
    for n in chosen:
        own = np.array(articles[corpus.examples[pairs[n, 0]].article], int)
        if closest := search.closest(pairs[n, 0], 1 + SPARE, but=own):
            pairs[n, 1] = random.choice(closest)
    return pairs


def _in_lower_case(corpus: Corpus) -> np.ndarray:
    """A number for each of its tokens."""
    lower = np.array([word.lower() for word in corpus.words], object)
    return np.unique(lower, return_inverse=True)[1][corpus.tokens]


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
