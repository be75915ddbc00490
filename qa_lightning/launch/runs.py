"""From what Hydra composed to a job: a checked config and its run folder."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from qa_lightning.cache import digest_of
from qa_lightning.config import PATHS, Config, listed, without_folders
from qa_lightning.data.configured_files import check_form
from qa_lightning.errors import QAError
from qa_lightning.launch import inheritance
from qa_lightning.launch.composer import STORED
from qa_lightning.launch.job import Job
from qa_lightning.launch.overrides import explain, parsed
from qa_lightning.model.plugins import load_plugins
from qa_lightning.model.registry import REGISTRIES, embeddings, needed_teacher
from qa_lightning.shipped import BUILTIN
from qa_lightning.storage import plugin_copies
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.header import HUB
from qa_lightning.storage.run_folder import RunFolder, new_folder
from qa_lightning.training.preparation import check
from qa_lightning.training.process import rank


def plan(composed: DictConfig, replayed: Path | None = None) -> Job:
    """One run: a new one, or the one that `resume` names."""
    (config, base), hydra = config_and_base(composed), HydraConfig.get()
    if replayed and RunFolder(replayed).holds_run and rank() == 0:
        check(config)
        print(inheritance.compare_inputs(config, RunFolder(replayed)))
    chosen = _absolute(config.run_dir) if config.run_dir else None
    if hydra.mode != RunMode.MULTIRUN and hydra.run.dir != ".":
        if chosen not in (None, Path(hydra.runtime.output_dir).resolve()):
            raise QAError("run_dir: differs from hydra.run.dir, which is the same thing; give one")
        config.run_dir, chosen = hydra.run.dir, Path(hydra.runtime.output_dir).resolve()
    if not config.resume:
        name = config.experiment_name or f"{config.encoder['name']}-{config.decoder['name']}"
        folder = RunFolder(_as_typed(config.run_dir) if config.run_dir else new_folder(name))
        return Job(config, folder, base=base)
    folder = RunFolder(_as_typed(config.resume))
    if folder.path.parent.name == "checkpoints":
        folder = RunFolder(folder.path.parent.parent)
    if chosen not in (None, folder.path.resolve()):
        raise QAError("run_dir: a resumed run stays in its folder; init_from starts a new one")
    return Job(inheritance.resumed(folder.config(), config, _given_keys()), folder, resume=True)


def trial_name(varied: dict[str, Any]) -> str:
    """What differs, as one folder name. A hash keeps apart values that had to be altered."""
    name = ",".join(f"{key}={value}" for key, value in varied.items())
    short = ",".join(f"{key}={value}" for key, value in without_folders(varied).items())
    safe = re.sub(r"[^\w=,.+-]", "_", short)[-120:]
    return (name or "trial") if safe == name else f"{safe}-{digest_of(name)[:6]}"


def typed_values() -> dict[str, Any]:
    return {each.key_or_group: each.value() for each in parsed(HydraConfig.get().overrides.task)}


def _given_keys() -> Collection[str] | None:
    """Those that the user typed. A stored config gives all of them, which is None."""
    return None if HydraConfig.get().job.config_name == STORED else typed_values()


def checked_config(composed: DictConfig) -> Config:
    return config_and_base(composed)[0]


def config_and_base(
    composed: DictConfig, say: Callable[[str], None] = print
) -> tuple[Config, SavedModel | None]:
    """The base is the model of `init_from`, whose architecture the config takes over."""
    try:
        values: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise explain(error) from error
    config = Config.parse(values)
    # Paths are made absolute, so that the run can be resumed from anywhere.
    for key in PATHS:
        group, _, name = key.partition(".")
        section = getattr(config, group)
        setattr(section, name, _files(key, getattr(section, name)))
    if config.init_from:
        config.init_from = _run(config.init_from)
    config.plugins = [str(_absolute(file)) for file in config.plugins]
    load_plugins(config.plugins, reload=False)  # all trials of a sweep run the same code
    config.plugin_hashes = plugin_copies.hashes(config)
    _drop_keys_of_replaced_parts(config, say)
    if teacher := needed_teacher(config.loss):
        runs = list(map(_run, teacher.runs))
        config.loss["teacher"] = runs if len(runs) > 1 else runs[0]
    options = config.embedding.options
    if embeddings.find(config.embedding.name).needs != "vectors" and "model" in options:
        options["model"] = _model(str(options["model"]))
    if not config.init_from or config.resume:
        return config, None
    base = SavedModel.load(config.init_from)
    return inheritance.fine_tuning(base.config, config, _given_keys()), base


def _run(given: str) -> str:
    if given == BUILTIN and not _absolute(given).exists():
        return given
    return HUB + _model(given.removeprefix(HUB)) if given.startswith(HUB) else str(_absolute(given))


def _drop_keys_of_replaced_parts(config: Config, say: Callable[[str], None]) -> None:
    """A preset may set keys of its own encoder, which the user's choice of another lacks."""
    typed = typed_values()
    for registry in REGISTRIES:
        group = registry.group
        if not config.experiment_name or group not in typed:
            continue
        name, keys = config.part(group), config.options(group)
        of_others = {key for other in registry.everything() for key in registry.parameters(other)}
        for key in sorted(keys.keys() & of_others - registry.parameters(name).keys()):
            if f"{group}.{key}" not in typed:
                del keys[key]
                if rank() == 0:
                    say(f"The preset's {group}.{key} is left out, as {name} has no such option.")


def _files(key: str, given: str | list[str] | None) -> str | list[str] | None:
    """A list of one file is stored as that file, so that both spellings give the same run."""
    for file in listed(given):
        check_form(key, file, _absolute(file))
    files = [str(_absolute(file)) for file in listed(given)]
    return files if len(files) > 1 else next(iter(files), None)


def _absolute(path: str) -> Path:
    return Path(HydraConfig.get().runtime.cwd, Path(path).expanduser()).resolve()


def _model(name: str) -> str:
    """A folder, or a name on the hub."""
    return str(_absolute(name)) if name and _absolute(name).is_dir() else name


def _as_typed(path: str) -> Path:
    """Relative, for messages, unless `hydra.job.chdir` has left the folder that it starts from."""
    return _absolute(path) if HydraConfig.get().job.chdir else Path(path).expanduser()
