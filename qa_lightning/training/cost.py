"""What a run will cost, from a few timed steps."""

import copy
import io
import math
import time
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import torch
from lightning import Callback, Trainer

from qa_lightning.atomic import temporary_folder
from qa_lightning.config import Config
from qa_lightning.machine import tune_process
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.fit import fit
from qa_lightning.training.module import QAModule
from qa_lightning.training.preparation import prepare
from qa_lightning.training.trainer import count_ranks

STEPS, WARM_UP = 12, 3
QUESTIONS = 64  # on which an evaluation is timed


class Cost(NamedTuple):
    steps: float
    seconds: float
    bytes: int


def estimate_cost(config: Config, threads: int | None) -> Cost:
    """Trains a few steps on one device, in a temporary folder."""
    ranks, budget, short = count_ranks(config), config.trainer, copy.deepcopy(config)
    short.trainer |= {"fast_dev_run": STEPS, "devices": 1, "num_nodes": 1, "max_time": None}
    short.trainer |= {"val_check_interval": 1.0, "accumulate_grad_batches": 1}
    short.data.train_sample, short.callbacks = QUESTIONS, {}
    short.cuda_graphs = False  # or these few steps would time the capturing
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
