"""The stored form of a model: Lightning's checkpoint, with what makes it stand alone.

It holds only tensors and plain values, so it loads with `weights_only=True`, and it names
components by their group names, so a file cannot name code to run.
"""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import msgspec
import torch

from qa_lightning.config import Config
from qa_lightning.data import tokenizer
from qa_lightning.data.limits import UNPACKED_MB
from qa_lightning.data.vocabulary import Vocabulary
from qa_lightning.errors import QAError, one_line
from qa_lightning.machine import survive_fork
from qa_lightning.model.build import restore_network
from qa_lightning.model.network import Network
from qa_lightning.storage.atomic import atomic_write

FORMAT_VERSION = 2
KEY = "qa_lightning"
PREFIX = "network."


def describe(config: Config, vocabulary: Vocabulary, vectors_sha256: str | None) -> dict[str, Any]:
    """What goes under `KEY`. Words are joined, since a list of them is slow to load safely."""
    return {
        "format_version": FORMAT_VERSION,
        "config": config.plain() | {"plugins": []},
        "tokenizer": tokenizer.settings(vocabulary.tokenizer),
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
    """In today's format, whichever it was stored in."""
    survive_fork()
    with path.open("rb") as file:
        try:
            _check_archive(path, file)
            contents = torch.load(file, map_location="cpu", weights_only=True)
        except QAError:
            raise
        except Exception as error:  # a damaged archive or pickle can raise nearly anything
            raise QAError(
                f"{path}: not a qa-lightning model: cut short, damaged or another kind of file"
            ) from error
    if not isinstance(contents, dict) or not isinstance(contents.get(KEY), dict):
        raise QAError(f"{path}: not a qa-lightning model: another program saved it")
    header = contents[KEY]
    if header.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise QAError(
            f"{path}: has format version {header.get('format_version')}, and this release reads "
            f"up to {FORMAT_VERSION}; upgrade qa-lightning"
        )
    if not tokenizer.is_known(header.get("tokenizer")):
        raise QAError(
            f"{path}: needs the tokenizer {header.get('tokenizer')}; upgrade qa-lightning"
        )
    if header["format_version"] == 1 and "optimizer_states" in contents:
        try:
            _add_position(contents)
        except (LookupError, TypeError) as error:
            raise QAError(f"{path}: damaged model: no {one_line(error)}") from error
    return contents


def _check_archive(path: Path, file: IO[bytes]) -> None:
    """torch writes a checksum for each tensor, and never reads it."""
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
        if unpacked > max(path.stat().st_size, UNPACKED_MB.value * 10**6):
            raise UNPACKED_MB.exceeded(path)
        if archive.testzip():
            raise QAError(f"{path}: the file is damaged: its checksum does not match its contents")
    file.seek(0)


def _add_position(contents: dict[str, Any]) -> None:
    """Format 1 kept its place in the epoch only among Lightning's counters."""
    done = contents["loops"]["fit_loop"]["epoch_loop.batch_progress"]["current"]["ready"]
    contents[KEY]["training"]["position"] = [contents["epoch"], done]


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
        return cls.of(path, read(path))

    @classmethod
    def of(cls, path: Path, contents: dict[str, Any]) -> "SavedModel":
        header = contents[KEY]
        try:
            config = Config.parse(header["config"] | {"plugins": []})
            weights = {k.removeprefix(PREFIX): v for k, v in contents["state_dict"].items()}
            table = weights["embedding.table"]
            words, pruned = split_words(header["words"]), split_words(header["pruned"])
            if len(table) != len(words) + 1:
                raise ValueError("its vocabulary and its vectors differ in number")
            msgspec.convert(header["vectors_sha256"], str | None)
            network = restore_network(config, table, weights)
        except QAError as error:
            raise QAError(f"{path}: {error}") from error
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise QAError(f"{path}: damaged model: {one_line(error)[:200]}") from error
        vocabulary = Vocabulary(words, pruned, table.shape[1], header["tokenizer"]["version"])
        return cls(path, config, vocabulary, network, header)
