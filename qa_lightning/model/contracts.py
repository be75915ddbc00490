"""What lets any embedding, encoder, decoder and loss work together.

A part whose class sets `capturable = True` may be captured in a CUDA graph. A graph repeats the
tensor operations of one call, so such a part keeps no state, and its Python code depends on nothing
in a batch but the shapes. A subclass has to declare it again.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from qa_lightning.batch import Batch, Tokens, Words
from qa_lightning.config import listed
from qa_lightning.model.pointers import Pointers

if TYPE_CHECKING:
    from qa_lightning.data.dataset import Questions

_terms: ContextVar[dict[str, Tensor] | None] = ContextVar("terms", default=None)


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
        if torch.jit.is_tracing():  # an indexed write would become thirty operators of ONNX
            at = torch.arange(states.shape[1])[:, None] == self.lengths[:, None, None]
            return Sequences(torch.where(at, vector, states), self.lengths + 1)
        rows = torch.arange(states.shape[0], device=states.device)
        states[rows, self.lengths] = vector.to(states.dtype).expand(rows.shape[0], -1)
        return Sequences(states, self.lengths + 1)


class Encoding(NamedTuple):
    context: Tensor  # (B, P, output_size): the papers' H
    question: Tensor  # (B, Q, any width)
    # For display: weights between the context's and the question's tokens, or several by name.
    attention: Tensor | dict[str, Tensor] | None = None  # (B, P, Q) each


class Embedding(nn.Module):
    """Built as `cls(table, **options)`, where `table`, (words, E), has the vocabulary's vectors."""

    output_size: int
    # What its vocabulary is made from: a vector file or random vectors, or else the transformer
    # that its key `model` names, either whole or only its table of subwords.
    needs: Literal["vectors", "transformer", "subword_table"] = "vectors"
    reads_spelling = False  # whether it needs `Words.traits`
    table: Tensor

    def read(self, words: Words) -> Words:
        """May set `words.states` once for a batch, where `forward` runs once for each window."""
        return words

    def forward(self, words: Words, context: Tokens, question: Tokens) -> Sequence[Sequences]:
        """One state for each word of the context, and of the question, and optionally a null."""
        raise NotImplementedError

    def own_group(self) -> Iterable[Tensor]:
        """The parameters that form an optimizer group of their own, at `embedding.lr`."""
        return self.parameters()


class Encoder(nn.Module):
    """Built as `cls(input_size, hidden_size, dropout, **options)`."""

    output_size: int
    question_size: int | None = None  # the width of its question states, if a decoder may read them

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


class QuestionDecoder(nn.Module):
    """A decoder that reads the question's states too.

    Built as `cls(input_size, hidden_size, question_size, dropout, **options)`.
    """

    max_context: int | None = None

    def forward(self, H: Sequences, positions: Tensor, question: Sequences) -> Pointers:
        raise NotImplementedError


class NeededTeacher(NamedTuple):
    runs: list[str]  # several are an ensemble
    int8: bool = False
    wrong_paragraphs: bool = True  # whether it reads those of `data.distractors` too


class Loss(nn.Module):
    """Built as `cls(**options)`, for training only.

    It follows the network to its device, but is neither trained nor saved. So it can hold a frozen
    teacher, and a saved model answers without it.
    """

    @classmethod
    def needs_teacher(cls, options: Mapping[str, Any]) -> NeededTeacher | None:
        """The model whose likeliest spans `prepare` is to find in `questions.taught`."""
        return NeededTeacher(listed(options["teacher"])) if options.get("teacher") else None

    def prepare(self, questions: "Questions") -> None:
        """Called once, with the training questions that `Batch.examples` indexes."""

    def forward(self, pointers: Pointers, batch: Batch) -> Mapping[str, Tensor]:
        """Its terms by name. Each is one number, or one for each question."""
        raise NotImplementedError

    def total(self, terms: Mapping[str, Tensor]) -> Tensor:
        """What training minimises, from the means of its own terms and of those that parts add."""
        return torch.stack(list(terms.values())).sum()


def add_loss_term(name: str, value: Tensor) -> None:
    """From a part's `forward`, add the mean of `value` to this training step's loss.

    It is logged under `name`, and values with the same name are summed. Outside a training step,
    the call does nothing.
    """
    if (terms := _terms.get()) is not None:
        terms[name] = terms.get(name, 0) + value.float().mean()


@contextmanager
def collected_terms() -> Iterator[dict[str, Tensor]]:
    """The terms that are added inside the block."""
    terms: dict[str, Tensor] = {}
    token = _terms.set(terms)
    try:
        yield terms
    finally:
        _terms.reset(token)
