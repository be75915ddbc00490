"""What lets any encoder work with any decoder."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from qa_lightning.model.pointers import Pointers


class Sequences(NamedTuple):
    """A padded batch. Values past a row's length are finite and mean nothing."""

    states: Tensor  # (B, T, width)
    lengths: Tensor  # (B,)

    @property
    def mask(self) -> Tensor:
        """(B, T), true at real tokens."""
        steps = torch.arange(self.states.shape[1], device=self.lengths.device)
        return steps < self.lengths[:, None]

    def append(self, vector: Tensor) -> "Sequences":
        """Put `vector` after each row's own last token."""
        states = nn.functional.pad(self.states, (0, 0, 0, 1))
        rows = torch.arange(len(states), device=states.device)
        states[rows, self.lengths] = vector.to(states.dtype)
        return Sequences(states, self.lengths + 1)


class Encoding(NamedTuple):
    context: Tensor  # (B, P, output_size): the papers' H
    question: Tensor  # (B, Q, any width)
    attention: Tensor | None = None  # (B, P, Q): each context token's weights over the question


class Encoder(nn.Module):
    """Built as `cls(input_size, hidden_size, dropout, **options)`, with its YAML file's options."""

    output_size: int
    question_size: int | None = None  # the width of its question states, for `question_start`

    def forward(self, context: Sequences, question: Sequences) -> Encoding:
        raise NotImplementedError


class Decoder(nn.Module):
    """Built as `cls(input_size, hidden_size, **options)`, where `input_size` is the encoder's."""

    max_context: int | None = None  # set by a decoder that has weights for each position
    recurrent = False  # whether it has an h_0 that `initial` can replace

    def forward(self, H: Sequences, positions: Tensor, initial: Tensor | None = None) -> Pointers:
        """`positions`, (B, P), is each token's place in the window that encoded it.

        `initial`, (B, l), is a recurrent decoder's h_0, in place of zeros.
        """
        raise NotImplementedError
