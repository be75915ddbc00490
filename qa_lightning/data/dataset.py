"""Some of a corpus's questions, as batches of tensors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.data import Dataset

from qa_lightning.batch import Batch, Gold, Tokens, Words
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.examples import Example
from qa_lightning.data.traits import traits
from qa_lightning.data.vocabulary import Lookup


class Questions(Dataset[Batch]):
    """Indexed by a whole batch's positions at once, which is far quicker than one at a time."""

    def __init__(
        self,
        corpus: Corpus,
        lookup: Lookup,
        indices: np.ndarray | None = None,
        *,
        spelling: bool = False,
    ) -> None:
        self.corpus, self.lookup, self.spelling = corpus, lookup, spelling
        self.indices = np.arange(len(corpus.examples)) if indices is None else indices
        self.context = corpus.context[self.indices]
        self.question = corpus.question[self.indices]
        self.answer = corpus.answer[self.indices]
        self._unknown = lookup.unknown

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def examples(self) -> list[Example]:
        return [self.corpus.examples[i] for i in self.indices]

    def predictions(self, spans: Sequence[Sequence[int]]) -> dict[str, str]:
        """By id, the answers that each question's first and last token mark."""
        found = zip(self.indices.tolist(), spans, strict=True)
        return {self.corpus.examples[i].id: self.corpus.text(i, *span) for i, span in found}

    def unknown_tokens(self) -> tuple[int, int]:
        """How many tokens have no vector, and of how many."""
        counts = self.corpus.count_words(self.indices)
        return int(counts[self._unknown].sum()), int(counts.sum())

    def crop(self, window: int, seed: int) -> None:
        """For training: cut each longer context to a window, placed at random around its answer."""
        long = self.context[:, 1] > window
        (first, last), length = self.answer[long].T, self.context[long, 1]
        lowest, highest = np.maximum(0, last + 1 - window), np.minimum(first, length - window)
        shift = np.random.default_rng(seed).integers(lowest, highest, endpoint=True)
        self.context[long, 0] += shift
        self.context[long, 1] = window
        self.answer[long] -= shift[:, None]

    def __getitem__(self, positions: np.ndarray) -> Batch:
        context_runs, question_runs = self.context[positions], self.question[positions]
        context, question = self._padded(context_runs), self._padded(question_runs)
        distinct, place = np.unique(np.hstack([context, question]), return_inverse=True)
        place = place.reshape(len(positions), -1)
        start, end = self.answer[positions].clip(min=0).T
        described = distinct.tolist() if self.spelling else []
        lookup, tensor = self.lookup, torch.tensor
        return Batch(
            Words(
                tensor(lookup.rows[distinct]),
                tensor(lookup.outside_vectors[lookup.outside[distinct]]),
                tensor(self._unknown[distinct]),
                tensor(np.array([traits(self.corpus.words[n]) for n in described], np.int64)),
            ),
            Tokens(tensor(place[:, : context.shape[1]]), tensor(context_runs[:, 1])),
            Tokens(tensor(place[:, context.shape[1] :]), tensor(question_runs[:, 1])),
            Gold(tensor(start), tensor(end), int((end - start).max()) + 1),
            tensor(positions),
        )

    def _padded(self, runs: np.ndarray) -> np.ndarray:
        """(B, T) word numbers. Each row's last token fills its padding."""
        first, length = runs[:, :1], runs[:, 1:]
        return self.corpus.tokens[first + np.minimum(np.arange(length.max()), length - 1)]
