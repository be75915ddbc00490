"""What `data` hands to `model`.

One legend for every shape comment in the project:
B examples, P context tokens, Q question tokens, T tokens of either, U distinct words in a batch,
E a word vector's width, l `hidden_size`, D directions, K the longest span searched.
"""

from typing import NamedTuple

from torch import Tensor


class Words(NamedTuple):
    """The distinct words of a batch. Each is in the vocabulary, or outside it, or unknown."""

    rows: Tensor  # (U,) its row of the model's table; row 0 is all zeros
    outside: Tensor  # (U, E) its vector if only the vector file has it, otherwise zeros
    unknown: Tensor  # (U,) true if it has no vector
    traits: Tensor  # (U, 24) see `data.traits`; empty unless the model reads spellings


class Tokens(NamedTuple):
    words: Tensor  # (B, T) indices into `Words`
    lengths: Tensor  # (B,)


class Gold(NamedTuple):
    """The answers' first and last tokens."""

    start: Tensor  # (B,)
    end: Tensor  # (B,)
    longest: int  # a plain number, so that a decoder can size a loop without waiting for the GPU


class Batch(NamedTuple):
    words: Words
    context: Tokens
    question: Tokens
    gold: Gold
    examples: Tensor  # (B,) each question's place in its data set
