"""A network's answers to some questions, and their scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qa_lightning.batch import Batch
from qa_lightning.config import Config
from qa_lightning.data.batching import evaluation_batches
from qa_lightning.data.dataset import Questions
from qa_lightning.data.metrics import score
from qa_lightning.model.network import Network
from qa_lightning.model.search import find_spans
from qa_lightning.spans import Spans

NO_ANSWER, NOT_ASKED = (0, -1), (-1, -1)  # as first and last tokens


def answer_rows(batch: Batch, spans: Spans, loss: Tensor) -> np.ndarray:
    """(B, 4): each question's position, first and last token, and loss."""
    positions, losses = batch.examples.numpy(force=True), loss.float().numpy(force=True)
    return np.stack([positions, spans.start[:, 0], spans.end[:, 0], losses], 1)


@dataclass
class Evaluation:
    spans: np.ndarray  # (questions, 2); `NOT_ASKED` where a Trainer limits the batches
    scores: dict[str, float]

    @classmethod
    def gathered(cls, questions: Questions, rows: list[np.ndarray], ranks: int) -> "Evaluation":
        """From every rank's `answer_rows`, with each question counted once."""
        shares: list[Any] = [rows] * ranks
        if ranks > 1:
            torch.distributed.all_gather_object(shares, rows)
        joined = np.concatenate([batch for share in shares for batch in share])
        positions, at = np.unique(joined[:, 0].astype(int), return_index=True)
        complete = len(positions) == questions.usable.sum()
        spans = np.tile(NO_ANSWER if complete else NOT_ASKED, (len(questions), 1))
        spans[positions] = joined[at, 1:3]
        scored = score(*questions.answered_by(spans))
        losses = joined[at, 3][questions.answer[positions, 0] >= 0]
        loss = {"loss": float(losses.mean())} if len(losses) else {}
        return cls(spans, {key: scored[key] for key in ("exact_match", "f1")} | loss)

    @classmethod
    @torch.no_grad()
    def of(
        cls, network: Network, questions: Questions, config: Config, device: torch.device
    ) -> "Evaluation":
        """Outside a Trainer, by this process alone."""
        rows, training = [], network.training
        network.eval()
        for positions in evaluation_batches(
            questions, config.data.batch_size, config.data.max_tokens
        ):
            batch = questions[positions].map(lambda x: torch.tensor(x, device=device))
            pointers = network(batch)
            spans = find_spans(config.search, [pointers])
            rows.append(answer_rows(batch, spans, pointers.loss(batch.gold)))
        network.train(training)
        return cls.gathered(questions, rows, 1)

    def stored(self) -> dict[str, Any]:
        """As a checkpoint holds it."""
        return {"spans": torch.from_numpy(self.spans).int()} | self.scores
