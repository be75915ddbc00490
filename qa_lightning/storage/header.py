"""A stored model's config, tokenizer settings and vocabulary. Reading it needs no torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from qa_lightning.config import Config
from qa_lightning.data.text import tokenizer
from qa_lightning.data.text.subwords import Subwords
from qa_lightning.data.vectors.subword_table import SubwordTable
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.errors import QAError
from qa_lightning.storage.migrations import stored_config, upgrade_header

FORMAT_VERSION = 2
KEY = "qa_lightning"
EXPORTED = "exported"  # the key that marks a model that looks for no vector file
HUB = "hf:"  # the prefix of a Hugging Face model's name or folder


def describe(config: Config, vocabulary: Vocabulary, vectors_sha256: str | None) -> dict[str, Any]:
    """What goes under `KEY`. Words are joined, since a list of them is slow to load safely."""
    return {
        "format_version": FORMAT_VERSION,
        "config": config.plain() | {"plugins": []},
        "tokenizer": tokenizer.settings(vocabulary.tokenizer),
        "words": "\n".join(vocabulary.words),
        "pruned": "\n".join(sorted(vocabulary.pruned)),
        "first_own": vocabulary.first_own,
        "vectors_sha256": vectors_sha256,
        "pieces": vocabulary.subwords and asdict(vocabulary.subwords),
        "subword_table": vocabulary.subword_table and asdict(vocabulary.subword_table),
    }


def split_words(joined: str) -> list[str]:
    return joined.split("\n") if joined else []


def check_format_version(path: Path, values: dict[str, Any], newest: int) -> None:
    if (version := values.get("format_version")) not in range(1, newest + 1):
        cause = f"has format version {version}, and this release reads up to {newest}"
        raise QAError(f"{path}: {cause}; upgrade qa-lightning")


def check_versions(path: Path, header: dict[str, Any], newest: int = FORMAT_VERSION) -> None:
    check_format_version(path, header, newest)
    if not tokenizer.is_known(needed := header.get("tokenizer")):
        raise QAError(f"{path}: needs the tokenizer {needed}; upgrade qa-lightning")


def parse(header: dict[str, Any], width: int) -> tuple[Config, Vocabulary]:
    """`width` is that of the word vectors."""
    config = stored_config(header["config"])
    if not isinstance(header["vectors_sha256"], str | None):
        raise ValueError("the hash of its vector file is not text")
    header = upgrade_header(header, config)
    subwords = msgspec.convert(header["pieces"], Subwords | None)
    if subwords and not subwords.fit:
        raise ValueError("its subwords do not suit its embedding")
    if table := msgspec.convert(header["subword_table"], SubwordTable | None):
        table.check(width)
    words, pruned = split_words(header["words"]), split_words(header["pruned"])
    first_own = msgspec.convert(header["first_own"], int | None)
    version = header["tokenizer"]["version"]
    return config, Vocabulary(words, pruned, width, version, subwords, first_own, table)


@dataclass
class StoredModel:
    path: Path
    config: Config
    vocabulary: Vocabulary
    header: dict[str, Any]
