"""Some of a corpus's questions, as batches of arrays."""

import copy
from typing import NamedTuple

import numpy as np

from qa_lightning.batch import Array, Batch, Gold, Tokens, Words
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.examples import Example
from qa_lightning.data.text.subwords import SplitText, Subwords
from qa_lightning.data.vectors.vocabulary import Lookup


class Taught(NamedTuple):
    """A teacher's K likeliest spans for each of N questions, the likeliest first."""

    spans: np.ndarray  # (N, K, 2) first and last token
    log_p: np.ndarray  # (N, K), which is -inf where there is no span
    none: np.ndarray  # (N,) its probability that there is no answer; NaN if it cannot tell

    def within(self, lengths: np.ndarray) -> "Taught":
        """Without the spans that do not lie in contexts of those `lengths`."""
        first, last = self.spans.transpose(2, 0, 1)
        inside = (first >= 0) & (first <= last) & (last < lengths[:, None])
        spans = np.where(inside[:, :, None], self.spans, 0)
        return Taught(spans, np.where(inside, self.log_p, -np.inf), self.none)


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
        self.corpus, self.lookup = corpus, lookup
        self.indices = np.arange(len(corpus.examples)) if indices is None else indices
        self.context = corpus.context[self.indices]
        self.question = corpus.question[self.indices]
        self.answer = corpus.answer[self.indices]
        self.answerable = ~corpus.unanswerable(self.indices)
        self.distracted = np.zeros(len(self.indices), bool)  # asked of a wrong paragraph
        self.taught: Taught | None = None
        self._unknown = lookup.unknown
        self._traits = corpus.traits if spelling else None
        self._paragraphs = self.indices  # the questions whose contexts are read
        self._split: dict[int, SplitText] = {}  # by a text's first token

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def spelling(self) -> bool:
        return self._traits is not None

    @property
    def examples(self) -> list[Example]:
        return [self.corpus.examples[i] for i in self.indices]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each question with the whole context that it is asked of."""
        examples, both = self.corpus.examples, zip(self.indices, self._paragraphs, strict=True)
        return [(examples[asked].question, examples[read].context) for asked, read in both]

    @property
    def usable(self) -> np.ndarray:
        return self.corpus.usable[self.indices]

    @property
    def sizes(self) -> np.ndarray:
        """What bounds a batch: each context's tokens, or all that a transformer reads for it."""
        if not (subwords := self.lookup.subwords):
            return self.context[:, 1]
        usable = enumerate(self.usable)
        return np.array([subwords.size(*self._pair(subwords, n)) if ok else 0 for n, ok in usable])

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
        self._paragraphs = np.concatenate([self._paragraphs, other])
        self.context = np.concatenate([self.context, self.corpus.context[other]])
        self.question = np.concatenate([self.question, self.corpus.question[asked]])
        self.answer = np.concatenate([self.answer, np.full_like(pairs, -1)])
        self.answerable = np.pad(self.answerable, (0, len(pairs)))
        self.distracted = np.pad(self.distracted, (0, len(pairs)), constant_values=True)

    def learn_from(self, taught: Taught, window: int, can_abstain: bool) -> None:
        """For training: an unlabelled question takes the teacher's best span as its gold answer.

        It is dropped if the teacher has none that fits, or would rather abstain while the model
        cannot.
        """
        unlabelled, best = self.answerable & (self.answer[:, 0] < 0), taught.spans[:, 0]
        declined = unlabelled & (taught.none > 0.5)
        fits = np.isfinite(taught.log_p[:, 0]) & (best[:, 1] - best[:, 0] < window)
        answered = unlabelled & ~declined & fits
        self.answer[answered] = best[answered]
        self.answerable &= ~declined
        self.taught = taught
        self._keep(np.flatnonzero(~unlabelled | answered | (declined & can_abstain)))

    def _keep(self, positions: np.ndarray) -> None:
        self.indices, self._paragraphs = self.indices[positions], self._paragraphs[positions]
        self.context, self.question = self.context[positions], self.question[positions]
        self.answer, self.answerable = self.answer[positions], self.answerable[positions]
        self.distracted = self.distracted[positions]
        self.taught = self.taught and Taught(*(each[positions] for each in self.taught))

    def with_excerpts(self, tokens: int, seed: int) -> "Questions":
        """For training: these N questions, and from position N on each again with a cut context."""
        both = copy.copy(self)
        both._keep(np.tile(np.arange(len(self)), 2))
        answers = np.diff(self.answer)[:, 0] + 1
        both.crop(np.concatenate([self.context[:, 1], np.maximum(tokens, answers)]), seed)
        return both

    def crop(self, window: int | np.ndarray, seed: int) -> None:
        """For training: cut each longer context to a window, placed at random around its answer."""
        long = self.context[:, 1] > window
        window = np.broadcast_to(window, long.shape)[long]
        (first, last), length = self.answer[long].T, self.context[long, 1]
        lowest, highest = np.maximum(0, last + 1 - window), np.minimum(first, length - window)
        highest = np.where(first < 0, length - window, highest)
        shift = np.random.default_rng(seed).integers(lowest, highest, endpoint=True)
        self.context[long, 0] += shift
        self.context[long, 1] = window
        self.answer[long] -= np.where(first >= 0, shift, 0)[:, None]
        if self.taught:
            self.taught.spans[long] -= shift[:, None, None]
            self.taught = self.taught.within(self.context[:, 1])

    def __getitem__(self, positions: np.ndarray) -> Batch:
        batch = self.without_vectors(positions)
        outside = self.lookup.outside_vectors[batch.words.outside]
        return batch._replace(words=batch.words._replace(outside=outside))

    def without_vectors(self, positions: np.ndarray) -> Batch:
        """A batch whose `words.outside` still holds row numbers of `lookup.outside_vectors`."""
        runs = self.context[positions], self.question[positions]
        if subwords := self.lookup.subwords:
            words, context, question = self._in_subwords(subwords, positions)
        else:
            words, context, question = self._in_words(*map(self._padded, runs))
        start, end = self.answer[positions].clip(min=0).T.copy()
        return Batch(
            words,
            Tokens(context, runs[0][:, 1].copy()),
            Tokens(question, runs[1][:, 1].copy()),
            Gold(start, end, tuple((end - start + 1).tolist()), self.answerable[positions]),
            np.array(positions),
        )

    def _in_words(self, context: Array, question: Array) -> tuple[Words, Array, Array]:
        # np.unique's inverse would take an argsort, which is slower than a sort.
        ordered = np.sort(np.concatenate([context, question], axis=None))
        is_last = np.append(ordered[:-1] != ordered[1:], True)
        distinct = ordered.compress(is_last).astype(np.int64)
        place = np.empty(len(self.corpus.words), np.int64)
        place[distinct] = np.arange(len(distinct))
        traits = np.zeros(0) if self._traits is None else self._traits.take(distinct, axis=0)
        words = Words(
            self.lookup.rows[distinct],
            self.lookup.outside[distinct],
            self._unknown[distinct],
            traits.astype(np.int64),
        )
        return words, place.take(context), place.take(question)

    def _in_subwords(self, subwords: Subwords, positions: np.ndarray) -> tuple[Words, Array, Array]:
        B = len(positions)
        P, Q = self.context[positions, 1].max(), self.question[positions, 1].max()
        rows = subwords.rows([self._pair(subwords, n) for n in positions], P, Q)
        context, question = np.split(np.arange(B * (P + Q)), [B * P])
        none = np.zeros(0, np.int64)
        return Words(none, none, none, none, rows), context.reshape(B, P), question.reshape(B, Q)

    def _pair(self, subwords: Subwords, position: int) -> tuple[SplitText, SplitText]:
        """The question and the context, as far as that is not cropped."""
        corpus, asked, read = self.corpus, self.indices[position], self._paragraphs[position]

        def split(text: str, whole: np.ndarray, run: np.ndarray) -> SplitText:
            if (first := whole[0]) not in self._split:
                self._split[first] = subwords.read(text, corpus.offsets[first : first + whole[1]])
            return self._split[first].part(run[0] - first, run[1])

        return (
            split(corpus.examples[asked].question, corpus.question[asked], self.question[position]),
            split(corpus.examples[read].context, corpus.context[read], self.context[position]),
        )

    def _padded(self, runs: np.ndarray) -> np.ndarray:
        """(B, T) word numbers. Each row's last token fills its padding."""
        first, length = runs[:, :1], runs[:, 1:]
        return self.corpus.tokens.take(first + np.minimum(np.arange(length.max()), length - 1))
