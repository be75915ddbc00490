"""The training step: from a batch to its loss, and the terms that make it up.

It keeps no state and never waits for the device. Seeding, the learning rate and logging stand
around it, in `module.py` and the callbacks.
"""

from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor, nn

from qa_lightning.batch import Batch
from qa_lightning.config import Config
from qa_lightning.data.dataset import Questions
from qa_lightning.errors import QAError
from qa_lightning.model.contracts import collected_terms
from qa_lightning.model.network import Network
from qa_lightning.model.pointers import Pointers
from qa_lightning.model.registry import losses

GROUPS = ("embedding", "encoder", "decoder")


class Outcome(NamedTuple):
    pointers: Pointers
    loss: Tensor  # one number
    terms: dict[str, Tensor]  # one number each


class Step:
    """Not an `nn.Module`, so that the loss stays out of the optimizer and the checkpoint."""

    def __init__(self, config: Config, network: Network, questions: Questions) -> None:
        self.network, self.shown = network, f"loss={config.loss['name']}"
        self._names = {group: f"{group}={config.part(group)}" for group in GROUPS}
        self.loss = losses.build(config.loss)
        self.loss.prepare(questions)
        if trained := [name for name, each in self.loss.named_parameters() if each.requires_grad]:
            raise QAError(
                f"{self.shown}: its parameter {trained[0]} would not be trained; freeze it with "
                "requires_grad_(False), or move it to a part that calls add_loss_term"
            )

    def parts(self) -> dict[str, nn.Module]:
        """By the overrides that choose them, such as `encoder=r_net`."""
        parts = {name: getattr(self.network, group) for group, name in self._names.items()}
        return parts | {self.shown: self.loss}

    def __call__(self, batch: Batch, start_only: bool = False) -> Outcome:
        with collected_terms() as added:
            pointers = self.network(batch)
        own = self.loss(pointers.start_only() if start_only else pointers, batch)
        if not isinstance(own, Mapping) or not own:
            raise QAError(f'{self.shown}: must return its terms by name, as in {{"mine": tensor}}')
        if twice := sorted(own.keys() & added.keys()):
            raise QAError(f"{self.shown}: a part adds a term named {twice[0]} too; rename one")
        terms = {name: value.mean() for name, value in own.items()} | added
        return Outcome(pointers, self.loss.total(terms), terms)
