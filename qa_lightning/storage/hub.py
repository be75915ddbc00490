"""Transformers' models in our form: as an embedding to train on, or as a whole reader."""

import json
from typing import Any

import numpy as np
import torch
import yaml
from omegaconf import OmegaConf
from torch import Tensor

from qa_lightning.batch import Batch
from qa_lightning.config import Config
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.files.examples import Example
from qa_lightning.data.text.subwords import Subwords
from qa_lightning.data.vectors.subword_table import SubwordTable
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.errors import QAError, about, failing_as
from qa_lightning.model.build import restore_network
from qa_lightning.model.network import Network
from qa_lightning.shipped import CONF, is_builtin
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.fetching import TRIAL, Pretrained, fetch
from qa_lightning.storage.header import HUB

GROUPS = {
    **{"data": "squad", "embedding": "transformer", "encoder": "none", "decoder": "affine"},
    **{"optimizer": "adamw", "search": "global", "logger": "csv"},
}
# No file of a model says whether it has learnt to abstain, so it is asked what it cannot know.
PROBE = "Ines Okafor founded the bakery in 1987. It sells rye bread and has three shops in Leeds."
NOT_IN_PROBE = ("Who wrote the opera?", "When did the war end?", "Where is the volcano?")
TOLERANCE = 0.01  # of a logit


def as_embedding(config: Config) -> tuple[Vocabulary, dict[str, Tensor]]:
    """What `embedding=transformer` starts from."""
    name = config.embedding.options["model"]
    with about(f"embedding.model={name}"):
        return _parts(config, fetch(name))


def as_subword_table(config: Config) -> Vocabulary:
    """What `embedding=subwords` starts from."""
    name, size = config.embedding.options["model"], config.embedding.size
    if is_builtin(name):
        table = SavedModel.load(name).vocabulary.subword_table
        assert table is not None
        table = table.narrowed(size)
    else:
        with about(f"embedding.model={name}"):
            found = fetch(name)
        table = SubwordTable.of(found.tokenizer, found.table.numpy(), size)
    if size > (most := table.width):
        raise QAError(f"embedding.size={size}: the table of {name} has only {most} dimensions")
    return Vocabulary([], [], size, subword_table=table)


def as_reader(run: str) -> tuple[Config, Vocabulary, Network]:
    name = run.removeprefix(HUB)
    with about(run):
        found, config = fetch(name, with_head=True), _config(name)
        vocabulary, weights = _parts(config, found)
        assert found.head is not None
        # The start reads a word's first subword, and the end its last. A bias cancels in a softmax.
        start, end = torch.block_diag(*found.head.weights).split(1)
        weights |= {"decoder.start.weight": start, "decoder.end.weight": end}
        table = weights["embedding.table"] = torch.zeros(1, vocabulary.width)
        with failing_as("cannot be used as a reader"):
            network = restore_network(config, table, weights, vocabulary.architecture)
            if not _abstains(network, vocabulary):
                config.no_answer, network.abstention = False, None
                config.embedding.options["relative"] = network.embedding.relative = False  # type: ignore[assignment]
            _check_logits(network, vocabulary, found.head.logits)
    return config, vocabulary, network


def _parts(config: Config, found: Pretrained) -> tuple[Vocabulary, dict[str, Tensor]]:
    length = min(found.length, config.embedding.options.get("max_pieces", found.length))
    subwords = Subwords(found.tokenizer, found.architecture, length, found.pad)
    if not subwords.fit:
        raise QAError("it cannot read a question beside a context")
    weights = {f"embedding.{key}": value for key, value in found.weights.items()}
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
def _check_logits(network: Network, vocabulary: Vocabulary, own: Tensor) -> None:
    """Our form of a reader must give the logits of its `own` head, (2, L)."""
    batch = _batch(vocabulary, [TRIAL])
    assert batch.words.subwords is not None
    H = network.encode(batch.words, batch.context, batch.question).context[0]  # (P, 2d)
    decoder: Any = network.decoder
    ours = torch.cat([decoder.start(H), decoder.end(H)], 1).T  # (2, P)
    gaps = ours - own.gather(1, batch.words.subwords.ends[: len(H)].T)
    if network.abstention is None:  # then [CLS] plays no part, and a constant cancels
        gaps -= gaps.mean(1, keepdim=True)
    if not (gap := gaps.abs().max().item()) <= TOLERANCE:
        kind = json.loads(vocabulary.architecture)["model_type"]
        raise QAError(
            f"this {kind} reader is not supported: its logits here differ from those of its own "
            f"head in Transformers, by {gap:.2g}"
        )


@torch.no_grad()
def _abstains(network: Network, vocabulary: Vocabulary) -> bool:
    batch = _batch(vocabulary, [(asked, PROBE) for asked in NOT_IN_PROBE])
    return bool(network(batch).odds.median() < 0)


def _batch(vocabulary: Vocabulary, pairs: list[tuple[str, str]]) -> Batch:
    corpus = Corpus.of([Example("", "", context, asked, [], None) for asked, context in pairs])
    lookup = vocabulary.look_up(corpus.words, None)
    return Questions(corpus, lookup)[np.arange(len(pairs))].map(torch.tensor)
