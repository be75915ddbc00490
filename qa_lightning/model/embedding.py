"""Word vectors and the trainable null."""

import torch
from torch import Tensor, nn

from qa_lightning.batch import Tokens, Words
from qa_lightning.model.contracts import Sequences
from qa_lightning.model.dropout import Dropout
from qa_lightning.model.extras import FEATURES, Alignment, token_features


class Embedding(nn.Module):
    def __init__(
        self,
        table: Tensor,
        *,
        tune: bool,
        trainable_null: bool,
        dropout: float,
        features: bool = False,
        aligned: bool = False,
    ) -> None:
        super().__init__()
        E = table.shape[1]
        self.output_size = E + E * aligned + FEATURES * features
        self.table = nn.Parameter(table, requires_grad=tune)
        self.null = nn.Parameter(0.1 * torch.randn(E)) if trainable_null else None
        self.dropout = Dropout(dropout)
        self.features = features
        self.alignment = Alignment(E) if aligned else None

    def forward(self, words: Words, context: Tokens, question: Tokens) -> list[Sequences]:
        """The embedded context and question. With the null, each is one position longer."""
        vectors = nn.functional.embedding(words.rows, self.table, padding_idx=0) + words.outside
        if self.null is not None:
            vectors = torch.where(words.unknown[:, None], self.null, vectors)  # (U, E)
        texts = [self._embed(context, vectors), self._embed(question, vectors)]
        if self.alignment is not None:
            texts = list(map(_widen, texts, self.alignment(*texts)))
        if self.features:
            features = [
                self._features(words, context, question),
                self._features(words, question, context),
            ]
            texts = list(map(_widen, texts, features))
        return texts

    def _embed(self, tokens: Tokens, vectors: Tensor) -> Sequences:
        text = Sequences(nn.functional.embedding(tokens.words, vectors), tokens.lengths)
        if self.null is not None:
            text = text.append(self.null)
        return Sequences(self.dropout(text.states), text.lengths)

    def _features(self, words: Words, tokens: Tokens, other: Tokens) -> Tensor:
        features = Sequences(token_features(words, tokens, other), tokens.lengths)
        if self.null is not None:
            features = features.append(features.states.new_zeros(FEATURES))
        return features.states


def _widen(text: Sequences, columns: Tensor) -> Sequences:
    return Sequences(torch.cat([text.states, columns.to(text.states.dtype)], 2), text.lengths)
