"""All that is needed only to open the files of earlier releases. It imports no torch."""

import copy
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from qa_lightning.cache import digest, digest_of
from qa_lightning.config import Config, flatten, is_among
from qa_lightning.data.configured_files import fingerprint
from qa_lightning.data.files.examples import Example
from qa_lightning.data.vectors.files import VectorFile
from qa_lightning.data.vectors.table import identity, remembered_hash
from qa_lightning.errors import QAError

# A part gained an option. A stored config that lacks it gets the value that describes the part
# as it was, whatever the default is now.
ADDED_OPTIONS: dict[tuple[str, str], dict[str, Any]] = {
    ("decoder", "ans_ptr_sequence"): {"mean_loss": False},
    ("encoder", "qanet"): {"output_norm": False},
}
# A key was renamed, as in {"encoder.old": "new"}, or removed, as in {"encoder.old": None}.
RENAMED_KEYS: dict[str, str | None] = {"encoder.cuda_graphs": "cuda_graphs"}


def stored_config(stored: Mapping[str, Any]) -> Config:
    """The config in a run folder or model of any release. Only the user names plug-ins to run."""
    return Config.parse(upgraded_config(stored) | {"plugins": []})


def upgraded_config(stored: Mapping[str, Any]) -> dict[str, Any]:
    values = copy.deepcopy(dict(stored))
    for old, new in RENAMED_KEYS.items():
        section, name = _section_of(old, values)
        if name in section and new not in flatten(values):  # or it is a plug-in's own option
            value = section.pop(name)
            if new:
                section, name = _section_of(new, values)
                section[name] = value
    flat = flatten(values)
    for (group, part), added in ADDED_OPTIONS.items():
        is_stock_part = flat.get(group) == part and f"plugin_hashes.{group}" not in flat
        if is_stock_part and isinstance(values[group], dict):
            values[group] |= added | values[group]
    return values


def _section_of(key: str, values: dict[str, Any]) -> tuple[dict[str, Any], str]:
    group, _, name = key.rpartition(".")
    section = values.get(group) if group else values
    return section if isinstance(section, dict) else {}, name


def upgrade_header(header: dict[str, Any], config: Config) -> dict[str, Any]:
    """Where the first of the user's own words was not recorded, any word may be theirs."""
    first_own = 0 if config.data.train or config.init_from else None
    return {"first_own": first_own, "pieces": None, "subword_table": None} | header


def upgrade_checkpoint(header: dict[str, Any], contents: dict[str, Any]) -> None:
    """Adds the parts of the evaluation and of the training state that were not always stored."""
    if (evaluation := header.get("evaluation")) and "probabilities" not in evaluation:
        evaluation["probabilities"] = evaluation["spans"][:, 0] * math.nan
    if "optimizer_states" not in contents:
        return
    training = header["training"]
    training |= {"average": [], "plateau": {}, "scores": {}, "backends": {}} | training
    if header["format_version"] == 1:  # its position was only among Lightning's counters
        done = contents["loops"]["fit_loop"]["epoch_loop.batch_progress"]["current"]["ready"]
        training["position"] = [contents["epoch"], done]
    if monitor := contents["callbacks"].get("Monitor"):
        sums, batches, *_ = monitor["window"]
        epoch = [sums.new_zeros(()), 0]
        monitor |= {"steps": batches, "terms": {}, "epoch": epoch, "hardware": []} | monitor


def question_named_by_row(name: str, answer: str, examples: Sequence[Example]) -> str | None:
    """In predictions, the Nth question was once named `question-N` if it had no id."""
    if not (found := re.fullmatch(r"question-([1-9]\d{0,8})", name)):
        return None
    for example in examples[int(found[1]) - 1 : int(found[1])]:
        if not example.place or answer not in example.context:
            raise QAError(
                f"{name!r}: it names a question by its row, and the rows have changed since; "
                "answer the questions again"
            )
        return example.id
    return None


def upgrade_run_info(info: dict[str, Any], has_best: bool, result: Callable[[], Any]) -> None:
    """The `run.json` of format 1 had neither key. Its result names the commit that finished it."""
    if info.get("checkpointed") is None:
        info["checkpointed"] = has_best
    if info.get("finished") and not info.get("commits"):
        info["commits"] = [result().get("git_commit")]


def plan_in_hydras_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """Before a sweep had a plan, Hydra left the sweep's config in its folder."""
    hydra = record["hydra"]
    name, sources = hydra["job"]["config_name"], hydra["runtime"]["config_sources"]
    return {
        "overrides": [*hydra["overrides"]["hydra"], *hydra["overrides"]["task"]],
        "directory": hydra["runtime"]["cwd"],
        "config_dirs": [each["path"] for each in sources if each["provider"] == "command-line"],
        "config_name": "config" if name == "stored_config" else name,
    }


def grid_of_runs(runs: Sequence[tuple[Config, Mapping[str, Any]]]) -> dict[str, list[Any]]:
    """The values of each key, for a sweep of which only the runs and what they varied are left.

    A key that differs without being varied follows from one that is, and is left out.
    """
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    swept = {key for _, varied in runs for key in varied}
    for config, varied in runs:
        for key, value in (flatten(config.plain()) | dict(varied)).items():
            found[key][repr(value)] = value
    not_settings = "run_dir", "resume", "plugins", "plugin_hashes", "logger.group"
    return {
        key: list(values.values())
        for key, values in found.items()
        if (key in swept or len(values) == 1) and not is_among(key, not_settings)
    }


def is_same_vector_file(source: VectorFile, sha256: str | None) -> bool:
    """Whether a model that stores this hash was trained with `source`."""
    return sha256 == identity(source) or sha256 == _packed_identity(source)


def has_same_inputs(config: Config, stored: str) -> bool:
    """Whether a run with the `stored` fingerprint began with the files that `config` names."""
    return stored == fingerprint(config) or stored == fingerprint(config, _packed_identity)


def upgrade_fingerprint(config: Config, stored: str, format_version: int) -> str:
    """As a run on the same files would have it today, if they are still there."""
    with suppress(QAError, OSError):
        if format_version == 1 and has_same_inputs(config, stored):
            return fingerprint(config)
    return stored


def _packed_identity(source: VectorFile) -> str:
    """Format 1 hashed a vector file without unpacking it, and added the name of a zip's member."""
    sha256 = remembered_hash(source, "packed", lambda: digest(source.path))
    zipped = source.member and source.path.suffix == ".zip"
    return digest_of(sha256, source.member) if zipped else sha256
