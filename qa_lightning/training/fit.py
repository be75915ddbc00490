"""Gathers the callbacks, and runs Lightning's Trainer."""

import inspect
import traceback
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ProgressBar, Timer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from qa_lightning.config import BUDGET, Config
from qa_lightning.errors import QAError, one_line
from qa_lightning.model.build import too_large
from qa_lightning.storage.checkpoint import KEY
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.callbacks import build_callbacks
from qa_lightning.training.checkpointing import AtomicIO, Checkpointing
from qa_lightning.training.module import QAModule
from qa_lightning.training.monitor import hardware_of
from qa_lightning.training.process import handlers_restored
from qa_lightning.training.progress import Progress
from qa_lightning.training.trainer import build_trainer, quiet_lightning


def fit(
    module: QAModule,
    folder: RunFolder,
    loggers: Sequence[Logger],
    callbacks: Sequence[Callback] = (),
    last: dict[str, Any] | None = None,
    later_runs: int = 0,
) -> dict[str, Any]:
    """Train from the start or the checkpoint `last`, and return what `result.json` says of it."""
    config, began_at = module.config, last["global_step"] if last else 0
    others = [*build_callbacks(config), *callbacks]
    timer = Timer(config.trainer["max_time"]) if config.trainer["max_time"] else None
    own_bar, progress = any(isinstance(c, ProgressBar) for c in others), Progress(timer, later_runs)
    io = AtomicIO(last)
    optional = [timer, None if own_bar else progress, _RateChange(last) if last else None]
    ours = [*filter(None, optional), Checkpointing(folder, io, others)]
    with quiet_lightning(), handlers_restored(), closing(progress):
        trainer = build_trainer(
            config,
            io,
            logger=list(loggers),
            callbacks=[*others, *ours],
            default_root_dir=folder.path,  # or Lightning looks for checkpoints where we were run
            enable_progress_bar=own_bar,
            max_time=None,
        )
        if config.trainer.get("profiler"):
            profiler = trainer.profiler  # type: ignore[attr-defined]
            profiler.dirpath, profiler.filename = folder.path, "profile"
        device = hardware_of(trainer)
        parameters = sum(p.numel() for p in module.parameters() if p.requires_grad)
        if trainer.is_global_zero:
            print(f"  {parameters:,} trained parameters")
            _introduce_device(trainer, device)
        with _errors_explained(config):
            trainer.fit(module, datamodule=module.data, ckpt_path=folder.last if last else None)
    if last and began_at == trainer.global_step and trainer.is_global_zero:
        limits = (f"trainer.{key}={config.trainer[key]}" for key in BUDGET if config.trainer[key])
        print(f"Nothing was left to train within {' and '.join(limits)}.")
    return {
        "parameters": parameters,
        "train_questions": module.data.train_questions,
        "train_seconds": round(module.monitor.train_seconds, 2),
        "steps": trainer.global_step,
        "epochs": round(module.epochs, 3),
        "hardware": "; ".join(module.monitor.hardware) or device,
        "checksums": module.data.checksums,
        "fingerprint": module.data.fingerprint,
    }


@contextmanager
def _errors_explained(config: Config) -> Iterator[None]:
    try:
        yield
    except MisconfigurationException as error:
        raise QAError(f"trainer: {one_line(error)}") from error
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch has no exception class for running out of memory.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate" in str(error):
            batches = "data.batch_size", "data.max_tokens"
            raise too_large(config, "a step ran out of it", *batches) from error
        if traceback.extract_tb(error.__traceback__)[-1].filename == inspect.getfile(EarlyStopping):
            raise QAError(f"callbacks: {one_line(error)}") from error
        raise
    except SystemExit as error:
        if isinstance(error.__context__, KeyboardInterrupt):  # Lightning exits on an early Ctrl-C
            raise KeyboardInterrupt from None
        raise


def _introduce_device(trainer: Trainer, device: str) -> None:
    kind = trainer.strategy.root_device.type
    threads = "" if kind == "cpu" else f", {torch.get_num_threads()} CPU threads"
    print(f"  device {kind}: {device}{threads}; precision {trainer.precision}", flush=True)


class _RateChange(Callback):
    """Tells the user if a new training budget changes the scheduled learning rate."""

    def __init__(self, last: dict[str, Any]) -> None:
        self.trainer_keys = last[KEY]["config"]["trainer"]
        self.rate = last["optimizer_states"][0]["param_groups"][0]["lr"]

    def on_train_start(self, trainer: Trainer, module: QAModule) -> None:
        options, budget = module.config.optimizer, module.config.trainer
        decays = options.decay or options.schedule in ("linear", "cosine")
        changed = any(budget[key] != self.trainer_keys[key] for key in ("max_epochs", "max_steps"))
        if changed and (decays or options.warmup) and trainer.is_global_zero:
            print(
                f"  The learning rate follows the new budget: it was {self.rate:.3g}, and goes on "
                f"from {options.lr * module.next_rate_share():.3g}. So this run will differ from "
                "one that had this budget from its start.",
                flush=True,
            )
