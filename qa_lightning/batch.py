"""What `data` hands to `model`: NumPy arrays as they are made, and tensors after `Batch.map`.

One legend for every shape comment in the project:
B examples, P context tokens, Q question tokens, T tokens of either, U distinct words in a batch,
E a word vector's width, l `hidden_size`, D directions, K the longest span searched.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

Array: TypeAlias = Any
FORMS, SHAPES, LETTERS = 3, 5, 16  # the columns of `Words.traits`


class SubwordRows(NamedTuple):
    """A transformer's input: W rows of L subwords, each a question and a window of its context."""

    ids: Array  # (W, L)
    types: Array  # (W, L)
    lengths: Array  # (W,)
    ends: Array  # (U, 2) where each word's first and last subword are, among all W·L


class Words(NamedTuple):
    """The distinct words of a batch. A word's vector is `table[rows] + outside`.

    With `subwords`, each occurrence counts as a word of its own, and the other arrays are empty.
    """

    rows: Array  # (U,) its row of the model's table; row 0 is all zeros
    outside: Array  # (U, E) its vector if only the vector file has it, otherwise zeros
    unknown: Array  # (U,) true if it has no vector
    traits: Array  # (U, 24) see `data.text.word_shapes`; empty unless the model reads spellings
    subwords: SubwordRows | None = None
    states: Array = None  # (U, width) set by `Embedding.read`, to be reused for every window


class Tokens(NamedTuple):
    words: Array  # (B, T) indices into `Words`
    lengths: Array  # (B,)


class Gold(NamedTuple):
    """The answers' first and last tokens."""

    start: Array  # (B,)
    end: Array  # (B,)
    lengths: tuple[int, ...]  # plain numbers, so that a decoder can plan without waiting for a GPU
    answerable: Array = None  # (B,) false for an unanswerable question


class Batch(NamedTuple):
    words: Words
    context: Tokens
    question: Tokens
    gold: Gold
    examples: Array  # (B,) each question's place in its data set

    def map(self, convert: Callable[[Array], Array]) -> "Batch":
        """A copy with every array converted, as in `batch.map(torch.tensor)`."""
        start, end, lengths, answerable = self.gold
        rows, outside, unknown, traits, subwords, _ = self.words
        if subwords is not None:
            subwords = SubwordRows(*map(convert, subwords))
        return Batch(
            Words(convert(rows), convert(outside), convert(unknown), convert(traits), subwords),
            Tokens(*map(convert, self.context)),
            Tokens(*map(convert, self.question)),
            Gold(convert(start), convert(end), lengths, convert(answerable)),
            convert(self.examples),
        )

    def arrays(self) -> list[Array]:
        """In the order in which `map` converts them."""
        found: list[Array] = []
        self.map(found.append)
        return found
