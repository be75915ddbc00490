"""Measures training, and stops it if it diverges."""

import math
import time
from typing import TYPE_CHECKING, Any

import torch
from lightning import Callback, Trainer

from qa_lightning.errors import QAError

if TYPE_CHECKING:
    from qa_lightning.training.module import QAModule

DIVERGED_LOSS = 1_000_000  # saturated units can keep it finite while the weights explode


class Monitor(Callback):
    """Logs means over the batches since the last log line. Their sums stay on the device, so that
    a step never waits for a GPU.
    """

    def __init__(self) -> None:
        self.train_seconds = 0.0  # in training steps, without evaluation
        self.loss: float | None = None  # the mean that was logged last
        self._reset()

    def _reset(self) -> None:
        self._sums = torch.zeros(2)  # the loss and the gradient's norm
        self._batches = self._examples = 0
        self._began = self.train_seconds

    def state_dict(self) -> dict[str, Any]:
        window = [self._sums.cpu(), self._batches, self._examples, self._began]
        return {"train_seconds": self.train_seconds, "window": window}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.train_seconds = state["train_seconds"]
        self._sums, self._batches, self._examples, self._began = state["window"]

    def on_train_start(self, trainer: Trainer, module: "QAModule") -> None:
        self._clock, self._step = time.perf_counter(), trainer.global_step
        # A run resumed at an epoch's end goes straight to callbacks that monitor its scores.
        trainer.callback_metrics.update({k: torch.tensor(v) for k, v in module.scores.items()})

    def on_train_batch_end(
        self, trainer: Trainer, module: "QAModule", outputs: Any, batch: Any, index: int
    ) -> None:
        values = torch.stack([module.loss, module.gradient_norm.to(module.device)]).float()
        if trainer.world_size > 1:  # Lightning's `reduce` would wait at a barrier first
            torch.distributed.all_reduce(values)
        self._sums = self._sums.to(module.device) + values / trainer.world_size
        self._batches += 1
        self._examples += len(batch.examples) * trainer.world_size
        before, self._clock = self._clock, time.perf_counter()
        self.train_seconds += self._clock - before
        module.log("train/loss", self._sums[0] / self._batches, logger=False, prog_bar=True)
        stepped, self._step = trainer.global_step != self._step, trainer.global_step
        every = trainer.log_every_n_steps  # type: ignore[attr-defined]
        if stepped and every and trainer.global_step % every == 0:
            self.log_training(trainer, module)

    def on_train_epoch_end(self, trainer: Trainer, module: "QAModule") -> None:
        if trainer.current_epoch + 1 == trainer.max_epochs:
            self.log_training(trainer, module)

    def on_validation_end(self, trainer: Trainer, module: "QAModule") -> None:
        self._clock = time.perf_counter()

    def when(self, module: "QAModule") -> dict[str, float]:
        return {"epoch": module.epochs, "train_seconds": self.train_seconds}

    def log_training(self, trainer: Trainer, module: "QAModule") -> None:
        if not self._batches:
            return
        self.check_finite(trainer)
        self.loss, norm = (self._sums / self._batches).tolist()
        values = {
            "train/loss": self.loss,
            "train/lr": module.rate,
            "train/grad_norm": norm,
            "train/examples_per_second": self._examples / (self.train_seconds - self._began),
        }
        # The loggers get them at once. Lightning would pass them on after this batch's checkpoint,
        # so a run that stops there would lose the row.
        trainer.callback_metrics.update({k: torch.tensor(v) for k, v in values.items()})
        for logger in trainer.loggers:
            logger.log_metrics(self.when(module) | values, trainer.global_step)
        self._reset()

    def check_finite(self, trainer: Trainer) -> None:
        """Under fp16 an infinite gradient is allowed, since it only skips a step."""
        loss, norm = (self._sums / max(1, self._batches)).tolist()
        if not loss < DIVERGED_LOSS:
            raise diverged(trainer, f"loss is not finite, or past {DIVERGED_LOSS:,},")
        if not math.isfinite(norm) and trainer.precision != "16-mixed":
            raise diverged(trainer, "gradient is not finite")


def diverged(trainer: Trainer, what: str) -> QAError:
    return QAError(
        f"the {what} by step {trainer.global_step}; training stopped, and wrote no "
        "checkpoint of that state. Try a lower optimizer.lr"
    )
