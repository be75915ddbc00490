"""From what Hydra composed to a checked config and its run folder."""

import re
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from lightning import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from qa_lightning.cache import digest_of
from qa_lightning.config import BUDGET, PATHS, Config, listed
from qa_lightning.data.configured_files import check_form
from qa_lightning.errors import QAError
from qa_lightning.launch import inheritance
from qa_lightning.launch.job import train
from qa_lightning.launch.overrides import explain, parsed
from qa_lightning.launch.ranks import share_of_machine
from qa_lightning.model.plugins import load_plugins
from qa_lightning.model.registry import REGISTRIES
from qa_lightning.shipped import BUILTIN
from qa_lightning.storage import plugin_copies
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.header import HUB
from qa_lightning.storage.paths import without_folders
from qa_lightning.storage.run_folder import RunFolder, new_folder, trials
from qa_lightning.training.ranks import rank
from qa_lightning.training.trainer import count_ranks


def single(composed: DictConfig, callbacks: Sequence[Callback] = ()) -> RunFolder:
    config, hydra = checked_config(composed), HydraConfig.get()
    chosen = _absolute(config.run_dir) if config.run_dir else None
    if hydra.mode != RunMode.MULTIRUN and hydra.run.dir != ".":
        if chosen not in (None, Path(hydra.runtime.output_dir).resolve()):
            raise QAError("run_dir: differs from hydra.run.dir, which is the same thing; give one")
        config.run_dir, chosen = hydra.run.dir, Path(hydra.runtime.output_dir).resolve()
    if not config.resume:
        name = config.experiment_name or f"{config.encoder['name']}-{config.decoder['name']}"
        folder = RunFolder(_as_typed(config.run_dir) if config.run_dir else new_folder(name))
        train(config, folder, callbacks=callbacks)
        return folder
    folder = RunFolder(_as_typed(config.resume))
    if folder.path.parent.name == "checkpoints":
        folder = RunFolder(folder.path.parent.parent)
    if chosen not in (None, folder.path.resolve()):
        raise QAError("run_dir: a resumed run stays in its folder; init_from starts a new one")
    config = inheritance.resumed(folder.config(), config, typed_values())
    train(config, folder, resume=True, callbacks=callbacks)
    return folder


def trial(composed: DictConfig, sweep: Path, varied: dict[str, Any]) -> RunFolder:
    """One job of a multirun. If its folder is there, it is skipped or resumed."""
    if composed.get("resume"):
        return single(composed)
    config, hydra = checked_config(composed), HydraConfig.get()
    config.logger.group = config.logger.group or sweep.resolve().name
    folder = _trial_folder(config, sweep, varied)
    if started := folder.holds_run:
        stored = folder.config()
        config = inheritance.resumed(stored, config, None)
        if change := plugin_copies.describe_change(config, folder.path):
            raise QAError(f"{change}, or give a new run_dir to train with the changed file")
        if folder.finished and all(config.trainer[key] == stored.trainer[key] for key in BUDGET):
            if folder.last.exists():  # a finished trial needs none
                inheritance.resumable_checkpoint(config, folder, count_ranks(config))
            if rank() == 0:
                print(f"Trial {folder.path.name} is finished already.")
            return folder
    if rank() == 0 and varied:
        print(f"Trial {folder.path.name}")
    parallel = "joblib" in hydra.launcher._target_
    with share_of_machine(config, sweep, hydra.launcher.n_jobs) if parallel else nullcontext():
        train(config, folder, resume=started, varied=varied)
    return folder


def _trial_folder(config: Config, sweep: Path, varied: dict[str, Any]) -> RunFolder:
    """An earlier launch may have run these settings under another name, as the grid has grown."""
    if (subdir := str(HydraConfig.get().sweep.subdir)) != ".":
        return RunFolder(sweep / subdir)
    named = RunFolder(sweep / trial_name(varied))
    for other in [] if named.holds_run else trials(sweep):
        with suppress(QAError):  # a damaged trial is named in its own turn
            if inheritance.same_trial(other.config(), config, [*varied, *other.info().varied]):
                return other
    return named


def trial_name(varied: dict[str, Any]) -> str:
    """What differs, as one folder name. A hash keeps apart values that had to be altered."""
    name = ",".join(f"{key}={value}" for key, value in varied.items())
    short = ",".join(f"{key}={value}" for key, value in without_folders(varied).items())
    safe = re.sub(r"[^\w=,.+-]", "_", short)[-120:]
    return (name or "trial") if safe == name else f"{safe}-{digest_of(name)[:6]}"


def typed_values() -> dict[str, Any]:
    return {each.key_or_group: each.value() for each in parsed(HydraConfig.get().overrides.task)}


def checked_config(composed: DictConfig) -> Config:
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
    if teacher := config.loss.get("teacher"):
        teachers = [
            _run(str(each)) for each in (teacher if isinstance(teacher, list) else [teacher])
        ]
        config.loss["teacher"] = teachers if len(teachers) > 1 else teachers[0]
    from_the_hub = config.embedding.name in ("transformer", "subwords")
    if from_the_hub and "model" in config.embedding.options:
        config.embedding.options["model"] = _model(str(config.embedding.options["model"]))
    config.plugins = [str(_absolute(file)) for file in config.plugins]
    load_plugins(config.plugins, reload=False)  # all trials of a sweep run the same code
    _drop_keys_of_replaced_parts(config)
    if config.init_from and not config.resume:
        base = SavedModel.load(config.init_from).config
        config = inheritance.fine_tuning(base, config, typed_values())
    return config


def _run(given: str) -> str:
    if given == BUILTIN and not _absolute(given).exists():
        return given
    return HUB + _model(given.removeprefix(HUB)) if given.startswith(HUB) else str(_absolute(given))


def _drop_keys_of_replaced_parts(config: Config) -> None:
    """A preset may set keys of its own encoder, which the user's choice of another lacks."""
    typed = typed_values()
    for registry in REGISTRIES:
        group = registry.group
        if not config.experiment_name or group not in typed:
            continue
        section = getattr(config, group)
        keys = section if isinstance(section, dict) else section.options
        name = section["name"] if isinstance(section, dict) else section.name
        of_others = {key for other in registry.everything() for key in registry.parameters(other)}
        for key in sorted(keys.keys() & of_others - registry.parameters(name).keys()):
            if f"{group}.{key}" not in typed:
                del keys[key]
                if rank() == 0:
                    print(f"The preset's {group}.{key} is left out, as {name} has no such option.")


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
