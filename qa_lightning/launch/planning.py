"""From the overrides of a sweep's jobs to its trials, each checked against the sweep's folder."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from qa_lightning.config import Config, differences
from qa_lightning.errors import QAError, complain, one_line
from qa_lightning.launch import inheritance, runs
from qa_lightning.launch.composer import Composer, task_overrides
from qa_lightning.launch.inheritance import Mismatch
from qa_lightning.launch.job import Job
from qa_lightning.launch.overrides import key_of, parsed
from qa_lightning.storage.run_folder import RunFolder, trials
from qa_lightning.storage.sweep_plan import PlannedTrial
from qa_lightning.training.preparation import check
from qa_lightning.training.process import rank
from qa_lightning.training.trainer import count_ranks

State = Literal["pending", "stopped", "to extend", "finished", "failed"]
PRESETS = {"experiment", "init_from", "debug", "resume"}  # which may change any other key


@dataclass(eq=False)
class Trial:
    overrides: list[str]  # all that Hydra composes it from
    own: list[str]  # those of the swept keys
    varied: dict[str, Any]
    folder: RunFolder
    state: State = "pending"
    job: Job | None = None  # None if its config is refused
    error: str = ""

    @property
    def is_due(self) -> bool:
        return self.state not in ("finished", "failed")

    def planned(self, sweep: Path) -> PlannedTrial:
        path = self.folder.path
        inside = path.relative_to(sweep) if path.is_relative_to(sweep) else path.absolute()
        return PlannedTrial(str(inside), self.own, self.varied)


class Planner:
    def __init__(self, opened: Composer, config: DictConfig, sweep: Path) -> None:
        """`config` is the sweep's own, with its `hydra` node."""
        self.opened, self.config, self.sweep = opened, config, sweep
        self.overrides = opened.with_grid(config, task_overrides(config))
        self.shared = {x.key_or_group for x in parsed(self.overrides) if not x.is_sweep_override()}
        # On a cluster, the devices and files may be there only for the jobs.
        self.trains_here = "submitit" not in config.hydra.launcher._target_
        self._known: dict[str, Trial] = {}  # by their configs
        self._said: set[str] = set()

    def trials(self, jobs: Sequence[Sequence[str]], first: int = 0) -> list[Trial]:
        """Jobs with the same config get the same trial. It writes nothing."""
        return [self._trial(list(job), number) for number, job in enumerate(jobs, first)]

    def check_other_runs(self, planned: Sequence[Trial]) -> None:
        """The folder's runs that are not `planned` must still share the shared settings."""
        configs = [trial.job.config.plain() for trial in planned if trial.job]
        swept = {"seed", *(key_of(each) for trial in planned for each in trial.own)}
        swept |= {key for config in configs for key in differences(configs[0], config)}
        folders = {trial.folder for trial in planned}
        for folder, (stored, varied) in self._earlier.items():
            free = {*inheritance.MAY_CHANGE_ON_RESUME, *swept, *varied}
            free |= {"no_answer"} if "data.distractors" in free else set()
            if configs and folder not in folders and not PRESETS & {*swept, *varied}:
                try:
                    inheritance.check_unchanged(stored.plain(), configs[0], free)
                except Mismatch as error:
                    raise self._disagreement(folder, error) from error

    def name_failures(self, planned: Sequence[Trial]) -> None:
        for trial in dict.fromkeys(planned):
            if trial.error and rank() == 0:
                complain(QAError(trial.error), f"trial {trial.folder.path.name}: ")

    def _trial(self, overrides: list[str], number: int) -> Trial:
        own = [each for each in overrides if key_of(each) not in self.shared]
        absent = self.opened.loader.variants.absent(overrides)
        varied = {x.key_or_group: x.value() for x in parsed(own) if x.key_or_group not in absent}
        with self.opened.job_config(self.config, overrides, number) as composed:
            subdir = str(HydraConfig.get().sweep.subdir)
            folder = RunFolder(self.sweep / (runs.trial_name(varied) if subdir == "." else subdir))
            trial = Trial(overrides, own, varied, folder)
            try:
                config = runs.config_and_base(composed, self._say_once)[0]
                if (key := repr(config.plain())) in self._known:
                    return self._known[key]
                self._known[key] = trial
                if config.resume:
                    trial.job = runs.plan(composed)
                    trial.folder, trial.state = trial.job.folder, "stopped"
                    return trial
                if subdir == "." and not folder.holds_run:
                    trial.folder = self._under_another_name(config, varied) or folder
                self._compare_with_folder(trial, config)
            except Mismatch as error:
                raise self._disagreement(trial.folder, error) from error
            except (QAError, OSError) as error:
                trial.state, trial.error = "failed", one_line(error)
        return trial

    def _compare_with_folder(self, trial: Trial, config: Config) -> None:
        folder = trial.folder
        config.logger.group = config.logger.group or self.sweep.resolve().name
        if started := folder.holds_run:
            config = inheritance.resumed(folder.config(), config, None)
            ranks = count_ranks(config) if self.trains_here else None
            if inheritance.is_done(config, folder, ranks):
                trial.state = "finished"
            else:
                trial.state = "to extend" if folder.finished else "stopped"
        if trial.is_due and self.trains_here:
            check(config, started)
            count_ranks(config)
        trial.job = Job(config, folder, varied=trial.varied)

    def _under_another_name(self, config: Config, varied: dict[str, Any]) -> RunFolder | None:
        """An earlier launch may have run these settings, before the grid grew."""
        for folder, (stored, its_varied) in self._earlier.items():
            if inheritance.same_trial(stored, config, [*varied, *its_varied]):
                return folder
        return None

    @cached_property
    def _earlier(self) -> dict[RunFolder, tuple[Config, dict[str, Any]]]:
        found = {}
        for folder in trials(self.sweep):
            with suppress(QAError):  # a damaged trial is named in its own turn
                found[folder] = folder.config(), folder.info().varied
        return found

    def _disagreement(self, folder: RunFolder, cause: Mismatch) -> QAError:
        return QAError(
            f"{self.sweep}: nothing was trained, as the plan disagrees with its trial "
            f"{folder.path.name}: {cause}; for other settings, give a new run_dir"
        )

    def _say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            print(line)


def check_some_can_train(planned: Sequence[Trial]) -> None:
    """A cause that all trials share is named once."""
    if len({trial.error for trial in planned}) == 1 and planned[0].error:
        raise QAError(planned[0].error)
