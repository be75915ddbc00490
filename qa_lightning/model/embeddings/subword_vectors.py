"""Word vectors that are made of subwords' vectors, so that no word is unknown."""

from torch import Tensor

from qa_lightning.model.embeddings.word_vectors import WordVectors
from qa_lightning.model.registry import register_embedding


@register_embedding("subwords")
class SubwordVectors(WordVectors):
    """The vocabulary composes the vectors, from the table of the transformer `model`.

    The constructor repeats its parent's arguments because they define the config keys.
    """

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
    ) -> None:
        super().__init__(
            table,
            tune=tune,
            trainable_null=trainable_null,
            dropout=dropout,
            features=features,
            characters=characters,
        )
