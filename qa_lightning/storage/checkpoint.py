"""The stored form of a model: Lightning's checkpoint, with what makes it stand alone.

It holds only tensors and plain values, so it loads with `weights_only=True`, and it names
components by their group names, so a file cannot name code to run.
"""

import io
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import torch

from qa_lightning.atomic import atomic_write
from qa_lightning.errors import QAError, one_line
from qa_lightning.limits import UNPACKED_MB
from qa_lightning.machine import survive_fork
from qa_lightning.model.build import restore_network
from qa_lightning.model.network import Network
from qa_lightning.model.registry import embeddings
from qa_lightning.shipped import BUILTIN_TORCH, is_builtin
from qa_lightning.storage.header import HUB, KEY, StoredModel, check_versions, describe, parse
from qa_lightning.storage.migrations import upgrade_checkpoint
from qa_lightning.storage.plugin_copies import NETWORK, check_unchanged
from qa_lightning.storage.run_folder import RunFolder

PREFIX = "network."


def write(path: Path, contents: dict[str, Any]) -> None:
    # Through memory, because torch.save reports a full disk as an obscure RuntimeError.
    buffer = io.BytesIO()
    torch.save(contents, buffer)
    with atomic_write(path) as file:
        file.write(buffer.getbuffer())


def read(path: Path) -> dict[str, Any]:
    """The file's contents, upgraded to the current format."""
    survive_fork()
    with path.open("rb") as file:
        try:
            _check_archive(path, file)
            contents = torch.load(file, map_location="cpu", weights_only=True)
        except QAError:
            raise
        except Exception as error:  # a damaged archive or pickle can raise nearly anything
            cause = "cut short, damaged or another kind of file"
            raise QAError(f"{path}: not a qa-lightning model: {cause}") from error
    if not isinstance(contents, dict) or not isinstance(contents.get(KEY), dict):
        raise QAError(f"{path}: not a qa-lightning model: another program saved it")
    check_versions(path, contents[KEY])
    try:
        upgrade_checkpoint(contents[KEY], contents)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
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


def fingerprint_of(run: RunFolder) -> str | None:
    """Of the inputs that trained it. Earlier releases kept it only in the checkpoints."""
    if run.finished and (stored := run.result().get("fingerprint")):
        return stored
    for file in (run.best, run.last):
        with suppress(QAError, OSError, KeyError):
            return read(file)[KEY]["training"]["data"]
    return None


def locate(run: str | Path) -> Path:
    """A run folder stands for its best checkpoint, or its last if it was never evaluated."""
    path = BUILTIN_TORCH if is_builtin(run) else Path(run).expanduser()
    if not path.exists():
        like_a_hub_name = len(path.parts) == 2 and not path.parent.exists()
        hint = f"; a model on the hub is named {HUB}{run}" if like_a_hub_name else ""
        raise QAError(f"{path}: no such run folder or model file{hint}")
    if path.suffix == ".onnx":
        raise QAError(f"{path}: an ONNX model only answers; name the run that it came from")
    if not path.is_dir():
        return path
    for name in ("best.ckpt", "last.ckpt"):
        if (found := path / "checkpoints" / name).is_file():
            return found
    raise QAError(f"{path}: the folder has no checkpoints/best.ckpt")


@dataclass
class SavedModel(StoredModel):
    network: Network

    @classmethod
    def load(cls, run: str | Path) -> "SavedModel":
        if str(run).startswith(HUB):
            from qa_lightning.storage.hub import as_reader

            config, vocabulary, network = as_reader(str(run))
            return cls(Path(run), config, vocabulary, describe(config, vocabulary, None), network)
        path = locate(run)
        return cls.of(path, read(path))

    @classmethod
    def of(cls, path: Path, contents: dict[str, Any]) -> "SavedModel":
        try:
            weights = {k.removeprefix(PREFIX): v for k, v in contents["state_dict"].items()}
            table = weights["embedding.table"]
            config, vocabulary = parse(contents[KEY], table.shape[1])
            if len(table) != len(vocabulary.words) + 1:
                raise ValueError("its vocabulary and its vectors differ in number")
            check_unchanged(config, path.parent.parent, NETWORK)
            needs = embeddings.find(config.embedding.name).needs
            if bool(vocabulary.subwords) != (needs == "transformer"):
                raise ValueError("its subwords do not suit its embedding")
            if bool(vocabulary.subword_table) != (needs == "subword_table"):
                raise ValueError("its table of subwords does not suit its embedding")
            network = restore_network(config, table, weights, vocabulary.architecture)
        except QAError as error:
            raise QAError(f"{path}: {error}") from error
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise QAError(f"{path}: damaged model: {one_line(error)[:200]}") from error
        return cls(path, config, vocabulary, contents[KEY], network)
