"""Batches of similar length, so that cost follows real length and not padding."""

from collections.abc import Callable, Iterator

import numpy as np
from torch.utils.data import Sampler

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
    """By length, with a paragraph's questions side by side.

    Every rank gets the same number, so the last may be a repeat: count answers by `Batch.examples`.
    """
    first, lengths = questions.context.T
    order = np.lexsort((first, lengths))
    batches = np.split(order, _cut(lengths[order], batch_size, max_tokens))
    return [
        batches[i % len(batches)] for i in range(rank, len(batches) + -len(batches) % ranks, ranks)
    ]


class TrainingBatches(Sampler[np.ndarray]):
    """An epoch's batches depend on the seed and the epoch alone, and their number on neither.

    `progress` gives the epoch and how many of its batches are done, which is all a resumed run
    needs. In one step the ranks get neighbouring lengths, so that none waits long for another.
    """

    def __init__(
        self,
        questions: Questions,
        batch_size: int,
        max_tokens: int,
        seed: int,
        progress: Callable[[], tuple[int, int]],
        rank: int = 0,
        ranks: int = 1,
    ) -> None:
        self.buckets = -(-questions.context[:, 1] // BUCKET) * BUCKET
        self.question_lengths = questions.question[:, 1]
        self.cuts = _cut(np.sort(self.buckets), batch_size, max_tokens)
        self.seed, self.progress, self.rank, self.ranks = seed, progress, rank, ranks

    def __len__(self) -> int:
        return -(-(len(self.cuts) + 1) // self.ranks)

    def __iter__(self) -> Iterator[np.ndarray]:
        epoch, done = self.progress()
        random = np.random.default_rng([self.seed, epoch])
        within = self.question_lengths + QUESTION_JITTER * random.random(len(self.buckets))
        # Up one bucket and down the next, so a batch across two has questions of one length.
        within = np.where(self.buckets // BUCKET % 2, within, -within)
        batches = np.split(np.lexsort((within, self.buckets)), self.cuts)
        for step in random.permutation(len(self))[done:]:
            yield batches[(step * self.ranks + self.rank) % len(batches)]
