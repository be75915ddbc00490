"""The distillation of Hinton, Vinyals and Dean (2015): https://arxiv.org/abs/1503.02531"""

from collections.abc import Mapping
from typing import Annotated, Any

import torch
from msgspec import Meta
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from qa_lightning.batch import Batch
from qa_lightning.config import listed
from qa_lightning.data.dataset import Questions
from qa_lightning.model import Loss, register_loss
from qa_lightning.model.contracts import NeededTeacher
from qa_lightning.model.pointers import Pointers

Named = Annotated[str, Meta(min_length=1)]


@register_loss("distill")
class Distill(Loss):
    """(1 − w) · the gold answer's loss + w · T² · the cross-entropy with the teacher, at T."""

    capturable = True
    spans: Tensor  # (N, K, 2)
    targets: Tensor  # (N, K) the teacher's probabilities at T; zeros if it has no span
    holds: Tensor  # (N,) the probability that the context holds an answer

    def __init__(
        self,
        *,
        teacher: Named | Annotated[list[Named], Meta(min_length=1)],
        temperature: Annotated[float, Meta(ge=0.01, le=100)] = 2.0,
        weight: Annotated[float, Meta(ge=0, le=1)] = 0.5,
        int8: bool = False,
        wrong_paragraphs: bool = True,
    ) -> None:
        super().__init__()
        self.T, self.w = temperature, weight

    @classmethod
    def needs_teacher(cls, options: Mapping[str, Any]) -> NeededTeacher:
        how = {key: options[key] for key in ("int8", "wrong_paragraphs") if key in options}
        return NeededTeacher(listed(options["teacher"]), **how)

    def prepare(self, questions: Questions) -> None:
        assert questions.taught
        spans, log_p, none = map(torch.tensor, questions.taught)
        labels = torch.tensor(questions.answerable, dtype=none.dtype)
        self.register_buffer("spans", spans)
        self.register_buffer("targets", (log_p / self.T).softmax(1).nan_to_num(0))
        self.register_buffer("holds", torch.where(none.isnan(), labels, 1 - none))

    def forward(self, pointers: Pointers, batch: Batch) -> dict[str, Tensor]:
        log_p = (pointers.boundaries() / self.T).log_softmax(2)  # (B, S, P), for S of 1 or 2
        positions = self.spans[batch.examples].mT[:, : log_p.shape[1]]  # (B, S, K)
        # Summed over the teacher's spans, this is the cross-entropy with its starts and its ends.
        entropy = -(self.targets[batch.examples] * log_p.gather(2, positions).sum(1)).sum(1)
        terms = {
            "likelihood": (1 - self.w) * pointers.loss(batch.gold),
            "teacher": self.w * self.T**2 * entropy,
        }
        if (odds := pointers.odds) is not None:
            holds = self.holds[batch.examples].to(odds.dtype)
            whether = binary_cross_entropy_with_logits(odds, holds, reduction="none")
            terms["teacher_abstains"] = self.w * whether
        return terms
