"""A model as one file that needs no data folder."""

from itertools import islice
from pathlib import Path

import torch

from qa_lightning import checkpoint
from qa_lightning.inference.member import Member


def export(member: Member, output: Path, common_words: int) -> int:
    """Write the weights, the training words' vectors and the commonest others; count those."""
    saved, vectors = member.saved, member.vectors
    header = checkpoint.describe(saved.config, saved.vocabulary, saved.header["vectors_sha256"])
    words = []
    if vectors:  # a vector file lists its words from the commonest down
        taken = saved.vocabulary.rows.keys() | saved.vocabulary.pruned
        words = list(islice((word for word in vectors.words if word not in taken), common_words))
        table = torch.from_numpy(vectors.table[[vectors.rows[word] for word in words]])
        header["common"] = {"words": "\n".join(words), "vectors": table}
    weights = dict(saved.network.state_dict(prefix=checkpoint.PREFIX))
    checkpoint.write(output, {checkpoint.KEY: header, "state_dict": weights})
    return len(words)
