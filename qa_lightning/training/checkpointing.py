"""Saves the best and the last checkpoint, and stops cleanly on Ctrl-C or SIGTERM.

`last.ckpt` is always taken at the end of a batch, the one place where Lightning resumes exactly.
A resumed run skips any evaluation that was due there, so a checkpoint taken just before one
replaces `last.ckpt` only once that evaluation is done.
"""

import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from qa_lightning import checkpoint
from qa_lightning.training.monitor import Monitor, diverged
from qa_lightning.training.run_folder import RunFolder

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
STEPS_BETWEEN_POLLS = 10  # with several ranks, where agreeing makes every host wait


class Interrupted(SystemExit):
    """Training stopped at a checkpoint. As a SystemExit it ends a multirun too."""


@contextmanager
def handlers_restored() -> Iterator[None]:
    """Put back whatever handled the stop signals before, for a multirun's next job."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


class AtomicIO(TorchCheckpointIO):
    """Lightning's own stages files in the temporary folder, and that move may not be atomic."""

    def save_checkpoint(
        self, contents: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        checkpoint.write(Path(path), contents)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return checkpoint.read(Path(path))


class Checkpointing(Checkpoint):
    def __init__(self, folder: RunFolder, minutes: float, monitor: Monitor) -> None:
        self.folder, self.seconds, self.monitor = folder, 60 * minutes, monitor
        self._pending = folder.last.with_name(".pending.partial")
        self._signal = 0
        self._best_f1 = -math.inf

    def on_load_checkpoint(self, trainer: Trainer, module: Any, contents: dict[str, Any]) -> None:
        """Set Lightning's counters to say "inside an epoch", as `last.ckpt` always is.

        It never counts as started an epoch that follows a resume at the last one's end. The next
        resume would take that for a stop between epochs, and repeat the epoch's batches.
        """
        for epochs in contents["loops"]["fit_loop"]["epoch_progress"].values():
            epochs["ready"] = epochs["started"] = epochs["processed"] + 1

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._saved = time.monotonic()
        if trainer.is_global_zero and self.folder.best.exists():
            self._best_f1 = checkpoint.read(self.folder.best)[checkpoint.KEY]["evaluation"]["f1"]
        # These replace Lightning's, which save nothing. `fit` puts the earlier ones back.
        for number in STOP_SIGNALS:
            signal.signal(number, self._ask_to_stop)

    def _ask_to_stop(self, number: int, _: object) -> None:
        if number == self._signal == signal.SIGINT:
            raise Interrupted(128 + number)
        self._signal = number
        if number == signal.SIGINT:
            print("\nStopping at the next checkpoint; Ctrl-C again stops now.", file=sys.stderr)

    def on_train_batch_end(
        self, trainer: Trainer, module: Any, outputs: Any, batch: Any, index: int
    ) -> None:
        last_epoch = trainer.current_epoch + 1 == trainer.max_epochs
        if trainer.global_step == trainer.max_steps or (last_epoch and trainer.is_last_batch):
            trainer.should_stop = True  # which makes Lightning evaluate, wherever the run ends
        by_epoch = trainer.check_val_every_n_epoch is not None
        done = index + 1 if by_epoch else trainer.fit_loop.epoch_loop.total_batch_idx + 1
        if trainer.should_stop or done % trainer.val_check_batch == 0:  # type: ignore[operator]
            self.monitor.log_training(trainer)
            self._save(trainer, self._pending)
        elif trainer.world_size == 1 or trainer.global_step % STEPS_BETWEEN_POLLS == 0:
            due, stop = self._agree(trainer, time.monotonic() - self._saved >= self.seconds)
            if due or stop:
                self._save(trainer, self.folder.last)
            if stop:
                raise Interrupted(128 + stop)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        f1 = module.scores[f"{module.data.selection_name}/f1"]
        if trainer.strategy.broadcast(f1 > self._best_f1):
            self._best_f1 = f1
            trainer.save_checkpoint(self.folder.best, weights_only=True)
        if trainer.is_global_zero:
            self._pending.replace(self.folder.last)
        if stop := self._agree(trainer, False)[1]:
            raise Interrupted(128 + stop)

    def _agree(self, trainer: Trainer, due: bool) -> list[int]:
        """Whether any rank's checkpoint is due, and the signal that any rank received."""
        if trainer.world_size == 1:
            return [due, self._signal]
        votes = torch.tensor([due, self._signal], device=trainer.strategy.root_device)
        return trainer.strategy.reduce(votes, reduce_op="max").tolist()

    def _save(self, trainer: Trainer, path: Path) -> None:
        if not all(weights.isfinite().all() for weights in trainer.lightning_module.parameters()):
            raise diverged(trainer)
        trainer.save_checkpoint(path, weights_only=False)
        self._saved = time.monotonic()
