"""Measures training, and hands the figures to the loggers and the terminal."""

import time
from typing import Any

import torch
from lightning import Callback, Trainer

from qa_lightning.errors import QAError
from qa_lightning.training.progress import Progress


class Monitor(Callback):
    """Sums stay on the device between log lines, so that a step never waits for a GPU."""

    def __init__(self) -> None:
        self.train_seconds = 0.0  # in training steps, without evaluation
        self.progress = Progress()
        self._reset()

    def _reset(self) -> None:
        self._sums = torch.zeros(2)  # the loss and the gradient's norm
        self._steps = self._examples = 0
        self._began = self.train_seconds

    def state_dict(self) -> dict[str, Any]:
        window = [self._sums.cpu(), self._steps, self._examples, self._began]
        return {"train_seconds": self.train_seconds, "window": window}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.train_seconds = state["train_seconds"]
        self._sums, self._steps, self._examples, self._began = state["window"]

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._clock = time.perf_counter()

    def on_train_batch_end(
        self, trainer: Trainer, module: Any, outputs: Any, batch: Any, index: int
    ) -> None:
        figures = torch.stack([outputs["loss"], module.gradient_norm.to(module.device)]).float()
        self._sums = self._sums.to(module.device) + trainer.strategy.reduce(figures)
        self._steps += 1
        self._examples += len(batch.examples) * trainer.world_size
        before, self._clock = self._clock, time.perf_counter()
        self.train_seconds += self._clock - before
        self._epochs = trainer.current_epoch + (index + 1) / trainer.num_training_batches
        if trainer.global_step % module.config.trainer["log_every_n_steps"] == 0:
            self.log_training(trainer)
        if trainer.is_global_zero:
            self.progress.step(trainer, index + 1)

    def log_training(self, trainer: Trainer) -> None:
        """Log the means since the last call."""
        if not self._steps:
            return
        loss, norm = (self._sums / self._steps).tolist()
        if not torch.tensor(loss).isfinite():
            raise diverged(trainer)
        self.progress.loss = loss
        figures = {
            "train/loss": loss,
            "train/lr": trainer.optimizers[0].param_groups[0]["lr"],
            "train/grad_norm": norm,
            "train/examples_per_second": self._examples / (self.train_seconds - self._began),
        }
        self._log(trainer, figures)
        self._reset()

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            self.progress.evaluating()

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        self._log(trainer, module.scores)
        if trainer.is_global_zero:
            self.progress.evaluated(self._epochs, module.data.selection_name, module.scores)
        self._clock = time.perf_counter()

    def _log(self, trainer: Trainer, figures: dict[str, float]) -> None:
        when = {"epoch": self._epochs, "train_seconds": self.train_seconds}
        for logger in trainer.loggers:
            logger.log_metrics(when | figures, trainer.global_step)


def diverged(trainer: Trainer) -> QAError:
    return QAError(
        f"the loss is not finite by step {trainer.global_step}; training stopped and kept its "
        "last good checkpoint. Try a lower optimizer.lr"
    )
