"""A sweep whose trials are drawn as it goes, by Optuna or another of Hydra's sweepers."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig

from qa_lightning.errors import QAError, one_line
from qa_lightning.launch import dry_run
from qa_lightning.launch.dispatch import Dispatcher
from qa_lightning.launch.overrides import key_of, last_of_each, listed_values, parsed
from qa_lightning.launch.planning import Planner, Trial
from qa_lightning.launch.summary import say
from qa_lightning.storage.run_folder import read_values
from qa_lightning.storage.sweep_plan import Plan, PlannedTrial

# Hydra's defaults, which therefore stand for no choice by the user.
DRAWS_AT_ONCE, ARRAY_PARALLELISM = 2, 256


def defaults(sweeper: DictConfig, jobs: int) -> list[str]:
    if not _is_optuna(sweeper):
        return []
    found = ["hydra.sweeper.direction=maximize"]
    if sweeper.n_jobs == DRAWS_AT_ONCE and jobs not in (1, ARRAY_PARALLELISM):
        found.append(f"hydra.sweeper.n_jobs={jobs}")
    return found


def extremes(planner: Planner) -> list[Trial]:
    """Two trials, at the ends of the space, by which it is checked before anything is drawn."""
    jobs: list[list[str]] = [[], []]
    for override, each in zip(planner.overrides, parsed(planner.overrides), strict=True):
        if not each.is_sweep_override():
            ends = [override] * 2
        else:
            value: Any = each.value()
            values = listed_values(override) or [value.start, value.end]
            ends = [f"{each.get_key_element()}={values[n]}" for n in (0, -1)]
        for job, end in zip(jobs, ends, strict=True):
            job.append(end)
    probing = Planner(planner.opened, planner.config, planner.sweep)  # they are never drawn
    return probing.trials(jobs, first=10**9)  # no real job's number, which may name its folder


def preview(planner: Planner, ends: Sequence[Trial], earlier: Plan | None) -> None:
    draws = earlier.trials if earlier else []
    drawn = planner.trials([last_of_each([*ends[0].overrides, *x.overrides]) for x in draws])
    left = max(0, planner.config.hydra.sweeper.get("n_trials", 0) - len(drawn))
    valid = [end for end in ends if not end.error]
    to_draw = [valid[n % len(valid)] for n in range(left if valid else 0)]
    dry_run.preview(planner, list(dict.fromkeys(drawn)), to_draw)


def run(dispatcher: Dispatcher, plan: Plan, earlier: Plan | None) -> list[Trial]:
    """The sweeper draws a batch of settings, and is told their F1 before it draws the next."""
    planner, drawn = dispatcher.planner, []
    sweeper = planner.config.hydra.sweeper
    total, done = sweeper.get("n_trials", 0), 0
    changes: dict[str, Any] = {}
    if _is_optuna(sweeper):
        plan.trials = earlier.trials if earlier else []
        done, changes = _continue_study(sweeper, plan.trials)

    def launch(jobs: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        first = done + initial_job_idx
        batch, end = planner.trials(jobs, first), first + len(jobs)
        plan.trials[first:end] = [trial.planned(planner.sweep) for trial in batch]
        plan.write(planner.sweep)
        new = [trial for trial in dict.fromkeys(batch) if trial not in drawn]
        planner.name_failures(new)
        for trial in new:
            if trial.state == "finished":
                say(f"Trial {trial.folder.path.name} is finished already.")
        drawn.extend(new)
        dispatcher.run(batch, first, max(total, end), max(0, total - end))
        # A failure scores 0, so the study goes on and learns to avoid settings that diverge.
        scores = [0.0 if trial.error else trial.folder.result()["f1"] for trial in batch]
        return [JobReturn(status=JobStatus.COMPLETED, _return_value=score) for score in scores]

    planner.sweep.mkdir(parents=True, exist_ok=True)
    try:
        planner.opened.search(planner.config, launch, changes)
    except ValueError as error:  # such as a space that does not fit the stored study's
        raise QAError(f"hydra/sweeper: {one_line(error)}") from error
    shared = [each for each in planner.overrides if key_of(each) in planner.shared]
    before = planner.trials([[*shared, *each.overrides] for each in plan.trials[:done]])
    return list(dict.fromkeys([*before, *drawn]))


def best(sweep: Path) -> str:
    found = read_values(sweep / "optimization_results.yaml")
    if "best_params" not in found:  # each sweeper has its own keys
        return f"Best: see {sweep / 'optimization_results.yaml'}"
    settings = " ".join(f"{key}={value}" for key, value in found["best_params"].items())
    return f"Best: F1 {found['best_value']:.2f} with {settings}"


def _continue_study(
    sweeper: DictConfig, draws: Sequence[PlannedTrial]
) -> tuple[int, dict[str, Any]]:
    """How many trials the study has scores of, and the settings with which the sweeper goes on.

    The plan's other `draws` are drawn again first. Those that have finished then cost nothing.
    """
    import optuna
    from optuna.trial import TrialState
    from sqlalchemy.exc import SQLAlchemyError

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    name, direction = sweeper.study_name or "qa-lightning", sweeper.direction
    try:
        storage = optuna.storages.get_storage(sweeper.storage)
        study = optuna.create_study(
            storage, study_name=name, direction=direction, load_if_exists=True
        )
    except (SQLAlchemyError, ImportError, RuntimeError) as error:
        raise QAError(f"hydra.sweeper.storage: {one_line(error)}") from error
    done = len(study.get_trials(states=(TrialState.COMPLETE,)))
    again = [_parameters(draw) for draw in draws[done:]]
    for trial in study.get_trials(states=(TrialState.RUNNING, TrialState.WAITING)):
        if trial.system_attrs.get("fixed_params", trial.params) in again:  # it was stopped
            storage.set_trial_state(trial._trial_id, TrialState.FAIL)
    if "Grid" not in sweeper.sampler._target_:  # which finds what it has not finished by itself
        with warnings.catch_warnings(action="ignore"):  # it calls this function experimental
            for parameters in again:
                study.enqueue_trial(parameters)
    if sweeper.sampler.get("seed") is not None:  # or the first draws would come again
        sweeper.sampler.seed += len(draws)
    return done, {"storage": storage, "study_name": name, "n_trials": sweeper.n_trials - done}


def _parameters(draw: PlannedTrial) -> dict[str, Any]:
    """As the sweeper gives them to Optuna: numbers as they are, and anything else as text."""
    found = {}
    for each in parsed(draw.overrides):
        is_number = isinstance(value := each.value(), int | float)
        found[each.get_key_element()] = value if is_number else each.get_value_element_as_str()
    return found


def _is_optuna(sweeper: DictConfig) -> bool:
    return "optuna" in sweeper._target_
