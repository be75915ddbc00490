"""Word vectors and the trainable null."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from qa_lightning.batch import Tokens, Words
from qa_lightning.model import Dropout
from qa_lightning.model.contracts import Embedding, Sequences
from qa_lightning.model.embeddings.spelling import FEATURES, Characters, token_features
from qa_lightning.model.registry import register_embedding


@register_embedding("glove_6b_50d")
@register_embedding("glove_6b_100d")
@register_embedding("glove_6b_300d")
@register_embedding("glove_840b_300d")
@register_embedding("file")
@register_embedding("random")
class WordVectors(Embedding):
    """A table of word vectors. The registered names differ only in where `table` comes from."""

    capturable = True

    def __init__(
        self,
        table: Tensor,
        *,
        tune: bool,
        trainable_null: bool,
        dropout: float,
        features: bool = False,
        characters: int = 0,
        soft_match: bool = False,
    ) -> None:
        super().__init__()
        E = table.shape[1]
        self.output_size = E + characters + (FEATURES if features else 0) + int(soft_match)
        self.table = nn.Parameter(table, requires_grad=tune)
        self.null = nn.Parameter(0.1 * torch.randn(E)) if trainable_null else None
        self.dropout = Dropout(dropout)
        self.features, self.soft_match = features, soft_match
        self.characters = Characters(characters) if characters else None
        self.reads_spelling = features or characters > 0

    def own_group(self) -> Iterable[Tensor]:
        return [self.table]

    def forward(self, words: Words, context: Tokens, question: Tokens) -> list[Sequences]:
        """The embedded context and question. With the null, each is one position longer."""
        vectors = nn.functional.embedding(words.rows, self.table, padding_idx=0) + words.outside
        matches = soft_matches(vectors, context, question) if self.soft_match else ()
        if self.null is not None:
            vectors = torch.where(words.unknown[:, None], self.null, vectors)  # (U, E)
        sides = (context, question)
        spelt = None if self.characters is None else self.characters(words)  # (U, filters)
        texts = [self._embed(side, vectors) for side in sides]
        for n, (side, other) in enumerate([sides, sides[::-1]]):
            columns = []
            if spelt is not None:
                spellings = self._pad_for_null(nn.functional.embedding(side.words, spelt), side)
                columns.append(self.dropout(spellings))
            if self.features:
                columns.append(self._pad_for_null(token_features(words, side, other), side))
            if matches:
                columns.append(self._pad_for_null(matches[n], side))
            texts[n] = _widen(texts[n], columns) if columns else texts[n]
        return texts

    def _embed(self, tokens: Tokens, vectors: Tensor) -> Sequences:
        text = Sequences(nn.functional.embedding(tokens.words, vectors), tokens.lengths)
        if self.null is not None:
            text = text.append(self.null)
        return Sequences(self.dropout(text.states), text.lengths)

    def _pad_for_null(self, columns: Tensor, tokens: Tokens) -> Tensor:
        """Add a position of zeros where the null is appended."""
        if self.null is None:
            return columns
        return Sequences(columns, tokens.lengths).append(columns.new_zeros(columns.shape[2])).states


def _widen(text: Sequences, columns: list[Tensor]) -> Sequences:
    states = torch.cat([text.states, *(each.to(text.states.dtype) for each in columns)], 2)
    return Sequences(states, text.lengths)


def soft_matches(vectors: Tensor, context: Tokens, question: Tokens) -> tuple[Tensor, Tensor]:
    """(B, P, 1) and (B, Q, 1): each token's highest cosine with a token of the other text.

    A word without a vector has a cosine of 0. The scale gives them about the spread of a vector.
    """
    unit = nn.functional.normalize(vectors.detach(), dim=1)
    c, q = (
        Sequences(nn.functional.embedding(side.words, unit), side.lengths)
        for side in (context, question)
    )
    both = c.mask[:, :, None] & q.mask[:, None]
    scaled = 4 * (c.states @ q.states.mT).masked_fill(~both, -1) - 1  # (B, P, Q)
    return scaled.amax(2)[:, :, None], scaled.amax(1)[:, :, None]


@register_embedding("subwords")
class SubwordVectors(WordVectors):
    """The vocabulary composes the vectors, from the table of the transformer `model`.

    The constructor repeats its parent's arguments because they define the config keys.
    """

    capturable = True
    needs = "subword_table"

    def __init__(
        self,
        table: Tensor,
        *,
        model: str,
        tune: bool,
        trainable_null: bool,
        dropout: float,
        features: bool = False,
        characters: int = 0,
        soft_match: bool = False,
    ) -> None:
        super().__init__(
            table,
            tune=tune,
            trainable_null=trainable_null,
            dropout=dropout,
            features=features,
            characters=characters,
            soft_match=soft_match,
        )
