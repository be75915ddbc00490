"""From a sweep's trials to jobs, which one of Hydra's launchers runs."""

import multiprocessing
import signal
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import joblib
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from qa_lightning.errors import QAError, complain, one_line
from qa_lightning.launch import inheritance
from qa_lightning.launch.job import Job, train
from qa_lightning.launch.planning import Planner, Trial
from qa_lightning.launch.ranks import forwarding_signals, share_of_machine
from qa_lightning.launch.summary import Turn
from qa_lightning.model.plugins import load_plugins
from qa_lightning.training.process import Interrupted, handle_stop_signals, launched_externally

STOP = "stop"  # the file that tells joblib's workers to begin no further trial


def jobs_at_once(launcher: DictConfig) -> int:
    if "joblib" in launcher._target_:
        return joblib.effective_n_jobs(launcher.n_jobs)
    return launcher.get("array_parallelism", 1)


class Dispatcher:
    def __init__(self, planner: Planner, scratch: Path) -> None:
        """The jobs of this launch can all write to `scratch`, unless they are on other machines."""
        self.planner, self.scratch = planner, scratch
        self.launcher = planner.config.hydra.launcher
        self.at_once = jobs_at_once(self.launcher)
        self._began, self._launched = time.time(), 0

    def run(self, trials: Sequence[Trial], first: int, total: int, later: int = 0) -> None:
        """Trains those that are due. They are the trials from `first` on, of a sweep's `total`.

        `later` more are still to be drawn.
        """
        due = [trial for trial in dict.fromkeys(trials) if trial.is_due]
        jobs = []
        for n, trial in enumerate(due):
            assert trial.job
            rounds = (
                (self._launched + n) // self.at_once,
                (len(due) - 1 - n + later) // self.at_once,
            )
            turn = Turn(first + trials.index(trial) + 1, total, *rounds, self._began, self.scratch)
            jobs.append(replace(trial.job, turn=turn))
        errors = self._launch([trial.overrides for trial in due], jobs) if due else []
        self._launched += len(due)
        for trial, error in zip(due, errors, strict=True):
            trial.state, trial.error = "failed" if error else "finished", error
        if not self.planner.trains_here:  # the jobs' own words are only in their logs
            self.planner.name_failures(due)

    def _launch(self, overrides: list[list[str]], jobs: list[Job]) -> list[str]:
        """Each job's error, which is empty if it finished."""

        def launch(work: Callable[[Job], None]) -> list[str]:
            task = partial(_task, work, dict(enumerate(jobs, self._launched)))
            return self.planner.opened.launch(self.planner.config, task, overrides, self._launched)

        if not self.planner.trains_here:
            try:
                return launch(_on_a_cluster)
            except RuntimeError as error:  # submitit's, which quote the job's whole log
                cause = str(error).strip().partition("\n")[0].rstrip(":")
                raise QAError(f"{cause}; see {self.launcher.submitit_folder}") from error
        if "joblib" not in self.launcher._target_ or self.at_once == 1:
            return launch(_train)
        sharing = partial(_sharing, self.planner.sweep, self.at_once)
        self.launcher.n_jobs = min(self.at_once, len(jobs))  # Ctrl-C would break an idle worker
        if len(jobs) == 1:  # which joblib runs in this process
            return launch(sharing)
        with forwarding_signals(multiprocessing.active_children, self.scratch / STOP) as received:
            try:
                errors = launch(partial(_in_a_worker, sharing, self.scratch / STOP))
            except RuntimeError as error:  # a worker was killed
                if not received:
                    raise QAError(f"{self.planner.sweep}: {one_line(error)}") from error
        if received:
            raise Interrupted(received[0])
        return errors


def _task(work: Callable[[Job], None], jobs: dict[int, Job], _: DictConfig) -> str:
    """What the launcher calls. It trains the planned config, whatever was edited since."""
    job = jobs[HydraConfig.get().job.num]
    try:
        work(job)
        return ""
    except (QAError, OSError) as error:
        complain(error, f"trial {job.folder.path.name}: " if job.varied else "")
        cause = one_line(error)
    except Exception as error:
        traceback.print_exc()
        cause = f"{type(error).__name__}: {one_line(error)}"
    if launched_externally():
        sys.exit(1)  # the other ranks may not have failed, and would fall out of step
    return cause


def _train(job: Job) -> None:
    """A job that is queued again finds its own run in the folder."""
    load_plugins(job.config.plugins, reload=False)
    if job.folder.holds_run:
        config = inheritance.resumed(job.folder.config(), job.config, None)
        job = replace(job, config=config, resume=True)
    train(job)


def _sharing(sweep: Path, at_once: int, job: Job) -> None:
    with share_of_machine(job.config, sweep, at_once):
        _train(job)


def _in_a_worker(work: Callable[[Job], None], stop: Path, job: Job) -> None:
    """A stopped worker returns as usual, or joblib would kill the others before they save."""

    def ignore(*_: object) -> None:
        pass

    def interrupt(number: int, _: object) -> None:
        handle_stop_signals(ignore)
        raise Interrupted(number)

    try:
        handle_stop_signals(interrupt)
        if not stop.exists():
            work(job)
    except (Interrupted, KeyboardInterrupt):
        time.sleep(1)  # a terminal's Ctrl-C may reach this process before its parent
        if not stop.exists():
            raise QAError("a signal stopped it") from None
    finally:
        handle_stop_signals(ignore)


def _on_a_cluster(job: Job) -> None:
    """SLURM preempts with SIGTERM, and submitit queues the job again only on a later signal.

    So the job saves a checkpoint, and trains on until that signal comes or it is killed.
    """
    while True:
        try:
            return _train(job)
        except Interrupted as stop:
            if stop.number != signal.SIGTERM:
                raise
