"""A model as one file that needs no data folder. It has the checkpoint's format."""

from itertools import islice
from pathlib import Path

import torch

from qa_lightning.data.vectors.table import Vectors
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.storage import checkpoint
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.header import split_words


def common_words(
    vocabulary: Vocabulary, vectors: Vectors | None, count: int
) -> tuple[list[str], torch.Tensor]:
    """The most frequent words that it lacks, and their vectors. A vector file lists those first."""
    if not vectors:
        return [], torch.zeros(0, vocabulary.width)
    taken = vocabulary.rows.keys() | vocabulary.pruned
    rows = dict(islice(((w, row) for row, w in enumerate(vectors.words) if w not in taken), count))
    return list(rows), torch.from_numpy(vectors.table[list(rows.values())])


def export(saved: SavedModel, vectors: Vectors | None, output: Path, others: int) -> int:
    """Write the weights, the training words' vectors and the commonest `others`; count those."""
    header = checkpoint.describe(saved.config, saved.vocabulary, saved.header["vectors_sha256"])
    words, table = common_words(saved.vocabulary, vectors, others)
    if vectors:
        header["common"] = {"words": "\n".join(words), "vectors": table}
    weights = dict(saved.network.state_dict(prefix=checkpoint.PREFIX))
    checkpoint.write(output, {checkpoint.KEY: header, "state_dict": weights})
    return len(words)


def common_vectors(saved: SavedModel) -> Vectors | None:
    """Those that `export` added."""
    if not (common := saved.header.get("common")):
        return None
    return Vectors.of(split_words(common["words"]), common["vectors"].numpy())
