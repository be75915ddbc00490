"""A progress bar on a terminal, and plain lines anywhere else."""

import math
import sys
import time
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.utilities import rank_zero_only
from tqdm import tqdm

from qa_lightning.training.module import QAModule

SECONDS_BETWEEN_UPDATES = {True: 0.2, False: 30}  # on a terminal, and not


class Progress(Callback):
    def __init__(self, timer: Timer | None, later_runs: int = 0) -> None:
        """In a sweep, `later_runs` follow this one, and are taken to last as long."""
        self._timer, self._later_runs = timer, later_runs
        self._bar: Any = None
        self._first: tuple[float, int] | None = None  # a time and a step, to measure speed from
        self._shown = -math.inf

    @rank_zero_only
    def on_train_batch_end(
        self, trainer: Trainer, module: QAModule, outputs: Any, batch: Any, index: int
    ) -> None:
        now, terminal = time.monotonic(), sys.stdout.isatty()
        if now - self._shown < SECONDS_BETWEEN_UPDATES[terminal]:
            return
        self._shown = now
        done, total = index + 1, int(trainer.num_training_batches)
        epoch = f"epoch {trainer.current_epoch + 1}/{trainer.max_epochs}"
        # Reading a batch's loss waits for the device, so it is done only until a mean is logged.
        logged = module.monitor.loss
        status = f"loss {float(outputs['batch_loss']) if logged is None else logged:.3f}"
        if (left := self._seconds_left(trainer, done, now)) is not None:
            status += f", {tqdm.format_interval(left)} left"
            if self._later_runs:
                began, first_step = self._first or (now, 0)
                so_far = (now - began) * trainer.global_step / (trainer.global_step - first_step)
                sweep = left + self._later_runs * (so_far + left)
                status += f", {tqdm.format_interval(sweep)} for the sweep"
        if not terminal:
            print(f"{epoch}, step {done}/{total}, {status}", flush=True)
            return
        if self._bar is None:
            layout = "{desc} |{bar}| {n}/{total}{postfix}"
            self._bar = tqdm(total=total, file=sys.stdout, leave=False, bar_format=layout)
        self._bar.n, self._bar.desc = done, epoch
        self._bar.set_postfix_str(status)

    def _seconds_left(self, trainer: Trainer, done: int, now: float) -> float | None:
        began, first_step = self._first = self._first or (now, trainer.global_step)
        if trainer.global_step == first_step:
            return None
        epochs = (trainer.max_epochs or 0) - trainer.current_epoch
        steps = (epochs * trainer.num_training_batches - done) / trainer.accumulate_grad_batches
        if trainer.max_steps > 0:
            steps = min(steps, trainer.max_steps - trainer.global_step)
        left = steps * (now - began) / (trainer.global_step - first_step)
        return min(left, max(0, self._timer.time_remaining() or 0)) if self._timer else left

    def on_validation_start(self, trainer: Trainer, module: QAModule) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str("evaluating")

    @rank_zero_only
    def on_validation_end(self, trainer: Trainer, module: QAModule) -> None:
        self.close()
        split, scores, loss = module.data.selection_name, module.scores, module.monitor.epoch_loss
        em, f1 = scores[f"{split}/exact_match"], scores[f"{split}/f1"]
        line = f"epoch {module.epochs:.3g}: {split} EM {em:.2f}, F1 {f1:.2f}; "
        line += f"training sample F1 {scores['train_sample/f1']:.2f}"
        print(line if loss is None else f"{line}, mean training loss {loss:.3f}", flush=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
