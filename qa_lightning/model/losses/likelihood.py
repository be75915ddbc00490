"""The gold answer's negative log-likelihood, which both papers minimise, and its smoothed form."""

from torch import Tensor

from qa_lightning.batch import Batch
from qa_lightning.config import Rate
from qa_lightning.model import Loss, register_loss
from qa_lightning.model.pointers import Pointers, negative_log_likelihood


@register_loss("likelihood")
class Likelihood(Loss):
    capturable = True

    def forward(self, pointers: Pointers, batch: Batch) -> dict[str, Tensor]:
        return {"likelihood": pointers.loss(batch.gold)}


@register_loss("label_smoothing")
class LabelSmoothing(Loss):
    """Each step's target gives 1 - ε to the gold position, and spreads ε evenly over all.

    After Szegedy et al. (2015): https://arxiv.org/abs/1512.00567
    """

    capturable = True

    def __init__(self, *, epsilon: Rate = 0.1) -> None:
        super().__init__()
        self.epsilon = epsilon

    def forward(self, pointers: Pointers, batch: Batch) -> dict[str, Tensor]:
        return {"label_smoothing": pointers.loss(batch.gold, self.criterion)}

    def criterion(self, log_p: Tensor, target: Tensor) -> Tensor:
        # torch's own `label_smoothing` would spread ε over the padding too.
        real = log_p.exp() > 0  # (B, N); every decoder gives the padding no probability
        uniform = -log_p.where(real, 0).sum(1) / real.sum(1)
        return (1 - self.epsilon) * negative_log_likelihood(log_p, target) + self.epsilon * uniform
