"""Batches of similar length, so that cost follows real length and not padding."""

import numpy as np

from qa_lightning.data.dataset import Questions

BUCKET = 4  # contexts this close in length are shuffled together
QUESTION_JITTER = 6  # and within a bucket, questions this close


def _cut(lengths: np.ndarray, batch_size: int, max_tokens: int) -> list[int]:
    """Where batches begin among ascending `lengths`. One example may exceed `max_tokens`."""
    cuts, first = [], 0
    for i, length in enumerate(lengths.tolist()):
        if i > first and (i - first == batch_size or (i - first + 1) * length > max_tokens):
            cuts.append(first := i)
    return cuts


def evaluation_batches(
    questions: Questions, batch_size: int, max_tokens: int, rank: int = 0, ranks: int = 1
) -> list[np.ndarray]:
    """By length, with a paragraph's questions side by side. Unusable questions are in none.

    Every rank gets the same number, so the last may be a repeat: count answers by `Batch.examples`.
    """
    first, lengths = questions.context[:, 0], questions.sizes
    order = np.lexsort((first, lengths))
    order = order[lengths[order] > 0]
    batches = np.split(order, _cut(lengths[order], batch_size, max_tokens)) if len(order) else []
    padded = len(batches) + -len(batches) % ranks  # the next multiple of `ranks`
    return [batches[i % len(batches)] for i in range(rank, padded, ranks)]


class TrainingBatches:
    """An epoch's batches depend on the seed and the epoch alone, and their number on neither.

    In one step the ranks get neighbouring lengths, so that none waits long for another.
    `weights` says how many times an epoch uses each question, on average.
    """

    def __init__(
        self,
        questions: Questions,
        batch_size: int,
        max_tokens: int,
        seed: int,
        rank: int = 0,
        ranks: int = 1,
        weights: np.ndarray | None = None,
    ) -> None:
        self.buckets = -(-questions.sizes // BUCKET) * BUCKET
        self.question_lengths = questions.question[:, 1]
        self.weights = weights
        drawn = self._draw(np.random.default_rng(0))
        self.cuts = _cut(np.sort(self.buckets[drawn]), batch_size, max_tokens)
        self.seed, self.rank, self.ranks = seed, rank, ranks

    def __len__(self) -> int:
        return -(-(len(self.cuts) + 1) // self.ranks)

    def epoch(self, number: int) -> list[np.ndarray]:
        random = np.random.default_rng([self.seed, number])
        drawn = self._draw(random)
        buckets = self.buckets[drawn]
        within = self.question_lengths[drawn] + QUESTION_JITTER * random.random(len(drawn))
        # Up one bucket and down the next, so a batch across two has questions of one length.
        within = np.where(buckets // BUCKET % 2, within, -within)
        batches = np.split(drawn[np.lexsort((within, buckets))], self.cuts)
        steps = random.permutation(len(self))
        return [batches[(step * self.ranks + self.rank) % len(batches)] for step in steps]

    def _draw(self, random: np.random.Generator) -> np.ndarray:
        """An epoch's questions. Chance picks them, but not how many there are of each length."""
        if self.weights is None:
            return np.arange(len(self.buckets))
        order = np.lexsort((random.random(len(self.buckets)), self.buckets, self.weights))
        running_total = np.ceil(self.weights[order].cumsum()).astype(np.int64)
        return np.repeat(order, np.diff(running_total, prepend=0))
