"""Measures training, and stops it if it diverges."""

import math
import time
from typing import TYPE_CHECKING, Any

import torch
from lightning import Callback, Trainer
from torch import Tensor

from qa_lightning.errors import QAError
from qa_lightning.machine import hardware

if TYPE_CHECKING:
    from qa_lightning.training.module import QAModule

TERMS = "train/loss/"  # what the logged name of each of the loss's terms begins with
DIVERGED_LOSS = 1_000_000  # saturated units can keep it finite while the weights explode


class Monitor(Callback):
    """Logs means over the batches since the last log line. Their sums stay on the device, so that
    a step never waits for a GPU.
    """

    def __init__(self) -> None:
        self.train_seconds = 0.0  # in training steps, without evaluation
        self.hardware: list[str] = []  # on which those seconds were spent
        self.loss: float | None = None  # the mean that was logged last
        self._rate = math.nan  # of the latest optimizer step
        self._epoch_sum, self._epoch_batches = torch.zeros(()), 0
        self._reset()

    @property
    def epoch_loss(self) -> float | None:
        """The mean over this epoch's batches so far."""
        return float(self._epoch_sum) / self._epoch_batches if self._epoch_batches else None

    def _reset(self) -> None:
        self._loss_sum = self._norm_sum = torch.zeros(())  # over the batches, and over the steps
        self._terms: dict[str, Tensor] = {}  # the sum of each of the loss's terms
        self._batches = self._steps = self._examples = 0
        self._began = self.train_seconds

    def state_dict(self) -> dict[str, Any]:
        sums = torch.stack([self._loss_sum.cpu(), self._norm_sum.cpu()])
        return {
            "train_seconds": self.train_seconds,
            "hardware": self.hardware,
            "window": [sums, self._batches, self._examples, self._began],
            "steps": self._steps,
            "terms": {name: total.cpu() for name, total in self._terms.items()},
            "epoch": [self._epoch_sum.cpu(), self._epoch_batches],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.train_seconds, self.hardware = state["train_seconds"], list(state["hardware"])
        sums, self._batches, self._examples, self._began = state["window"]
        self._loss_sum, self._norm_sum = sums.cpu()
        self._steps = state["steps"]
        self._terms = dict(state["terms"])
        self._epoch_sum, self._epoch_batches = state["epoch"]

    def on_train_start(self, trainer: Trainer, module: "QAModule") -> None:
        self._clock, self._rate = time.perf_counter(), trainer.optimizers[0].param_groups[0]["lr"]
        self.hardware = list(dict.fromkeys([*self.hardware, hardware_of(trainer)]))
        # A run resumed at an epoch's end goes straight to callbacks that monitor its scores.
        trainer.callback_metrics.update({k: torch.tensor(v) for k, v in module.scores.items()})

    def on_before_optimizer_step(
        self, trainer: Trainer, module: "QAModule", optimizer: Any
    ) -> None:
        self._rate = optimizer.param_groups[0]["lr"]

    def add_gradient_norm(self, norm: Tensor) -> None:
        """Of one optimizer step, before clipping."""
        self._norm_sum = self._norm_sum + norm.float()
        self._steps += 1

    def on_train_batch_end(
        self, trainer: Trainer, module: "QAModule", outputs: Any, batch: Any, index: int
    ) -> None:
        if index == 0:
            self._epoch_sum, self._epoch_batches = torch.zeros(()), 0
        self._add_batch(outputs["batch_loss"], outputs["terms"], trainer.world_size)
        self._examples += len(batch.examples) * trainer.world_size
        before, self._clock = self._clock, time.perf_counter()
        self.train_seconds += self._clock - before
        # For other callbacks. `module.log` is too slow to call at every step.
        trainer.callback_metrics["train/loss"] = self._loss_sum / self._batches
        every = trainer.log_every_n_steps  # type: ignore[attr-defined]
        if not module.accumulating and every and trainer.global_step % every == 0:
            self.log_training(trainer, module)

    def _add_batch(self, loss: Tensor, terms: dict[str, Tensor], ranks: int) -> None:
        values = torch.stack([loss, *terms.values()]).float()
        if ranks > 1:  # Lightning's `reduce` would wait at a barrier first
            torch.distributed.all_reduce(values)
        loss, *means = values / ranks
        for name, value in zip(terms, means, strict=True):
            self._terms[name] = self._terms.get(name, 0) + value
        self._loss_sum, self._epoch_sum = self._loss_sum + loss, self._epoch_sum + loss
        self._batches += 1
        self._epoch_batches += 1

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
        self.loss = float(self._loss_sum / self._batches)
        values = {
            "train/loss": self.loss,
            "train/lr": self._rate,
            "train/examples_per_second": self._examples / (self.train_seconds - self._began),
        }
        if self._steps:  # an evaluation can come before the next one
            values["train/grad_norm"] = float(self._norm_sum / self._steps)
        if len(self._terms) > 1:
            values |= {f"{TERMS}{k}": float(v) / self._batches for k, v in self._terms.items()}
        # With `prog_bar=True`, Lightning would read the loss from the device after every batch.
        trainer.progress_bar_metrics["train/loss"] = self.loss
        # The loggers get them at once. Lightning would pass them on after this batch's checkpoint,
        # so a run that stops there would lose the row.
        trainer.callback_metrics.update({k: torch.tensor(v) for k, v in values.items()})
        for logger in trainer.loggers:
            logger.log_metrics(self.when(module) | values, trainer.global_step)
        self._reset()

    def check_finite(self, trainer: Trainer) -> None:
        """Under fp16 an infinite gradient is allowed, since it only skips a step."""
        loss, norm = float(self._loss_sum) / max(1, self._batches), float(self._norm_sum)
        if not loss < DIVERGED_LOSS:
            raise diverged(trainer, f"loss is not finite, or past {DIVERGED_LOSS:,},")
        if not math.isfinite(norm) and trainer.precision != "16-mixed":
            raise diverged(trainer, "gradient is not finite")


def hardware_of(trainer: Trainer) -> str:
    device = hardware(trainer.strategy.root_device)
    return device if trainer.world_size == 1 else f"{trainer.world_size} × {device}"


def diverged(trainer: Trainer, what: str) -> QAError:
    return QAError(
        f"the {what} by step {trainer.global_step}; training stopped, and wrote no "
        "checkpoint of that state. Try a lower optimizer.lr"
    )
