"""The trials of a multirun, each in a folder of its own."""

import re
import shlex
import sys
import traceback
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from qa_lightning import seams
from qa_lightning.cache import digest_of
from qa_lightning.config import BUDGET, Config, without_folders
from qa_lightning.errors import QAError, complain
from qa_lightning.launch import inheritance, runs
from qa_lightning.launch.composer import Composer
from qa_lightning.launch.job import Job, train
from qa_lightning.launch.overrides import key_of, last_of_each, parsed, quote
from qa_lightning.launch.ranks import share_of_machine
from qa_lightning.launch.variants import Variants
from qa_lightning.storage import plugin_copies
from qa_lightning.storage.header import KEY
from qa_lightning.storage.run_folder import RunFolder, new_folder, read_values, trials
from qa_lightning.training.preparation import check_same_teacher
from qa_lightning.training.process import launched_externally, rank
from qa_lightning.training.trainer import count_ranks

REQUEUES = 20  # of a SLURM job that runs out of time; submitit's default is none


class TrialFailed(Exception):
    """A job of a multirun failed, and has said why. Hydra goes on to the next."""


def multirun(opened: Composer, config: DictConfig) -> None:
    hydra, sweep = config.hydra, _sweep_folder(opened.overrides, config)
    grid = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    swept = last_of_each([*grid, *opened.overrides])
    keys = [each.key_or_group for each in parsed(swept) if each.is_sweep_override()]
    variants = opened.find_variants(swept)
    defaults = []
    if optimising := "optuna" in hydra.sweeper._target_:
        defaults.append("hydra.sweeper.direction=maximize")
    if hydra.launcher.get("max_num_timeout") == 0:
        defaults.append(f"hydra.launcher.max_num_timeout={REQUEUES}")
    fixed = f"hydra.sweep.dir={quote(str(sweep))}", "hydra.mode=MULTIRUN"
    try:
        overrides = last_of_each([*defaults, *opened.overrides, *fixed])
        folder = sweep.absolute() if hydra.job.chdir else sweep
        opened.run_many(partial(_job, folder, keys, variants, optimising), overrides)
        if optimising and rank() == 0 and not any(each.finished for each in trials(sweep)):
            raise TrialFailed
    except TrialFailed as error:
        raise QAError(f"{sweep}: the trials named above failed") from error
    if rank() == 0:
        if optimising:
            found = read_values(sweep / "optimization_results.yaml")
            best = " ".join(f"{key}={value}" for key, value in found["best_params"].items())
            print(f"Best: F1 {found['best_value']:.2f} with {best}")
        plugins = [part for file in config.plugins for part in ("--plugin", file)]
        print(f"Sweep folder: {sweep}\nNext: {shlex.join(['qa', 'report', str(sweep), *plugins])}")


def _sweep_folder(overrides: Sequence[str], config: DictConfig) -> Path:
    """`run_dir` and `hydra.sweep.dir` are the same thing. The one typed last counts."""
    if any(o.key_or_group == "run_dir" and o.is_sweep_override() for o in parsed(overrides)):
        raise QAError("run_dir: a multirun has one folder, with a subfolder for each job")
    given = {"hydra.sweep.dir": config.hydra.sweep.dir, "run_dir": config.run_dir}
    keys = [key for key in (*given, *map(key_of, overrides)) if given.get(key)]
    if keys:
        folder = Path(str(given[keys[-1]])).expanduser()
        if RunFolder(folder).holds_run:
            raise QAError(f"{keys[-1]}={folder}: already holds a run; a sweep needs its own folder")
        return folder
    if launched_externally():
        raise QAError("run_dir: a multirun under torchrun or srun needs one, for all its ranks")
    return new_folder("sweep")


def _job(
    sweep: Path, keys: Sequence[str], variants: Variants, optimising: bool, composed: DictConfig
) -> float | None:
    """Returns the F1, for Hydra's optimising sweepers."""
    overrides = list(HydraConfig.get().overrides.task)
    if variants.is_repeat(overrides) and not optimising:
        return None
    used = set(keys) - variants.absent(overrides)
    varied: dict[str, Any] = {k: v for k, v in runs.typed_values().items() if k in used}
    name = trial_name(varied)
    try:
        folder = _trial(composed, sweep, varied)
        return folder.result()["f1"] if rank() == 0 else None
    except (QAError, OSError) as error:
        complain(error, f"trial {name}: " if varied else "")
    except Exception:
        traceback.print_exc()
    if launched_externally():
        sys.exit(1)  # the other ranks may not have failed, and would fall out of step
    if optimising:
        return 0.0  # the study goes on, and learns to avoid settings that diverge
    raise TrialFailed(name)


def _trial(composed: DictConfig, sweep: Path, varied: dict[str, Any]) -> RunFolder:
    """One job of a multirun. If its folder is there, it is skipped or resumed."""
    if composed.get("resume"):
        return train(runs.plan(composed))
    (config, base), hydra = runs.config_and_base(composed), HydraConfig.get()
    config.logger.group = config.logger.group or sweep.resolve().name
    folder = _trial_folder(config, sweep, varied)
    if started := folder.holds_run:
        stored = folder.config()
        config = inheritance.resumed(stored, config, None)
        if change := plugin_copies.describe_change(config, folder.path):
            raise QAError(f"{change}, or give a new run_dir to train with the changed file")
        if folder.finished and all(config.trainer[key] == stored.trainer[key] for key in BUDGET):
            if folder.last.exists():  # a finished trial needs none
                last = inheritance.resumable_checkpoint(config, folder, count_ranks(config))
                assert last
                check_same_teacher(seams.load_teacher(config), last[KEY], folder.last)
            if rank() == 0:
                print(f"Trial {folder.path.name} is finished already.")
            return folder
    if rank() == 0 and varied:
        print(f"Trial {folder.path.name}")
    parallel = "joblib" in hydra.launcher._target_
    with share_of_machine(config, sweep, hydra.launcher.n_jobs) if parallel else nullcontext():
        return train(Job(config, folder, started, base, varied))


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
