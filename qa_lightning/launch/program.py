"""A request becomes one run, or the jobs of a multirun."""

import shlex
import sys
import traceback
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from qa_lightning.errors import QAError, complain
from qa_lightning.launch import runs
from qa_lightning.launch.composer import Composer, Request, composer
from qa_lightning.launch.overrides import key_of, last_of_each, parsed, quote
from qa_lightning.launch.variants import Variants
from qa_lightning.storage.run_folder import RunFolder, new_folder, read_values, trials
from qa_lightning.training.ranks import launched_externally, rank

REQUEUES = 20  # of a SLURM job that runs out of time; submitit's default is none


class TrialFailed(Exception):
    """A job of a multirun failed, and has said why. Hydra goes on to the next."""


def launch(request: Request) -> None:
    with composer(request) as opened:
        config = opened.first_look()
        opened.report_hidden_configs(config)
        if opened.multirun:
            _multirun(opened, config)
        else:
            opened.run(runs.single)


def _multirun(opened: Composer, config: DictConfig) -> None:
    hydra, sweep = config.hydra, _sweep_folder(opened.overrides, config)
    grid = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    swept = last_of_each([*grid, *opened.overrides])
    keys = [each.key_or_group for each in parsed(swept) if each.is_sweep_override()]
    opened.loader.find_variants(swept)
    defaults = []
    if optimising := "optuna" in hydra.sweeper._target_:
        defaults.append("hydra.sweeper.direction=maximize")
    if hydra.launcher.get("max_num_timeout") == 0:
        defaults.append(f"hydra.launcher.max_num_timeout={REQUEUES}")
    fixed = f"hydra.sweep.dir={quote(str(sweep))}", "hydra.mode=MULTIRUN"
    try:
        overrides = last_of_each([*defaults, *opened.overrides, *fixed])
        folder = sweep.absolute() if hydra.job.chdir else sweep
        job = partial(_job, folder, keys, opened.loader.variants, optimising)
        opened.hydra.multirun(opened.name, job, overrides)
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
    name = runs.trial_name(varied)
    try:
        folder = runs.trial(composed, sweep, varied)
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
