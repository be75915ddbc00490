"""From what Hydra composed to a checked config and its run folder."""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from qa_lightning.checkpoint import SavedModel
from qa_lightning.cli.job import run_job
from qa_lightning.cli.ranks import share_of_machine, spawn
from qa_lightning.config import BUDGET, Config
from qa_lightning.errors import QAError
from qa_lightning.files import digest_of
from qa_lightning.training import inheritance
from qa_lightning.training.run_folder import RunFolder, new_folder, trials
from qa_lightning.training.trainer import count_ranks, launched_externally, rank


def single(composed: DictConfig) -> float | None:
    config = _config(composed)
    if not config.resume:
        name = config.experiment_name or f"{config.encoder['name']}-{config.decoder['name']}"
        path = Path(config.run_dir).expanduser() if config.run_dir else new_folder(name)
        return _launch(config, RunFolder(path), {}, fresh=True)
    folder = RunFolder(Path(config.resume).expanduser())
    if folder.path.parent.name == "checkpoints":
        folder = RunFolder(folder.path.parent.parent)
    if config.run_dir and Path(config.run_dir).resolve() != folder.path.resolve():
        raise QAError("run_dir: a resumed run stays in its folder; init_from starts a new one")
    config = inheritance.resumed(folder.config(), config, _typed())
    return _launch(config, folder, {}, fresh=False)


def trial(composed: DictConfig, sweep: Path, keys: list[str]) -> float | None:
    """One job of a multirun. If its folder is there, it is skipped or resumed."""
    config, varied = _config(composed), varied_values(keys)
    if config.resume:
        return single(composed)
    config.logger.group = config.logger.group or sweep.resolve().name
    folder = _trial_folder(config, sweep, varied)
    if started := folder.holds_run:
        stored = folder.config()
        config = inheritance.resumed(stored, config, None)
        if folder.finished and all(config.trainer[key] == stored.trainer[key] for key in BUDGET):
            inheritance.check_resumable(config, folder, count_ranks(config))
            print(f"Trial {folder.path.name} is finished already.")
            return folder.result()["f1"]
    if rank() == 0:
        print(f"Trial {folder.path.name}")
    launcher = HydraConfig.get().launcher
    parallel = "joblib" in launcher._target_
    with share_of_machine(config, sweep, launcher.n_jobs) if parallel else nullcontext():
        return _launch(config, folder, varied, fresh=not started)


def _trial_folder(config: Config, sweep: Path, varied: dict[str, Any]) -> RunFolder:
    """An earlier launch may have run these settings under another name, as the grid has grown."""
    named = RunFolder(sweep / trial_name(varied))
    for other in [] if named.holds_run else trials(sweep):
        if inheritance.same_trial(other.config(), config, [*varied, *other.info()["varied"]]):
            return other
    return named


def varied_values(keys: list[str]) -> dict[str, Any]:
    return {key: value for key, value in _typed().items() if key in keys}


def trial_name(varied: dict[str, Any]) -> str:
    """What differs, as one folder name. A hash keeps apart values that had to be altered."""
    name = ",".join(f"{key}={value}" for key, value in varied.items())
    safe = re.sub(r"[^\w=,.+-]", "_", name)[-120:]
    return (name or "trial") if safe == name else f"{safe}-{digest_of(name)[:6]}"


def _typed() -> dict[str, Any]:
    parsed = OverridesParser.create().parse_overrides(list(HydraConfig.get().overrides.task))
    return {override.key_or_group: override.value() for override in parsed}


def _config(composed: DictConfig) -> Config:
    try:
        values: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise QAError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    config = Config.parse(values)
    # Absolute, so that the run can be resumed from anywhere.
    paths = [(config.data, "train"), (config.data, "dev"), (config.data, "test")]
    for section, key in (*paths, (config.embedding, "path"), (config, "init_from")):
        if value := getattr(section, key):
            setattr(section, key, str(Path(value).expanduser().resolve()))
    if config.init_from and not config.resume:
        config = inheritance.fine_tuning(SavedModel.load(config.init_from).config, config, _typed())
    return config


def _check_files(config: Config) -> None:
    files = {f"data.{split}": getattr(config.data, split) for split in ("train", "dev", "test")}
    if config.embedding.name == "file":
        if not config.embedding.path:
            raise QAError("embedding.path: embedding=file needs the path of a vector file")
        files["embedding.path"] = config.embedding.path
    for key, path in files.items():
        if path and not Path(path).is_file():
            raise QAError(f"{key}={path}: no such file")


def _launch(config: Config, folder: RunFolder, varied: dict[str, Any], fresh: bool) -> float | None:
    _check_files(config)
    ranks = count_ranks(config)
    if folder.last.exists() and not fresh:
        inheritance.check_resumable(config, folder, ranks)
    with folder.claimed(fresh=fresh) if rank() == 0 else nullcontext():
        if ranks > 1 and not launched_externally():
            spawn(ranks, config, folder, varied)
        else:
            run_job(config, folder, varied)
    return folder.result()["f1"] if rank() == 0 else None
