"""`--dry-run`: a sweep's trials, and what they will cost, from a few timed steps of each."""

import copy
import io
import math
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import torch
from lightning import Callback, Trainer
from tqdm import tqdm

from qa_lightning.atomic import temporary_folder
from qa_lightning.config import Config, flatten, is_among
from qa_lightning.errors import QAError, one_line
from qa_lightning.launch.dispatch import jobs_at_once
from qa_lightning.launch.planning import Planner, Trial
from qa_lightning.launch.ranks import threads_for_each
from qa_lightning.launch.summary import say
from qa_lightning.machine import tune_process
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.fit import fit
from qa_lightning.training.module import QAModule
from qa_lightning.training.preparation import prepare
from qa_lightning.training.trainer import count_ranks

STEPS, WARM_UP = 12, 3
QUESTIONS = 64  # on which an evaluation is timed
COST_NOTHING = ("seed", "dropout", "optimizer.lr", "run_dir", "resume", "plugin_hashes")


class Cost(NamedTuple):
    steps: float
    seconds: float
    bytes: int


def preview(planner: Planner, planned: Sequence[Trial], to_draw: Sequence[Trial] = ()) -> None:
    """`to_draw` stand in for the trials that a search has yet to draw."""
    launcher = planner.config.hydra.launcher
    at_once = jobs_at_once(launcher)
    threads = threads_for_each(at_once) if planner.trains_here and at_once > 1 else None
    costs: dict[str, Cost] = {}
    seconds: list[float] = []
    disk = 0

    def estimate(trial: Trial) -> str:
        nonlocal disk
        assert trial.job
        values = flatten(trial.job.config.plain())
        key = repr([each for each in values.items() if not is_among(each[0], COST_NOTHING)])
        try:
            cost = costs[key] = costs.get(key) or _measure(trial.job.config, threads)
        except (QAError, OSError) as error:
            if not planner.trains_here:  # the cluster may have what this machine lacks
                return f"not timed: {one_line(error)}"
            trial.state, trial.error = "failed", one_line(error)
            return ""
        done = max((int(row["step"]) for row in trial.folder.logged()), default=0)
        seconds.append(cost.seconds * max(0, 1 - done / cost.steps))
        disk += 0 if trial.folder.last.exists() else cost.bytes
        return tqdm.format_interval(seconds[-1])

    width = max((len(trial.folder.path.name) for trial in planned), default=0)
    for trial in planned:
        cost = estimate(trial) if trial.is_due else ""
        say(f"{trial.folder.path.name:{width}}  {trial.state:9}  {cost}".rstrip())
    if to_draw:
        say(f"{len(to_draw)} more will be drawn, of up to {max(map(estimate, to_draw))} each.")
    due = sum(trial.is_due for trial in [*planned, *to_draw])
    line = f"{due} of {len(planned) + len(to_draw)} trials would train, in {planner.sweep}"
    if seconds:
        total = tqdm.format_interval(max(sum(seconds) / at_once, *seconds))
        line += f": about {total} at {at_once} at a time, and {tqdm.format_sizeof(disk, 'B')}"
        line += f" of checkpoints, going by up to {STEPS} steps of each setting on this machine"
    say(f"{line}.")
    planner.name_failures([*planned, *to_draw])
    if any(trial.error for trial in [*planned, *to_draw]):
        raise QAError(f"{planner.sweep}: the trials named above would fail")


def _measure(config: Config, threads: int | None) -> Cost:
    """Trains a few steps on one device, in a temporary folder."""
    ranks, budget, short = count_ranks(config), config.trainer, copy.deepcopy(config)
    short.trainer |= {"fast_dev_run": STEPS, "devices": 1, "num_nodes": 1, "max_time": None}
    short.trainer |= {"val_check_interval": 1.0, "accumulate_grad_batches": 1}
    short.data.train_sample, short.callbacks = QUESTIONS, {}
    short.optimizer.lr = min(config.optimizer.lr, 1e-5)  # as these few steps have no warm-up
    tune_process(config.threads or threads)
    with temporary_folder() as scratch, redirect_stdout(io.StringIO()):
        module, folder, clock = prepare(short), RunFolder(scratch), _Clock()
        folder.begin(short, {}, None)
        fit(module, folder, [], [clock])
        size = sum(file.stat().st_size for file in folder.last.parent.iterdir())

    per_epoch, accumulated = (
        math.ceil(clock.batches / ranks),
        budget.get("accumulate_grad_batches", 1),
    )
    batches = min(budget["max_epochs"] * per_epoch, (budget["max_steps"] or math.inf) * accumulated)
    interval = budget["val_check_interval"]
    evaluations = math.ceil(
        batches / (interval if isinstance(interval, int) else interval * per_epoch)
    )
    data = module.data
    questions = len(data.selection) + min(config.data.train_sample, data.train_questions)
    seconds = batches * clock.per_batch + evaluations * questions * clock.per_question / ranks
    if budget["max_time"]:
        parts = map(int, budget["max_time"].split(":"))
        limit = sum(n * unit for n, unit in zip(parts, (86400, 3600, 60, 1), strict=True))
        batches, seconds = batches * min(1, limit / seconds), min(seconds, limit)
    return Cost(batches / accumulated, seconds, size)


class _Clock(Callback):
    """Times the training batches, and the evaluation of the training sample, which is random."""

    def __init__(self) -> None:
        self._ends: list[float] = []
        self._evaluating, self._questions = 0.0, 0

    @property
    def per_batch(self) -> float:
        ends = self._ends[min(WARM_UP, len(self._ends) - 2) :]
        return (ends[-1] - ends[0]) / (len(ends) - 1)

    @property
    def per_question(self) -> float:
        return self._evaluating / max(1, self._questions)

    def on_train_start(self, trainer: Trainer, module: QAModule) -> None:
        self.batches = trainer.num_training_batches  # in an epoch
        self._ends.append(_now(module))

    def on_train_batch_end(self, trainer: Trainer, module: QAModule, *_: Any) -> None:
        self._ends.append(_now(module))

    def on_validation_batch_start(self, trainer: Trainer, module: QAModule, *_: Any) -> None:
        self._began = _now(module)

    def on_validation_batch_end(
        self, trainer: Trainer, module: QAModule, _: Any, batch: Any, index: int, loader: int = 0
    ) -> None:
        if list(module.data.evaluated)[loader] == "train_sample":
            self._evaluating += _now(module) - self._began
            self._questions += len(batch.examples)


def _now(module: QAModule) -> float:
    if module.device.type == "cuda":
        torch.cuda.synchronize(module.device)
    return time.perf_counter()
