"""Some of a corpus's questions, as batches of arrays."""

import numpy as np

from qa_lightning.batch import Batch, Gold, Tokens, Words
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.examples import Example
from qa_lightning.data.traits import traits
from qa_lightning.data.vocabulary import Lookup


class Questions:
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
        self.answerable = ~corpus.unanswerable(self.indices)
        self.distracted = np.zeros(len(self.indices), bool)  # asked of a wrong paragraph
        self._unknown = lookup.unknown

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def examples(self) -> list[Example]:
        return [self.corpus.examples[i] for i in self.indices]

    @property
    def usable(self) -> np.ndarray:
        return self.corpus.usable[self.indices]

    def answered_by(self, spans: np.ndarray) -> tuple[list[Example], dict[str, str]]:
        """The questions whose first token is not -1, and by id the answers that `spans` mark."""
        asked = (spans[:, 0] >= 0) & ~self.distracted
        found = list(zip(self.indices[asked].tolist(), spans[asked].tolist(), strict=True))
        examples, text = self.corpus.examples, self.corpus.text
        return [examples[i] for i, _ in found], {examples[i].id: text(i, *s) for i, s in found}

    def unknown_tokens(self) -> tuple[int, int]:
        """How many tokens have no vector, and of how many."""
        counts = self.corpus.count_words(self.indices)
        return int(counts[self._unknown].sum()), int(counts.sum())

    def add_distractors(self, pairs: np.ndarray) -> None:
        """For training: each pair's first question, unanswerable on the second's paragraph."""
        asked, other = pairs.T
        self.indices = np.concatenate([self.indices, asked])
        self.context = np.concatenate([self.context, self.corpus.context[other]])
        self.question = np.concatenate([self.question, self.corpus.question[asked]])
        self.answer = np.concatenate([self.answer, np.full_like(pairs, -1)])
        self.answerable = np.pad(self.answerable, (0, len(pairs)))
        self.distracted = np.pad(self.distracted, (0, len(pairs)), constant_values=True)

    def crop(self, window: int, seed: int) -> None:
        """For training: cut each longer context to a window, placed at random around its answer."""
        long = self.context[:, 1] > window
        (first, last), length = self.answer[long].T, self.context[long, 1]
        lowest, highest = np.maximum(0, last + 1 - window), np.minimum(first, length - window)
        highest = np.where(first < 0, length - window, highest)
        shift = np.random.default_rng(seed).integers(lowest, highest, endpoint=True)
        self.context[long, 0] += shift
        self.context[long, 1] = window
        self.answer[long] -= (shift * (first >= 0))[:, None]

    def __getitem__(self, positions: np.ndarray) -> Batch:
        context_runs, question_runs = self.context[positions], self.question[positions]
        context, question = self._padded(context_runs), self._padded(question_runs)
        distinct, place = np.unique(np.hstack([context, question]), return_inverse=True)
        place = place.reshape(len(positions), -1)
        start, end = self.answer[positions].clip(min=0).T
        described = distinct.tolist() if self.spelling else []
        lookup = self.lookup
        return Batch(
            Words(
                lookup.rows[distinct],
                lookup.outside_vectors[lookup.outside[distinct]],
                self._unknown[distinct],
                np.array([traits(self.corpus.words[n]) for n in described], np.int64),
            ),
            Tokens(place[:, : context.shape[1]], context_runs[:, 1]),
            Tokens(place[:, context.shape[1] :], question_runs[:, 1]),
            Gold(start, end, int((end - start).max()) + 1, self.answerable[positions]),
            np.asarray(positions),
        )

    def _padded(self, runs: np.ndarray) -> np.ndarray:
        """(B, T) word numbers. Each row's last token fills its padding."""
        first, length = runs[:, :1], runs[:, 1:]
        return self.corpus.tokens[first + np.minimum(np.arange(length.max()), length - 1)]
