"""A sweep from its start to its table: overrides -> trials -> the plan in its folder -> jobs."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from omegaconf import DictConfig

from qa_lightning import seams
from qa_lightning.errors import QAError
from qa_lightning.launch import search
from qa_lightning.launch.composer import Composer, Request, has_joblib_launcher
from qa_lightning.launch.dispatch import Dispatcher, jobs_at_once
from qa_lightning.launch.dry_run import preview
from qa_lightning.launch.inheritance import compare_inputs
from qa_lightning.launch.overrides import key_of, last_of_each, parsed, quote
from qa_lightning.launch.planning import Planner, Trial, check_some_can_train
from qa_lightning.launch.ranks import usable_gpus
from qa_lightning.launch.summary import say
from qa_lightning.storage.run_folder import RunFolder, new_folder, trials
from qa_lightning.storage.sweep_plan import LOCATION, Plan, read_plan
from qa_lightning.training.process import Interrupted, launched_externally, rank

REQUEUES = 20  # of a SLURM job that runs out of time; submitit's default is none


def multirun(opened: Composer, first_look: DictConfig, request: Request) -> None:
    sweep = _sweep_folder(opened.overrides, first_look)
    overrides = opened.with_grid(first_look, opened.overrides)
    opened.find_variants(overrides)
    defaults = _defaults(first_look, overrides, request.job_per_gpu)
    fixed = f"hydra.sweep.dir={quote(str(sweep))}", "hydra.mode=MULTIRUN"
    config = opened.sweep_config(last_of_each([*defaults, *opened.overrides, *fixed]))
    is_grid = config.hydra.sweeper._target_.endswith(".BasicSweeper")
    if launched_externally() and (not is_grid or "shuffle(" in " ".join(overrides)):
        raise QAError(
            f"{'shuffle' if is_grid else 'hydra/sweeper'}: under torchrun or srun, each rank would "
            "draw its own settings; launch it as one process, with trainer=ddp"
        )
    planner = Planner(opened, config, sweep.absolute() if config.hydra.job.chdir else sweep)
    earlier = read_plan(sweep)
    if is_grid:
        planned = list(dict.fromkeys(planner.trials(opened.grid(planner.overrides))))
    else:
        planned = search.extremes(planner)
    check_some_can_train(planned)
    planner.check_other_runs(planned)
    if earlier and is_grid:
        _check_additions(planned, earlier, planner.sweep)
    if opened.replayed and RunFolder(opened.replayed).holds_run and planner.trains_here:
        jobs = [trial.job for trial in planned if trial.job and rank() == 0]
        said = (compare_inputs(job.config, RunFolder(opened.replayed)) for job in jobs)
        for line in dict.fromkeys(said):
            say(line)
    if request.dry_run:
        return preview(planner, planned) if is_grid else search.preview(planner, planned, earlier)

    kept = [each for each in overrides if key_of(each) not in LOCATION]
    plan = Plan(kept, str(Path.cwd()), list(map(str, opened.folders[:-1])), request.config_name)
    try:
        with opened.multirun_callbacks(config), TemporaryDirectory() as scratch:
            dispatcher = Dispatcher(planner, Path(scratch))
            if is_grid:
                _run_grid(dispatcher, plan, planned)
            else:
                planned = search.run(dispatcher, plan, earlier)
    except (Interrupted, KeyboardInterrupt):
        if rank() == 0:
            print(f"Stopped. Continue with: {_qa('sweep', sweep)}", file=sys.stderr)
        raise
    if rank() == 0 and any(trial.folder.finished for trial in planned if not trial.error):
        _sum_up(sweep, planned, is_grid)
    failed = [trial for trial in planned if trial.error]
    if failed and (is_grid or len(failed) == len(planned)):  # a search learns from its failures
        raise QAError(f"{sweep}: the trials named above failed")


def _run_grid(dispatcher: Dispatcher, plan: Plan, planned: Sequence[Trial]) -> None:
    planner = dispatcher.planner
    planner.name_failures(planned)
    if rank() == 0:
        plan.trials = [trial.planned(planner.sweep) for trial in planned]
        plan.write(planner.sweep)
        for trial in planned:
            if trial.state == "finished":
                say(f"Trial {trial.folder.path.name} is finished already.")
    dispatcher.run(planned, 0, len(planned))


def _check_additions(planned: Sequence[Trial], earlier: Plan, sweep: Path) -> None:
    """A mistyped value must not become part of a plan that exists."""
    known = [trial.folder for trial in earlier.trials]
    for trial in planned:
        if trial.error and trial.planned(sweep).folder not in known:
            raise QAError(f"trial {trial.folder.path.name}: {trial.error}; nothing was trained")


def _defaults(config: DictConfig, overrides: Sequence[str], job_per_gpu: bool) -> list[str]:
    """Ours, where Hydra's do not suit."""
    hydra, defaults = config.hydra, []
    jobs = jobs_at_once(hydra.launcher)
    if job_per_gpu and (gpu_jobs := _jobs_for_gpus(config, overrides)) > 1:
        jobs = gpu_jobs
        defaults += ["hydra/launcher=joblib", f"hydra.launcher.n_jobs={jobs}"]
    if hydra.launcher.get("max_num_timeout") == 0:
        defaults.append(f"hydra.launcher.max_num_timeout={REQUEUES}")
    return [*defaults, *search.defaults(hydra.sweeper, jobs)]


def _jobs_for_gpus(config: DictConfig, overrides: Sequence[str]) -> int:
    """How many trials can have GPUs of their own, unless the user has said how to launch them."""
    swept = {each.key_or_group for each in parsed(overrides) if each.is_sweep_override()}
    chosen = "hydra/launcher" in map(key_of, overrides) or launched_externally()
    chosen |= config.hydra.runtime.choices["hydra/launcher"] != "basic"
    devices = config.trainer.devices
    if chosen or swept & {"trainer", "trainer.devices"} or not isinstance(devices, int):
        return 1
    return usable_gpus(config.trainer) // devices if devices > 0 and has_joblib_launcher() else 1


def _sum_up(sweep: Path, planned: Sequence[Trial], is_grid: bool) -> None:
    """What a single run says at its end is said here once."""
    configs = [trial.job.config for trial in planned if trial.job]
    if len(trials(sweep)) > 1:
        say("", seams.sweep_table(sweep))
    if not is_grid:
        say(search.best(sweep))
    say(f"Sweep folder: {sweep}")
    if configs[0].logger.name == "tensorboard":
        say(f"Curves: tensorboard --logdir {shlex.quote(str(sweep))}")
    elif configs[0].logger.name == "wandb":
        say(f"Curves: {_qa('dashboard', sweep)}")
    plugins = [part for file in configs[0].plugins for part in ("--plugin", file)]
    say(f"Next: {_qa('report', sweep, *plugins)}")


def _qa(*arguments: object) -> str:
    return shlex.join(["qa", *map(str, arguments)])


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
