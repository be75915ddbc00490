"""Embedding, encoder and decoder, joined."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

from qa_lightning.batch import Batch, Tokens, Words
from qa_lightning.model.abstention import Abstaining
from qa_lightning.model.contracts import (
    Decoder,
    Embedding,
    Encoder,
    Encoding,
    QuestionDecoder,
    Sequences,
)
from qa_lightning.model.fast import backends
from qa_lightning.model.layers import Dropout, masked_softmax
from qa_lightning.model.lstm import LSTM
from qa_lightning.model.pointers import Pointers
from qa_lightning.windows import Layout

Method = TypeVar("Method", bound=Callable[..., Any])


def _with_its_backend(method: Method) -> Method:
    @functools.wraps(method)
    def wrapped(self: "Network", *arguments: Any, **named: Any) -> Any:
        with backends.using(self.backend):
            return method(self, *arguments, **named)

    return cast(Method, wrapped)


class Network(nn.Module):
    backend = "auto"  # of its recurrent layers; see `fast/backends.py`

    def __init__(
        self,
        embedding: Embedding,
        encoder: Encoder,
        decoder: Decoder | QuestionDecoder,
        window: int,
        layers: Iterable[nn.Module] = (),
        summary: nn.Module | None = None,
        abstention: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.embedding, self.encoder, self.decoder = embedding, encoder, decoder
        self.layers, self.summary = nn.ModuleList(layers), summary
        self.abstention = abstention
        self.window = min(window, decoder.max_context or window)

    @_with_its_backend
    def forward(self, batch: Batch) -> Pointers:
        B, P = batch.context.words.shape
        if self.window >= P:
            H, H_q, _ = self.encode(batch.words, batch.context, batch.question)
            positions = torch.arange(P, device=H.device).expand(B, P)
        else:
            H, H_q, positions = self._encode_in_windows(batch)
        context = Sequences(H, batch.context.lengths)
        return self.decode(context, Sequences(H_q, batch.question.lengths), positions)

    @_with_its_backend
    def decode(self, H: Sequences, question: Sequences, positions: Tensor) -> Pointers:
        if isinstance(self.decoder, QuestionDecoder):
            pointers = self.decoder(H, positions, question)
        else:
            initial = None if self.summary is None else self.summary(question)
            pointers = self.decoder(H, positions, initial)
        if self.abstention is None:
            return pointers
        return Abstaining(pointers, self.abstention(H, question, pointers))

    @_with_its_backend
    def encode(self, words: Words, context: Tokens, question: Tokens) -> Encoding:
        """Encode contexts that fit one window, and drop the appended null's position."""
        P, Q = context.words.shape[1], question.words.shape[1]
        H, H_q, attention = self.encoder(*self.embedding(words, context, question))
        H = H[:, :P]
        for layer in self.layers:
            H = layer(Sequences(H, context.lengths))
        if isinstance(attention, dict):
            attention = {name: weights[:, :P, :Q] for name, weights in attention.items()}
        elif attention is not None:
            attention = attention[:, :P, :Q]
        return Encoding(H, H_q[:, :Q], attention)

    def _encode_in_windows(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        words, context, question = self.embedding.read(batch.words), batch.context, batch.question
        layout = Layout.of(context.lengths.tolist(), context.words.shape[1], self.window)
        owners, columns, lengths, places, weights = (
            torch.tensor(each, device=context.words.device) for each in layout
        )
        states, questions = [], []
        for group in layout.groups():
            rows = owners[group]
            H, H_q, _ = self.encode(
                words,
                Tokens(context.words[rows[:, None], columns[group]], lengths[group]),
                Tokens(question.words[rows], question.lengths[rows]),
            )
            states.append(H)
            questions.append(H_q)
        return *join(torch.cat(states), torch.cat(questions), places, weights), places % self.window


def join(H: Tensor, H_q: Tensor, places: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """From the states of a `Layout`'s windows to those of its contexts and questions.

    One softmax then covers the whole document. A softmax for each window would be confident even
    where the window holds no answer.
    """
    context = nn.functional.embedding(places, H.flatten(0, 1))  # (B, P, width)
    question = (weights.to(H_q.dtype) @ H_q.transpose(0, 1)).transpose(0, 1)  # (B, Q, width)
    return context, question


class ResidualLayer(nn.Module):
    """What `extra_layers` adds after the encoder: a further BiLSTM over H, added to it."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.lstm = LSTM(width, (width + 1) // 2, bidirectional=True)
        self.dropout = Dropout(dropout)

    def forward(self, H: Sequences) -> Tensor:
        return H.states + self.dropout(self.lstm(H)[:, :, : H.states.shape[2]])


class QuestionSummary(nn.Module):
    """Under `question_start`, a recurrent pointer's h_0: from the question's states, pooled."""

    def __init__(self, width: int, l: int) -> None:
        super().__init__()
        self.weigh = nn.Linear(width, 1, bias=False)
        self.project = nn.Linear(width, l)

    def forward(self, question: Sequences) -> Tensor:
        weights = masked_softmax(self.weigh(question.states).mT, question.mask[:, None])
        return torch.tanh(self.project((weights @ question.states)[:, 0]))
