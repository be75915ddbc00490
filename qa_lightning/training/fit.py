"""Builds the data and the model for a config, and trains."""

from contextlib import closing
from typing import TYPE_CHECKING, Any

import torch
from lightning.pytorch.loggers import Logger, WandbLogger

from qa_lightning import checkpoint
from qa_lightning.checkpoint import SavedModel, build_network
from qa_lightning.config import BUDGET, Config
from qa_lightning.data.datamodule import SquadData
from qa_lightning.errors import QAError
from qa_lightning.machine import hardware
from qa_lightning.training.checkpointing import Checkpointing, handlers_restored
from qa_lightning.training.loggers import MetricsCSV
from qa_lightning.training.module import QAModule
from qa_lightning.training.monitor import Monitor
from qa_lightning.training.run_folder import RunFolder
from qa_lightning.training.trainer import build_trainer

if TYPE_CHECKING:
    from wandb import Run


def prepare(config: Config, folder: RunFolder) -> QAModule:
    """The data and a model for it: new, or continuing from `last.ckpt` or `init_from`."""
    source = folder.last if folder.last.exists() else config.init_from
    base = SavedModel.load(source) if source else None
    window = build_network(config, torch.zeros(1, 1)).window
    data = SquadData(config, window, base.vocabulary if base else None)
    if base and base.header["vectors_sha256"] != data.vectors_sha256:
        raise QAError(f"init_from={source}: it was trained with another vector file")

    known = base.network.embedding.table.data if base else torch.zeros(1, data.vocabulary.width)
    table = torch.cat([known, torch.from_numpy(data.new_rows)])
    torch.manual_seed(config.seed)
    network = build_network(config, table)
    if base:
        network.load_state_dict(base.network.state_dict() | {"embedding.table": table})
    return QAModule(config, network, data)


def fit(module: QAModule, folder: RunFolder, run: "Run | None") -> dict[str, Any]:
    """Train to the end of the budget, and return what `result.json` says of the training."""
    config = module.config
    last = checkpoint.read(folder.last) if folder.last.exists() else None
    loggers: list[Logger] = [MetricsCSV(folder.metrics, last["global_step"] if last else 0)]
    if run is not None:
        loggers.append(WandbLogger(experiment=run))
    monitor = Monitor()
    callbacks = [monitor, Checkpointing(folder, config.checkpoint_minutes, monitor)]
    trainer = build_trainer(config, logger=loggers, callbacks=callbacks)

    with handlers_restored(), closing(monitor.progress):
        trainer.fit(module, datamodule=module.data, ckpt_path=folder.last if last else None)
    if last and last["global_step"] == trainer.global_step and trainer.is_global_zero:
        limits = (f"trainer.{key}={config.trainer[key]}" for key in BUDGET if config.trainer[key])
        print(f"Nothing was left to train within {' and '.join(limits)}.")
    device = hardware(trainer.strategy.root_device)
    steps_an_epoch = trainer.num_training_batches / trainer.accumulate_grad_batches
    return {
        "parameters": sum(p.numel() for p in module.parameters() if p.requires_grad),
        "train_questions": len(module.data.train),
        "train_seconds": round(monitor.train_seconds, 2),
        "steps": trainer.global_step,
        "epochs": round(trainer.global_step / steps_an_epoch, 3),
        "hardware": device if trainer.world_size == 1 else f"{trainer.world_size} × {device}",
    }
