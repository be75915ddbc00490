"""All that is needed only to open the files of earlier releases. It imports no torch."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from qa_lightning.cache import digest, digest_of
from qa_lightning.config import Config
from qa_lightning.data.configured_files import fingerprint
from qa_lightning.data.vectors.files import VectorFile
from qa_lightning.data.vectors.table import identity, remembered_hash

# A part gained an option. A stored config that lacks it gets the value that describes the part
# as it was, whatever the default is now.
ADDED_OPTIONS: dict[tuple[str, str], dict[str, Any]] = {
    ("decoder", "ans_ptr_sequence"): {"mean_loss": False},
}
# A key was renamed, as in {"encoder.old": "new"}, or removed, as in {"encoder.old": None}.
RENAMED_KEYS: dict[str, str | None] = {}


def stored_config(stored: Mapping[str, Any]) -> Config:
    """The config in a run folder or model of any release. Only the user names plug-ins to run."""
    values: dict[str, Any] = copy.deepcopy(dict(stored)) | {"plugins": []}
    for old, new in RENAMED_KEYS.items():
        section, name = _section_of(old, values)
        if name in section:
            value = section.pop(name)
            if new:
                section, name = _section_of(new, values)
                section[name] = value
    config = Config.parse(values)
    for (group, part), added in ADDED_OPTIONS.items():
        if config.part(group) == part and group not in config.plugin_hashes:
            options = config.options(group)
            options |= added | options
    return config


def _section_of(key: str, values: dict[str, Any]) -> tuple[dict[str, Any], str]:
    group, _, name = key.rpartition(".")
    section = values.get(group) if group else values
    return section if isinstance(section, dict) else {}, name


def upgrade_checkpoint(header: dict[str, Any], contents: dict[str, Any]) -> None:
    """Format 1 kept its position in the epoch only among Lightning's counters."""
    if header["format_version"] == 1 and "optimizer_states" in contents:
        done = contents["loops"]["fit_loop"]["epoch_loop.batch_progress"]["current"]["ready"]
        header["training"]["position"] = [contents["epoch"], done]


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
