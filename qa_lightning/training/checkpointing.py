"""Saves the best and the last checkpoint, and stops cleanly on Ctrl-C or SIGTERM.

`last.ckpt` is always taken at the end of a batch, the one place where Lightning resumes exactly.
It holds no gradients, so that batch must have ended in an optimizer step, and every stop waits for
one. A resumed run skips any evaluation that was due there, so a checkpoint taken just before one is
held back, and written once that evaluation is done.
"""

import math
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning_utilities import apply_to_collection

from qa_lightning.config import Config
from qa_lightning.storage import checkpoint, plugin_copies
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.evaluation import evaluate_alone
from qa_lightning.training.module import QAModule
from qa_lightning.training.monitor import diverged
from qa_lightning.training.process import Interrupted, handle_stop_signals

STEPS_BETWEEN_POLLS = 10  # with several ranks, where agreeing makes every host wait
HOLD = "hold"


class AtomicIO(TorchCheckpointIO):
    """Lightning writes to the temporary folder and then moves, which may not be atomic."""

    def __init__(self, resumed: dict[str, Any] | None = None) -> None:
        """`resumed` is the checkpoint that Lightning will ask for, as it has been read already."""
        self.resumed = resumed
        self.held: dict[str, Any] | None = None

    def save_checkpoint(
        self, contents: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        if storage_options == HOLD:
            # A copy, as the evaluation swaps in the averaged weights. A GPU may lack room for it.
            self.held = apply_to_collection(
                contents, torch.Tensor, lambda x: x.to("cpu", copy=True)
            )
        else:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            checkpoint.write(Path(path), contents)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        contents, self.resumed = self.resumed, None
        return contents or checkpoint.read(Path(path))


class Beginning(Checkpoint):
    """Marks the folder as being trained. A resumed run's stays as it is until a step has succeeded.

    Lightning calls a `Checkpoint` after the other callbacks, which may still refuse that step.
    """

    def __init__(
        self, config: Config, folder: RunFolder, varied: dict[str, Any], commit: str | None
    ) -> None:
        self.config, self.folder, self.varied, self.commit = config, folder, varied, commit
        self.marked = False

    def mark(self) -> None:
        if not self.marked:
            self.folder.begin(self.config, self.varied, self.commit)
            plugin_copies.keep_copies(self.config, self.folder.path)
            self.marked = True

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.is_global_zero:
            self.mark()


class Checkpointing(Checkpoint):
    def __init__(self, folder: RunFolder, io: AtomicIO, others: Sequence[Callback]) -> None:
        """`others` are the callbacks whose state an evaluation may change."""
        self.folder, self.io, self.others = folder, io, others
        self._signal = self._interrupts = 0
        self._stop_postponed = False
        self._best_f1 = -math.inf

    def on_load_checkpoint(
        self, trainer: Trainer, module: QAModule, contents: dict[str, Any]
    ) -> None:
        """Set Lightning's counters to say "inside an epoch", as `last.ckpt` always is.

        Lightning 2.6 never counts as started an epoch that follows a resume at the last one's end.
        The next resume would take that for a stop between epochs, and repeat the epoch's batches.
        """
        for epochs in contents["loops"]["fit_loop"]["epoch_progress"].values():
            epochs["ready"] = epochs["started"] = epochs["processed"] + 1

    def on_train_start(self, trainer: Trainer, module: QAModule) -> None:
        self._saved = time.monotonic()
        if trainer.is_global_zero and trainer.global_step and self.folder.best.exists():
            self._best_f1 = checkpoint.read(self.folder.best)[checkpoint.KEY]["evaluation"]["f1"]
        elif trainer.is_global_zero and module.config.init_from and not trainer.global_step:
            self._save_initial_model(module)
        handle_stop_signals(self._ask_to_stop)  # Lightning's own handlers save nothing

    def _save_initial_model(self, module: QAModule) -> None:
        """A model that is being fine-tuned is the best, until an evaluation beats it."""
        data = module.data
        selection = data.evaluated[data.selection_name]
        start = evaluate_alone(module.network, selection, module.config, module.device)
        header = module.header()
        header["evaluation"] = {"split": data.selection_name, "step": 0} | start.stored()
        contents = {checkpoint.KEY: header, "state_dict": module.state_dict()}
        checkpoint.write(self.folder.best, contents)
        self._best_f1 = start.scores["f1"]
        scores = f"EM {start.scores['exact_match']:.2f}, F1 {self._best_f1:.2f}"
        print(f"before fine-tuning: {data.selection_name} {scores}", flush=True)

    def _ask_to_stop(self, number: int, _: object) -> None:
        self._signal = self._signal or number
        if number == signal.SIGINT:
            self._interrupts += 1
            if self._interrupts > 1:
                raise Interrupted(number)
            print("\nStopping at the next checkpoint; Ctrl-C again stops now.", file=sys.stderr)

    def on_train_batch_end(
        self, trainer: Trainer, module: QAModule, outputs: Any, batch: Any, index: int
    ) -> None:
        last_epoch = trainer.current_epoch + 1 == trainer.max_epochs
        if trainer.global_step == trainer.max_steps or (last_epoch and trainer.is_last_batch):
            trainer.should_stop = True  # which makes Lightning evaluate, wherever the run ends
        self._stop_only_at_a_step(trainer, module)
        done = index + 1
        if trainer.check_val_every_n_epoch is None:
            done += trainer.current_epoch * int(trainer.num_training_batches)
        if trainer.should_stop or done % trainer.val_check_batch == 0:  # type: ignore[operator]
            module.monitor.log_training(trainer, module)
            if module.accumulating:
                self._check_finite(trainer, module)
                self._saved = -math.inf  # this evaluation's checkpoint is due at the next step
            else:
                self._save(trainer, module, HOLD)
        elif not module.accumulating:
            self._poll(trainer, module)

    def _stop_only_at_a_step(self, trainer: Trainer, module: QAModule) -> None:
        """The time limit and early stopping set `should_stop` wherever they happen to be."""
        stop = trainer.should_stop or self._stop_postponed
        trainer.should_stop = stop and not module.accumulating
        self._stop_postponed = stop and module.accumulating

    def _poll(self, trainer: Trainer, module: QAModule) -> None:
        """Save if it is time to, and stop if a signal has come."""
        if trainer.world_size > 1 and trainer.global_step % STEPS_BETWEEN_POLLS:
            return
        minutes = (time.monotonic() - self._saved) / 60
        due, stop = self._agree(trainer, minutes >= module.config.checkpoint_minutes)
        if due or stop:
            self._save(trainer, module)
            self._note_saved(trainer)
        if stop:
            raise Interrupted(stop)

    def on_validation_end(self, trainer: Trainer, module: QAModule) -> None:
        f1 = module.scores[f"{module.data.selection_name}/f1"]
        if trainer.strategy.broadcast(f1 > self._best_f1):
            self._best_f1 = f1
            trainer.save_checkpoint(self.folder.best, weights_only=True)
        if held := self.io.held:
            held[checkpoint.KEY]["training"] |= module.after_evaluation()
            states = {each.state_key: each.state_dict() for each in self.others}
            held["callbacks"] |= {key: state for key, state in states.items() if state}
            checkpoint.write(self.folder.last, held)
            self.io.held = None
            self._note_saved(trainer)
        self._stop_only_at_a_step(trainer, module)
        if not module.accumulating and (stop := self._agree(trainer, False)[1]):
            raise Interrupted(stop)

    def _agree(self, trainer: Trainer, due: bool) -> list[int]:
        """Whether any rank's checkpoint is due, and the signal that any rank received."""
        if trainer.world_size == 1:
            return [due, self._signal]
        votes = torch.tensor([due, self._signal], device=trainer.strategy.root_device)
        torch.distributed.all_reduce(votes, torch.distributed.ReduceOp.MAX)
        return votes.tolist()

    def _check_finite(self, trainer: Trainer, module: QAModule) -> None:
        module.monitor.check_finite(trainer)
        if not all(weights.isfinite().all() for weights in module.parameters()):
            raise diverged(trainer, "weights are not finite")

    def _save(self, trainer: Trainer, module: QAModule, options: str | None = None) -> None:
        self._check_finite(trainer, module)
        trainer.save_checkpoint(self.folder.last, weights_only=False, storage_options=options)
        self._saved = time.monotonic()

    def _note_saved(self, trainer: Trainer) -> None:
        if trainer.is_global_zero and not self.folder.info().checkpointed:
            self.folder.update_info(checkpointed=True)
