"""A model as one file to pass on. It needs no other file, and names none of this machine's."""

import copy
import json
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import torch

from qa_lightning.config import Config, without_folders
from qa_lightning.data.vectors.table import Vectors
from qa_lightning.model.embeddings.word_vectors import SubwordVectors, WordVectors
from qa_lightning.model.network import Network
from qa_lightning.storage import checkpoint
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.header import EXPORTED, describe, split_words


class WordCounts(NamedTuple):
    trained: int
    own: int  # of those, the ones that it holds only because the user's own data has them
    others: int


class Portable(NamedTuple):
    """What either kind of export is written from."""

    saved: SavedModel
    common: list[str]  # the vector file's most frequent words that are no training words
    common_table: torch.Tensor
    counts: WordCounts


def export(saved: SavedModel, vectors: Vectors | None, output: Path, others: int) -> WordCounts:
    """In the checkpoint's format, with the vectors of the commonest `others`."""
    saved, words, table, counts = portable(saved, vectors, others)
    if vectors:
        saved.header["common"] = {"words": "\n".join(words), "vectors": table}
    weights = dict(saved.network.state_dict(prefix=checkpoint.PREFIX))
    checkpoint.write(output, {checkpoint.KEY: saved.header, "state_dict": weights})
    return counts


def common_vectors(saved: SavedModel) -> Vectors | None:
    """Those that `export` added."""
    if not (common := saved.header.get("common")):
        return None
    return Vectors.of(split_words(common["words"]), common["vectors"].numpy())


def portable(saved: SavedModel, vectors: Vectors | None, others: int) -> Portable:
    old, listed = saved.vocabulary, vectors.words if vectors else []  # the most frequent first
    taken = old.rows.keys() | old.pruned
    common = dict(islice(((w, row) for row, w in enumerate(listed) if w not in taken), others))
    table = torch.zeros(0, old.width)
    if vectors:
        table = torch.from_numpy(vectors.table[list(common.values())])
    # A word that is as frequent as those would be there without the user's data, too.
    own = set(old.own_words) - set(listed[:others])

    network, words = _with_own_words_sorted(saved)
    subwords = old.subwords
    if subwords:
        architecture = json.dumps(without_folders(json.loads(subwords.architecture)))
        subwords = replace(subwords, architecture=architecture)
    vocabulary = replace(old, words=words, pruned=[], subwords=subwords)
    config = _public(saved.config)
    header = describe(config, vocabulary, saved.header["vectors_sha256"]) | {EXPORTED: True}
    stripped = SavedModel(saved.path, config, vocabulary, header, network)
    return Portable(stripped, list(common), table, WordCounts(len(words), len(own), len(common)))


def _with_own_words_sorted(saved: SavedModel) -> tuple[Network, list[str]]:
    """Words are numbered as they first occur, so in that order they would retell the text."""
    vocabulary, network = saved.vocabulary, saved.network
    # A user's own embedding may hold more than the table in that order.
    is_stock = type(network.embedding) in (WordVectors, SubwordVectors)
    if not (is_stock and (own := vocabulary.own_words)):
        return network, vocabulary.words
    words = vocabulary.words[: len(vocabulary.words) - len(own)] + sorted(own)
    table = network.embedding.table.data[[0, *(vocabulary.rows[word] for word in words)]]
    shared = {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())}
    network = copy.deepcopy(network, shared)
    network.embedding.table = torch.nn.Parameter(table, requires_grad=False)
    return network, words


def _public(config: Config) -> Config:
    values = without_folders(config.plain())
    values |= {"run_dir": None, "resume": None, "logger": {"name": "csv"}, "callbacks": {}}
    values["data"] |= {"dev": None, "test": None}  # a bare name might be taken for another file
    return Config.parse(values)
