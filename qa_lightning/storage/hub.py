"""Transformers' models in our form: as an embedding to train on, or as a whole reader."""

from typing import Any

import numpy as np
import torch
import yaml
from omegaconf import OmegaConf
from torch import Tensor

from qa_lightning.config import Config
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.files.examples import Example
from qa_lightning.data.text.subwords import Subwords
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.errors import QAError
from qa_lightning.model import pretrained
from qa_lightning.model.build import restore_network
from qa_lightning.model.network import Network
from qa_lightning.shipped import CONF
from qa_lightning.storage.header import HUB

GROUPS = {
    **{"data": "squad", "embedding": "transformer", "encoder": "none", "decoder": "affine"},
    **{"optimizer": "adamw", "search": "global", "logger": "csv"},
}
# No file of a model says whether it has learnt to abstain, so it is asked what it cannot know.
PROBE = "Ines Okafor founded the bakery in 1987. It sells rye bread and has three shops in Leeds."
NOT_IN_PROBE = ("Who wrote the opera?", "When did the war end?", "Where is the volcano?")


def as_embedding(config: Config) -> tuple[Vocabulary, dict[str, Tensor]]:
    """What `embedding=transformer` starts from."""
    name = config.embedding.options["model"]
    shown = f"embedding.model={name}"
    return _parts(config, pretrained.fetch(name, shown), shown)


def as_reader(run: str) -> tuple[Config, Vocabulary, Network]:
    name = run.removeprefix(HUB)
    found, config = pretrained.fetch(name, run, with_head=True), _config(name)
    vocabulary, weights = _parts(config, found, run)
    assert found.head is not None
    # The start reads a word's first subword, and the end its last. A bias cancels in the softmax.
    start, end = torch.block_diag(*found.head).split(1)
    weights |= {"decoder.start.weight": start, "decoder.end.weight": end}
    table = weights["embedding.table"] = torch.zeros(1, vocabulary.width)
    network = restore_network(config, table, weights, vocabulary.architecture)
    if not _abstains(network, vocabulary):
        config.no_answer, network.abstention = False, None
        config.embedding.options["relative"] = network.embedding.relative = False  # type: ignore[assignment]
    return config, vocabulary, network


def _parts(
    config: Config, found: pretrained.Pretrained, shown: str
) -> tuple[Vocabulary, dict[str, Tensor]]:
    length = min(found.length, config.embedding.options.get("max_pieces", found.length))
    subwords = Subwords(found.tokenizer, found.architecture, length, found.pad)
    if not subwords.fit:
        raise QAError(f"{shown}: it cannot read a question beside a context")
    weights = {f"embedding.body.{key}": value for key, value in found.weights.items()}
    return Vocabulary([], [], 1, subwords=subwords), weights


def _config(name: str) -> Config:
    values: Any = yaml.safe_load((CONF / "train.yaml").read_bytes())
    del values["defaults"], values["hydra"]
    groups = {key: OmegaConf.load(CONF / key / f"{each}.yaml") for key, each in GROUPS.items()}
    own = {"experiment_name": None, "no_answer": True, "search": {"max_tokens": 30}}
    values = OmegaConf.to_container(OmegaConf.merge(values, groups, own))
    values["embedding"] |= {"model": name, "relative": True}
    return Config.parse(values)


@torch.no_grad()
def _abstains(network: Network, vocabulary: Vocabulary) -> bool:
    corpus = Corpus.of([Example("", "", PROBE, asked, [], None) for asked in NOT_IN_PROBE])
    lookup = vocabulary.look_up(corpus.words, None)
    batch = Questions(corpus, lookup)[np.arange(len(NOT_IN_PROBE))].map(torch.tensor)
    return bool(network(batch).odds.median() < 0)
