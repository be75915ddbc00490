"""The one LightningModule: embedding, encoder, decoder, loss and search."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule

from qa_lightning.batch import Batch
from qa_lightning.config import Config
from qa_lightning.errors import QAError
from qa_lightning.model.fast import backends
from qa_lightning.model.network import Network
from qa_lightning.storage import checkpoint
from qa_lightning.storage.migrations import upgrade_checkpoint
from qa_lightning.training.datamodule import SquadData
from qa_lightning.training.evaluation import SquadMetric
from qa_lightning.training.graphs import GraphedStep
from qa_lightning.training.monitor import Monitor
from qa_lightning.training.optimizers import Average, Plateau, build_optimizer, scheduled_share
from qa_lightning.training.step import Step


class QAModule(LightningModule):
    def __init__(self, config: Config, network: Network, data: SquadData) -> None:
        super().__init__()
        self.config, self.network, self.data = config, network, data
        self.step = Step(config, network, data.trained)
        self.graphs = GraphedStep(self.step) if config.cuda_graphs else None
        self.monitor, self.plateau = Monitor(), Plateau()
        self.average = Average(network, config.optimizer.average)
        self.position = (0, 0)  # the epoch, and how many of its batches are done
        self.backends: dict[str, str] = {}  # by layer; a resumed run keeps them
        self.scores: dict[str, float] = {}  # of the latest evaluation
        self._weights: list[torch.nn.Parameter] = []
        self._full_rates: list[float] = []  # by the optimizer's group
        self._evaluation: dict[str, Any] = {}
        self._metrics: dict[str, SquadMetric] = {}

    @property
    def epochs(self) -> float:
        """How many are done."""
        epoch, done = self.position
        return epoch + (done / self.trainer.num_training_batches if done else 0)

    @property
    def accumulating(self) -> bool:
        """Whether the latest batch's gradients still wait for their optimizer step."""
        trainer, done = self.trainer, self.position[1]
        ends_epoch = trainer.is_last_batch or done == trainer.num_training_batches
        return done % trainer.accumulate_grad_batches != 0 and not ends_epoch

    def configure_callbacks(self) -> Callback:
        return self.monitor

    def configure_optimizers(self) -> torch.optim.Optimizer:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        groups: list[dict[str, Any]] = [{"params": trained}]
        own = set(self.network.embedding.own_group()) & set(trained)
        if own and self.config.embedding.lr:
            groups = [
                {"params": [parameter for parameter in trained if parameter not in own]},
                {"params": [p for p in trained if p in own], "lr": self.config.embedding.lr},
            ]
        # A fused optimizer unscales fp16 gradients itself, which is too late for clipping.
        scaled = self.trainer.precision == "16-mixed"
        if scaled and self.config.optimizer.options.get("fused"):
            raise QAError("optimizer.fused: gradients cannot be clipped with it under 16-mixed")
        fused = not scaled and self.device.type in ("cpu", "cuda")
        optimizer = build_optimizer(self.config.optimizer, self.network, groups, fused)
        self._full_rates = [group["lr"] for group in optimizer.param_groups]
        return optimizer

    def training_step(self, batch: Batch, batch_index: int) -> dict[str, Any]:
        """Callbacks get the result as `outputs`. Under accumulation, Lightning scales `loss`."""
        self._seed_dropout(batch_index)
        self.position = self.current_epoch, batch_index + 1
        step = self.graphs or self.step
        found = step(batch, self.current_epoch < self.config.start_only_epochs)
        terms = {name: value.detach() for name, value in found.terms.items()}
        return {"loss": found.loss, "batch_loss": found.loss.detach(), "terms": terms}

    def _seed_dropout(self, batch_index: int) -> None:
        """By the step, so that a resumed run has no random state to restore."""
        entropy = [self.config.seed, self.global_rank, self.current_epoch, batch_index]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        if self.device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.get_device_module(self.device).manual_seed(seed)

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: Any = None, gradient_clip_algorithm: Any = None
    ) -> None:
        """A Trainer's own `gradient_clip_val` comes on top of `optimizer.clip_norm`."""
        limit = self.config.optimizer.clip_norm
        self.monitor.add_gradient_norm(torch.nn.utils.clip_grad_norm_(self._weights, limit))
        # Lightning's `clip_gradients` refuses a fused optimizer even in bf16, which has no scaling.
        if gradient_clip_val and gradient_clip_algorithm == "value":
            torch.nn.utils.clip_grad_value_(self.parameters(), gradient_clip_val)
        elif gradient_clip_val:
            torch.nn.utils.clip_grad_norm_(self.parameters(), gradient_clip_val)

    def optimizer_step(self, *arguments: Any, **named: Any) -> None:
        super().optimizer_step(*arguments, **named)
        self.average.update(self.global_step)

    def on_fit_start(self) -> None:
        on_all_ranks = self.trainer.strategy.reduce_boolean_decision
        self.backends, line = backends.settle(
            self.network, self.device, self.backends, on_all_ranks
        )
        if self.trainer.is_global_zero:
            print(f"  back end {line}", flush=True)

    def on_train_start(self) -> None:
        self.step.loss.to(self.device)
        self._weights = list(self.parameters())  # finding them takes as long as clipping does
        self._set_rates()

    def on_train_end(self) -> None:
        if self.graphs:
            self.graphs.release()

    def on_train_batch_end(self, *_: Any) -> None:
        self._set_rates()

    def next_rate_share(self) -> float:
        options, total = self.config.optimizer, self.trainer.estimated_stepping_batches
        return self.plateau.share * scheduled_share(options, self.global_step, total)

    def _set_rates(self) -> None:
        """For the next step. Without a schedule they are left to the Trainer's user."""
        options = self.config.optimizer
        if options.schedule or options.warmup or options.decay:
            groups = self.trainer.optimizers[0].param_groups
            for group, rate in zip(groups, self._full_rates, strict=False):
                group["lr"] = rate * self.next_rate_share()

    def on_validation_start(self) -> None:
        self.average.swap()

    def on_validation_end(self) -> None:
        self.average.swap()  # after the callbacks, so `best.ckpt` holds what was scored

    def on_validation_epoch_start(self) -> None:
        self._metrics = {
            name: SquadMetric(questions, self.config).to(self.device)
            for name, questions in self.data.evaluated.items()
        }

    def validation_step(self, batch: Batch, batch_index: int, dataloader_idx: int) -> None:
        list(self._metrics.values())[dataloader_idx].update(batch, self.network(batch))

    def on_validation_epoch_end(self) -> None:
        if self.trainer.sanity_checking:
            return
        self.scores = {}
        for name, metric in self._metrics.items():
            found = metric.compute()
            self.scores |= {f"{name}/{key}": value for key, value in found.scores.items()}
            if name == self.data.selection_name:
                self._evaluation = {"split": name, "step": self.global_step} | found.stored()
        # Lightning would count steps from 0 and epochs in whole numbers.
        when = {"step": self.global_step} | self.monitor.when(self)
        self.log_dict({key: float(value) for key, value in (when | self.scores).items()})
        if self.config.optimizer.schedule == "plateau" and self.trainer.state.fn == "fit":
            self.plateau.update(self._evaluation["f1"], self.config.optimizer)
            self._set_rates()

    def after_evaluation(self) -> dict[str, Any]:
        """The part of the training state that an evaluation changes."""
        return {"plateau": asdict(self.plateau), "scores": self.scores}

    def header(self) -> dict[str, Any]:
        """What makes a checkpoint stand alone."""
        return checkpoint.describe(self.config, self.data.vocabulary, self.data.vectors_sha256)

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        header = contents[checkpoint.KEY] = self.header()
        header["training"] = {
            "data": self.data.fingerprint,
            "teacher": self.data.teacher_fingerprint,
            "checksums": self.data.checksums,
            "ranks": self.trainer.world_size,
        }
        if self._evaluation.get("step") == self.global_step:
            header["evaluation"] = self._evaluation
        if "optimizer_states" in contents:
            state: dict[str, Any] = {
                "average": self.average.weights,
                "position": list(self.position),
            }
            state["backends"] = self.backends
            header["training"] |= state | self.after_evaluation()

    def on_load_checkpoint(self, contents: dict[str, Any]) -> None:
        if "optimizer_states" not in contents:
            return
        upgrade_checkpoint(contents[checkpoint.KEY], contents)  # a user's Trainer reads it itself
        state = contents[checkpoint.KEY]["training"]
        self.average.weights, self.scores = state["average"], state["scores"]
        self.plateau, self.backends = Plateau(**state["plateau"]), state["backends"]
        self.position = self.data.resume_at = tuple(state["position"])
