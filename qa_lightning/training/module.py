"""The one LightningModule: embedding, encoder, decoder and search."""

from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor

from qa_lightning import checkpoint
from qa_lightning.batch import Batch
from qa_lightning.config import Config
from qa_lightning.data.datamodule import SquadData
from qa_lightning.data.dataset import Questions
from qa_lightning.model.network import Network
from qa_lightning.training.averaging import Average
from qa_lightning.training.metrics import score

OPTIMIZERS = {"adam": torch.optim.Adam, "adamax": torch.optim.Adamax}


class QAModule(LightningModule):
    def __init__(self, config: Config, network: Network, data: SquadData) -> None:
        super().__init__()
        self.config, self.network, self.data = config, network, data
        self.gradient_norm = torch.zeros(())
        self.average = Average(network, config.optimizer.average)
        self.scores: dict[str, float] = {}  # of the latest evaluation
        self._evaluation: dict[str, Any] = {}
        self._answers: list[list[Tensor]] = []

    def configure_optimizers(self) -> torch.optim.Optimizer:
        options = self.config.optimizer
        # A fused optimizer unscales fp16 gradients itself, which is too late for clipping.
        fused = options.name == "adam" and self.trainer.precision != "16-mixed"
        return OPTIMIZERS[options.name](
            [parameter for parameter in self.parameters() if parameter.requires_grad],
            lr=options.lr,
            betas=options.betas,
            weight_decay=options.weight_decay,
            **({"fused": True} if fused else {}),
        )

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        # Dropout is seeded by the step, so a resumed run has no random state to restore.
        entropy = [self.config.seed, self.global_rank, self.current_epoch, batch_index]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        if self.device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.get_device_module(self.device).manual_seed(seed)
        return self.network(batch).loss(batch.gold).mean()

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        """The rate is a function of the step alone, so a resumed run has no schedule to restore."""
        options, total = self.config.optimizer, self.trainer.estimated_stepping_batches
        rising = (self.global_step + 1) / max(1, options.warmup * total)
        falling = max(1, total - self.global_step) / max(1, options.decay * total)
        for group in optimizer.param_groups:
            group["lr"] = options.lr * min(1, rising, falling)

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        limit = self.config.optimizer.clip_norm
        self.gradient_norm = torch.nn.utils.clip_grad_norm_(self.parameters(), limit, foreach=True)

    def optimizer_step(self, *arguments: Any, **named: Any) -> None:
        super().optimizer_step(*arguments, **named)
        self.average.update(self.global_step)

    def on_validation_start(self) -> None:
        self.average.swap()

    def on_validation_end(self) -> None:
        self.average.swap()  # after the callbacks, so `best.ckpt` holds what was scored

    def on_validation_epoch_start(self) -> None:
        self._answers = [[] for _ in self.data.evaluated]

    def validation_step(self, batch: Batch, batch_index: int, dataloader_idx: int) -> None:
        pointers = self.network(batch)
        start, end, _ = self.config.search([pointers])
        columns = [batch.examples, start[:, 0], end[:, 0], pointers.loss(batch.gold)]
        self._answers[dataloader_idx].append(torch.stack([c.float() for c in columns], 1))

    def on_validation_epoch_end(self) -> None:
        self.scores = {}
        for (name, questions), rows in zip(self.data.evaluated.items(), self._answers, strict=True):
            spans, loss = self._gather(torch.cat(rows).cpu(), questions)
            scores = score(questions.examples, questions.predictions(spans.tolist()))
            scores = {key: scores[key] for key in ("exact_match", "f1")}
            self.scores |= {f"{name}/{key}": value for key, value in (scores | loss).items()}
            if questions is self.data.selection:
                self._evaluation = {
                    "split": name,
                    "step": self.global_step,
                    "spans": spans,
                } | scores

    def _gather(self, rows: Tensor, questions: Questions) -> tuple[Tensor, dict[str, float]]:
        """All ranks' answers in the questions' order, each once, and their mean loss."""
        shares: list[Any] = [rows.numpy()] * self.trainer.world_size
        if len(shares) > 1:
            torch.distributed.all_gather_object(shares, rows.numpy())
        joined = np.concatenate(shares)
        joined = joined[np.unique(joined[:, 0], return_index=True)[1]]
        losses = joined[questions.answer[:, 0] >= 0, 3]
        loss = {"loss": float(losses.mean())} if len(losses) else {}
        return torch.from_numpy(joined[:, 1:3]).int(), loss

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        header = checkpoint.describe(self.config, self.data.vocabulary, self.data.vectors_sha256)
        header["training"] = {"data": self.data.fingerprint, "ranks": self.trainer.world_size}
        if self._evaluation.get("step") == self.global_step:
            header["evaluation"] = self._evaluation
        if "optimizer_states" in contents:
            header["training"]["average"] = self.average.weights
        contents[checkpoint.KEY] = header

    def on_load_checkpoint(self, contents: dict[str, Any]) -> None:
        self.average.weights = contents[checkpoint.KEY]["training"].get("average", [])
