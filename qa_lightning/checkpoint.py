"""The stored form of a model: Lightning's checkpoint, with what makes it stand alone.

It holds only tensors and plain values, so it loads with `weights_only=True`, and it names
components by their group names, so a file cannot name code to run.
"""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor

from qa_lightning.config import Config
from qa_lightning.data import tokenizer
from qa_lightning.data.vocabulary import Vocabulary
from qa_lightning.errors import QAError, one_line
from qa_lightning.files import atomic_write
from qa_lightning.model.dropout import Dropout
from qa_lightning.model.embedding import Embedding
from qa_lightning.model.extras import QuestionSummary, ResidualLayer
from qa_lightning.model.network import Network
from qa_lightning.model.registry import decoders, encoders

FORMAT_VERSION = 1
KEY = "qa_lightning"
PREFIX = "network."


def build_network(config: Config, table: Tensor) -> Network:
    options = config.embedding
    embedding = Embedding(
        table,
        tune=options.tune,
        trainable_null=options.trainable_null,
        dropout=options.dropout,
        features=options.features,
        characters=options.characters,
    )
    encoder = encoders.build(
        config.encoder, embedding.output_size, config.hidden_size, config.dropout
    )
    decoder = decoders.build(config.decoder, encoder.output_size, config.hidden_size)
    layers = [
        ResidualLayer(encoder.output_size, config.dropout) for _ in range(config.extra_layers)
    ]
    summary = None
    if config.question_start and decoder.recurrent:
        if encoder.question_size is None:
            raise QAError(f"question_start: encoder={config.encoder['name']} has no question_size")
        summary = QuestionSummary(encoder.question_size, config.hidden_size)
    network = Network(embedding, encoder, decoder, config.window, layers, summary)
    for module in network.modules():
        if isinstance(module, Dropout):
            module.variational = config.variational_dropout
    return network


def describe(config: Config, vocabulary: Vocabulary, vectors_sha256: str | None) -> dict[str, Any]:
    """What goes under `KEY`. Words are joined, since a list of them is slow to load safely."""
    return {
        "format_version": FORMAT_VERSION,
        "config": config.plain(),
        "tokenizer": dict(tokenizer.SETTINGS),
        "words": "\n".join(vocabulary.words),
        "pruned": "\n".join(sorted(vocabulary.pruned)),
        "vectors_sha256": vectors_sha256,
    }


def split_words(joined: str) -> list[str]:
    return joined.split("\n") if joined else []


def write(path: Path, contents: dict[str, Any]) -> None:
    # Through memory, because torch.save reports a full disk as an obscure RuntimeError.
    buffer = io.BytesIO()
    torch.save(contents, buffer)
    with atomic_write(path) as file:
        file.write(buffer.getbuffer())


def read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            contents = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise QAError(
                f"{path}: not a qa-lightning model: cut short, damaged or another kind of file"
            ) from error
    if not isinstance(contents, dict) or not isinstance(contents.get(KEY), dict):
        raise QAError(f"{path}: not a qa-lightning model: another program saved it")
    header = contents[KEY]
    if header.get("format_version") != FORMAT_VERSION:
        raise QAError(
            f"{path}: has format version {header.get('format_version')}, and this release reads "
            f"{FORMAT_VERSION}; upgrade qa-lightning"
        )
    if header.get("tokenizer") != tokenizer.SETTINGS:
        raise QAError(
            f"{path}: needs the tokenizer {header.get('tokenizer')}; upgrade qa-lightning"
        )
    return contents


def locate(run: str | Path) -> Path:
    """A run folder stands for its best checkpoint, or its last if it was never evaluated."""
    path = Path(run).expanduser()
    if not path.exists():
        raise QAError(f"{path}: no such run folder or model file")
    if not path.is_dir():
        return path
    for name in ("best.ckpt", "last.ckpt"):
        if (found := path / "checkpoints" / name).is_file():
            return found
    raise QAError(f"{path}: the folder has no checkpoints/best.ckpt")


@dataclass
class SavedModel:
    path: Path
    config: Config
    vocabulary: Vocabulary
    network: Network
    header: dict[str, Any]

    @classmethod
    def load(cls, run: str | Path) -> "SavedModel":
        path = locate(run)
        contents = read(path)
        header = contents[KEY]
        try:
            config = Config.parse(header["config"])
            weights = {k.removeprefix(PREFIX): v for k, v in contents["state_dict"].items()}
            table = weights["embedding.table"]
            words, pruned = split_words(header["words"]), split_words(header["pruned"])
            if len(table) != len(words) + 1:
                raise ValueError("its vocabulary and its vectors differ in number")
            msgspec.convert(header["vectors_sha256"], str | None)
            with torch.random.fork_rng(devices=[]):  # loading leaves the caller's seed alone
                network = build_network(config, table)
            network.load_state_dict(weights)
        except QAError as error:
            raise QAError(f"{path}: {error}") from error
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise QAError(f"{path}: damaged model: {one_line(error)[:200]}") from error
        return cls(path, config, Vocabulary(words, pruned, table.shape[1]), network.eval(), header)
