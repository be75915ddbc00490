"""Lightning's Trainer, from the `trainer` group and from how this process was launched."""

import atexit
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import rank_zero_only

from qa_lightning.config import Config
from qa_lightning.errors import QAError, one_line
from qa_lightning.machine import check_gpu_kernels
from qa_lightning.training.process import launched_externally, rank

# Exact resuming and the run folder depend on these.
FIXED: dict[str, Any] = {
    "use_distributed_sampler": False,
    "num_sanity_val_steps": 0,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}
RESERVED = {
    *FIXED,
    *("callbacks", "logger", "plugins", "strategy", "enable_checkpointing", "barebones"),
    *("check_val_every_n_epoch", "limit_val_batches", "min_epochs", "min_steps"),
    *("gradient_clip_val", "gradient_clip_algorithm"),
}
INSTEAD = {
    "gradient_clip_val": "optimizer.clip_norm",
    "limit_val_batches": "data.dev",
    "check_val_every_n_epoch": "trainer.val_check_interval",
    "strategy": "trainer.devices",
    "callbacks": "the callbacks group",
}
EXPECTED_WARNINGS = (
    ".*your dataloader is not resumable",  # the module stores its place in the epoch
    ".*smaller than the logging interval",  # Monitor also logs before each evaluation
    ".*overriding `LightningModule.optimizer_",  # the average should follow only real steps
    ".*callbacks used to create the checkpoint",  # the Timer, once `max_time` is lifted
    ".*recommended to use `self.log",  # the scores are gathered from every rank already
    ".*GPU available but not used",
    ".*LeafSpec",  # Lightning's use of torch's pytree
)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    names = ("lightning", "lightning.pytorch", "lightning.fabric")
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    try:
        with warnings.catch_warnings():
            for message in EXPECTED_WARNINGS:
                warnings.filterwarnings("ignore", message)
            for logger in levels:
                logger.setLevel(logging.WARNING)
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def build_trainer(config: Config, *plugins: Any, **parts: Any) -> Trainer:
    options = dict(config.trainer)
    for key in options.keys() & RESERVED:
        hint = f"; use {INSTEAD[key]}" if key in INSTEAD else ""
        raise QAError(f"trainer.{key}: is set by qa-lightning itself{hint}")
    if batches := int(options.pop("fast_dev_run", 0)):  # Lightning's own would write no file
        options |= {"max_epochs": 1, "max_steps": batches, "limit_val_batches": batches}
    options["max_steps"] = options["max_steps"] or -1
    if isinstance(options["val_check_interval"], int):
        options["check_val_every_n_epoch"] = None  # count steps across epochs
    if options["accelerator"] == "auto":  # never Apple's MPS, which nothing here has run on
        options["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    if options["accelerator"] in ("gpu", "cuda"):
        check_gpu_kernels()
    if options["precision"] == "auto":
        on_cuda = options["accelerator"] in ("gpu", "cuda") and torch.cuda.is_available()
        has_bf16 = on_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        options["precision"] = "bf16-mixed" if has_bf16 else "32-true"
    if "LOCAL_WORLD_SIZE" in os.environ:  # torchrun decides the numbers of devices and nodes
        options["devices"] = int(os.environ["LOCAL_WORLD_SIZE"])
        options["num_nodes"] = int(os.environ["WORLD_SIZE"]) // options["devices"]
    if launched_externally():
        unused = config.start_only_epochs > 0  # the weights that point at the end get no gradient
        options["strategy"] = DDPStrategy(
            gradient_as_bucket_view=True, find_unused_parameters=unused
        )
        atexit.register(_leave_process_group)
    elif options["num_nodes"] > 1:
        raise QAError(f"trainer.num_nodes={options['num_nodes']}: launch with torchrun or srun")
    # Lightning reads SLURM's even in an interactive shell.
    rank_zero_only.rank = rank()  # type: ignore[attr-defined]
    try:
        return Trainer(**options | FIXED | parts, plugins=[*plugins, _environment()])
    except Exception as error:  # Lightning raises half a dozen kinds for a wrong argument
        raise QAError(f"trainer: {one_line(error)}") from error


def count_ranks(config: Config) -> int:
    """Raises for a bad `trainer` group too, before any data is prepared."""
    with quiet_lightning():
        trainer = build_trainer(config, logger=False, enable_checkpointing=False)
    return trainer.num_devices * trainer.num_nodes


def _leave_process_group() -> None:
    """Lightning does this for NCCL alone. A thread of gloo's that outlives Python aborts it."""
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def _environment() -> Any:
    """The one that agrees with `rank()`. One task of a SLURM job is an ordinary process."""
    if TorchElasticEnvironment.detect():
        return TorchElasticEnvironment()
    if launched_externally() and "LOCAL_RANK" not in os.environ:
        return SLURMEnvironment(auto_requeue=False)  # its checkpoints would not be ours
    return LightningEnvironment()
