"""All that is needed only to open files of format 1. It imports no torch."""

from collections.abc import Callable
from typing import Any

from qa_lightning.cache import digest, digest_of
from qa_lightning.config import Config
from qa_lightning.data.configured_files import fingerprint
from qa_lightning.data.vectors.files import VectorFile
from qa_lightning.data.vectors.table import identity, remembered_hash
from qa_lightning.storage.header import KEY


def upgrade_checkpoint(contents: dict[str, Any]) -> None:
    """Format 1 kept its position in the epoch only among Lightning's counters."""
    if contents[KEY]["format_version"] == 1 and "optimizer_states" in contents:
        done = contents["loops"]["fit_loop"]["epoch_loop.batch_progress"]["current"]["ready"]
        contents[KEY]["training"]["position"] = [contents["epoch"], done]


def upgrade_run_info(info: dict[str, Any], has_best: bool, result: Callable[[], Any]) -> None:
    """The `run.json` of format 1 had neither key. Its result names the commit that finished it."""
    if info.get("checkpointed") is None:
        info["checkpointed"] = has_best
    if info.get("finished") and not info.get("commits"):
        info["commits"] = [result().get("git_commit")]


def is_same_vector_file(source: VectorFile, sha256: str | None) -> bool:
    """Whether a model that stores this hash was trained with `source`."""
    return sha256 == identity(source) or sha256 == _packed_identity(source)


def has_same_inputs(config: Config, stored: str) -> bool:
    """Whether a run with the `stored` fingerprint began with the files that `config` names."""
    return stored == fingerprint(config) or stored == fingerprint(config, _packed_identity)


def _packed_identity(source: VectorFile) -> str:
    """Format 1 hashed a vector file without unpacking it, and added the name of a zip's member."""
    sha256 = remembered_hash(source, "packed", lambda: digest(source.path))
    zipped = source.member and source.path.suffix == ".zip"
    return digest_of(sha256, source.member) if zipped else sha256
