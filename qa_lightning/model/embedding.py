"""Word vectors and the trainable null."""

import torch
from torch import Tensor, nn

from qa_lightning.batch import Tokens, Words
from qa_lightning.model.contracts import Sequences
from qa_lightning.model.dropout import Dropout


class Embedding(nn.Module):
    def __init__(self, table: Tensor, *, tune: bool, trainable_null: bool, dropout: float) -> None:
        super().__init__()
        self.output_size = table.shape[1]
        self.table = nn.Parameter(table, requires_grad=tune)
        self.null = nn.Parameter(0.1 * torch.randn(self.output_size)) if trainable_null else None
        self.dropout = Dropout(dropout)

    def forward(self, words: Words, context: Tokens, question: Tokens) -> tuple[Sequences, ...]:
        """The embedded context and question. With the null, each is one position longer."""
        vectors = nn.functional.embedding(words.rows, self.table, padding_idx=0) + words.outside
        if self.null is not None:
            vectors = torch.where(words.unknown[:, None], self.null, vectors)  # (U, E)
        return self._embed(context, vectors), self._embed(question, vectors)

    def _embed(self, tokens: Tokens, vectors: Tensor) -> Sequences:
        text = Sequences(nn.functional.embedding(tokens.words, vectors), tokens.lengths)
        if self.null is not None:
            text = text.append(self.null)
        return Sequences(self.dropout(text.states), text.lengths)
