"""The negative log-likelihood of the gold answer, which both papers minimise."""

from torch import Tensor

from qa_lightning.batch import Batch
from qa_lightning.model import Loss, register_loss
from qa_lightning.model.pointers import Pointers


@register_loss("likelihood")
class Likelihood(Loss):
    def forward(self, pointers: Pointers, batch: Batch) -> dict[str, Tensor]:
        return {"likelihood": pointers.loss(batch.gold)}
