"""Which words a model holds vectors for, and how any other word gets one."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qa_lightning.data.text.subwords import Subwords
from qa_lightning.data.text.tokenizer import VERSION
from qa_lightning.data.vectors.subword_table import SubwordTable
from qa_lightning.data.vectors.table import Vectors


class Lookup(NamedTuple):
    """Where each of some words finds its vector. Zero in both columns means that it has none."""

    rows: np.ndarray  # its row of the model's table
    outside: np.ndarray  # or its row of `outside_vectors`
    outside_vectors: np.ndarray  # row 0 is zeros
    subwords: Subwords | None = None  # which a transformer reads in their place

    @property
    def unknown(self) -> np.ndarray:
        return (self.rows == 0) & (self.outside == 0)


@dataclass(eq=False, repr=False)
class Vocabulary:
    """`words[i]` has row i + 1 of the model's table. `pruned` words never get a vector.

    `tokenizer` is the version that found and spelt them. A transformer has `subwords` and no words.
    `first_own` is the index at which the words from a user's own data begin, if it has any.
    A `subword_table` gives a vector to every word that has no row.
    """

    words: list[str]
    pruned: Collection[str]
    width: int
    tokenizer: int = VERSION
    subwords: Subwords | None = None
    first_own: int | None = None
    subword_table: SubwordTable | None = None

    def __post_init__(self) -> None:
        self.pruned = frozenset(self.pruned)
        self.rows = {word: row for row, word in enumerate(self.words, 1)}

    @property
    def architecture(self) -> str:
        return self.subwords.architecture if self.subwords else ""

    @property
    def own_words(self) -> list[str]:
        return [] if self.first_own is None else self.words[self.first_own :]

    def grow(
        self,
        counts: Mapping[str, int],
        vectors: Vectors | None,
        min_count: int,
        seed: int,
        own: bool = False,
    ) -> tuple["Vocabulary", np.ndarray]:
        """This vocabulary with the training words added, and the table's new rows.

        Without `vectors`, words are lower-cased and their rows are random. `own` says that they
        come from a user's data, and not from a public set.
        """
        if self.subwords:
            return self, np.zeros((0, self.width), np.float32)
        first_own = len(self.words) if own and self.first_own is None else self.first_own
        if table := self.subword_table:
            kept = [word for word, n in counts.items() if n >= min_count and word not in self.rows]
            return replace(self, words=self.words + kept, first_own=first_own), table.vectors(kept)
        totals: Counter[str] = Counter()
        in_file = self._in_file(counts, vectors)
        for word, count in counts.items():
            form = word if word in in_file or (vectors and word in self.rows) else word.lower()
            if form not in self.rows and (not vectors or form in in_file):
                totals[form] += count
        kept = [word for word, n in totals.items() if n >= min_count and word not in self.pruned]
        if vectors:
            rows = vectors.table[[in_file[word] for word in kept]]
        else:
            rows = 0.5 * np.random.default_rng(seed).standard_normal((len(kept), self.width), "f")
        pruned = {*self.pruned, *(totals.keys() - set(kept))}
        return replace(self, words=self.words + kept, pruned=pruned, first_own=first_own), rows

    def look_up(self, words: Sequence[str], vectors: Vectors | None) -> Lookup:
        """Each word as written, then in lower case; in the vocabulary, then in `vectors`."""
        if self.subword_table:
            return self._composed(words, self.subword_table)
        rows, outside = np.zeros((2, len(words)), np.int64)
        taken: list[int] = []
        in_file = self._in_file(words, vectors)
        for i, word in enumerate(words):
            for form in (word, word.lower()):
                if form in self.rows:
                    rows[i] = self.rows[form]
                elif form in self.pruned:
                    pass
                elif form in in_file:
                    taken.append(in_file[form])
                    outside[i] = len(taken)
                else:
                    continue
                break
        found = np.zeros((len(taken) + 1, self.width), np.float32)
        if vectors:
            found[1:] = vectors.table[taken]
        return Lookup(rows, outside, found, self.subwords)

    def _composed(self, words: Sequence[str], table: SubwordTable) -> Lookup:
        rows = np.array([self.rows.get(word, 0) for word in words], np.int64)
        found = table.vectors([word for word in words if word not in self.rows])
        outside = np.where(rows == 0, np.cumsum(rows == 0), 0)
        return Lookup(rows, outside, np.vstack([np.zeros(self.width, np.float32), found]))

    def _in_file(self, words: Iterable[str], vectors: Vectors | None) -> dict[str, int]:
        """The rows in `vectors` of the words that it lacks, as written and in lower case."""
        lacking = {form for word in words if word not in self.rows for form in (word, word.lower())}
        return vectors.rows_of(list(lacking)) if vectors and lacking else {}
