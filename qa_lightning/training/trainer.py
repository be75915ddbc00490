"""Lightning's Trainer, from the `trainer` group and from how this process was launched."""

import logging
import os
import warnings
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy

from qa_lightning.config import Config
from qa_lightning.errors import QAError, one_line
from qa_lightning.training.checkpointing import AtomicIO

# Exact resuming and the run folder depend on these.
FIXED: dict[str, Any] = {
    "use_distributed_sampler": False,
    "num_sanity_val_steps": 0,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}
OURS = {
    *FIXED,
    *("callbacks", "logger", "plugins", "strategy", "enable_checkpointing", "fast_dev_run"),
    *("check_val_every_n_epoch", "limit_val_batches", "min_epochs", "min_steps", "overfit_batches"),
    *("gradient_clip_val", "gradient_clip_algorithm", "barebones"),
}
INSTEAD = {
    "gradient_clip_val": "optimizer.clip_norm",
    "fast_dev_run": "trainer.max_steps",
    "limit_val_batches": "data.dev",
    "check_val_every_n_epoch": "trainer.val_check_interval",
    "strategy": "trainer.devices",
}
EXPECTED_WARNINGS = (
    ".*does not have many workers",  # batches are too cheap to need them
    ".*your dataloader is not resumable",  # TrainingBatches asks the trainer where it stands
    ".*smaller than the logging interval",  # Monitor also logs before each evaluation
    ".*overriding `LightningModule.optimizer_",  # the average should follow only real steps
    ".*callbacks used to create the checkpoint",  # the Timer, once `max_time` is lifted
    ".*GPU available but not used",
    ".*LeafSpec",  # Lightning's use of torch's pytree
)


def launched_externally() -> bool:
    """Whether torchrun, srun or `qa-train` itself started this process as one rank of several."""
    return "LOCAL_RANK" in os.environ or int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1


def rank() -> int:
    found = os.environ.get("RANK", os.environ.get("SLURM_PROCID", 0))
    return int(found) if launched_externally() else 0


def build_trainer(config: Config, **parts: Any) -> Trainer:
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in EXPECTED_WARNINGS:
        warnings.filterwarnings("ignore", message)

    options = dict(config.trainer)
    for key in options.keys() & OURS:
        hint = f"; use {INSTEAD[key]}" if key in INSTEAD else ""
        raise QAError(f"trainer.{key}: is set by qa-lightning itself{hint}")
    options["max_steps"] = options["max_steps"] or -1
    if isinstance(options["val_check_interval"], int):
        options["check_val_every_n_epoch"] = None  # count steps across epochs
    if options.get("precision") == "auto":
        on_cuda = options["accelerator"] in ("auto", "gpu", "cuda") and torch.cuda.is_available()
        has_bf16 = on_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        options["precision"] = "bf16-mixed" if has_bf16 else "32-true"
    if "LOCAL_WORLD_SIZE" in os.environ:  # torchrun has the last word on the layout
        options["devices"] = int(os.environ["LOCAL_WORLD_SIZE"])
        options["num_nodes"] = int(os.environ["WORLD_SIZE"]) // options["devices"]

    plugins: list[Any] = [AtomicIO()]
    if launched_externally():
        options["strategy"] = DDPStrategy(gradient_as_bucket_view=True)
    elif options["num_nodes"] > 1:
        raise QAError(f"trainer.num_nodes={options['num_nodes']}: launch with torchrun or srun")
    else:
        plugins.append(LightningEnvironment())  # one task of a SLURM job is an ordinary process
    try:
        return Trainer(**options, **FIXED, **parts, plugins=plugins)
    except Exception as error:  # Lightning raises half a dozen kinds for a wrong argument
        raise QAError(f"trainer: {one_line(error)}") from error


def count_ranks(config: Config) -> int:
    """Also checks the `trainer` group, before any data is prepared."""
    trainer = build_trainer(config, logger=False, enable_checkpointing=False)
    return trainer.num_devices * trainer.num_nodes
