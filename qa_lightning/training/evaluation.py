"""A network's answers to some questions, and their scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from qa_lightning.batch import Batch
from qa_lightning.config import Config
from qa_lightning.data.batching import evaluation_batches
from qa_lightning.data.dataset import Questions
from qa_lightning.model.network import Network
from qa_lightning.model.pointers import Pointers
from qa_lightning.model.search import InNumPy
from qa_lightning.scoring.metrics import MEANS, score
from qa_lightning.scoring.search import or_none

NO_ANSWER, NOT_ASKED = (0, -1), (-1, -1)  # as first and last tokens


def answer_rows(batch: Batch, pointers: Pointers, config: Config) -> np.ndarray:
    """(B, 5): each question's position, first and last token, loss, and answer's probability."""
    pointed, loss = InNumPy(pointers), pointers.loss(batch.gold)
    best = or_none(config.search.find([pointed]), pointed.odds, config.answer_bias)
    start, end, score = (each[:, 0] for each in best)
    positions, losses = batch.examples.numpy(force=True), loss.float().numpy(force=True)
    return np.stack([positions, start, end, losses, np.exp(score)], 1)


@dataclass
class Evaluation:
    spans: np.ndarray  # (questions, 2); `NOT_ASKED` where a Trainer limits the batches
    probabilities: np.ndarray  # (questions,)
    scores: dict[str, float]

    @classmethod
    def gathered(
        cls, questions: Questions, rows: list[np.ndarray], ranks: int, no_answer: bool
    ) -> "Evaluation":
        """From every rank's `answer_rows`, with each question counted once."""
        shares: list[Any] = [rows] * ranks
        if ranks > 1:
            torch.distributed.all_gather_object(shares, rows)
        joined = np.concatenate([batch for share in shares for batch in share])
        positions, at = np.unique(joined[:, 0].astype(int), return_index=True)
        complete = len(positions) == questions.usable.sum()
        spans = np.tile(NO_ANSWER if complete else NOT_ASKED, (len(questions), 1))
        probabilities = np.zeros(len(questions), np.float32)
        spans[positions], probabilities[positions] = joined[at, 1:3], joined[at, 4]
        scored = score(*questions.answered_by(spans), no_answer)
        known = (questions.answer[positions, 0] >= 0) | ~questions.answerable[positions]
        loss = {"loss": float(joined[at, 3][known].mean())} if known.any() else {}
        return cls(spans, probabilities, {k: scored[k] for k in MEANS if k in scored} | loss)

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
            rows.append(answer_rows(batch, network(batch), config))
        network.train(training)
        return cls.gathered(questions, rows, 1, config.no_answer)

    def stored(self) -> dict[str, Any]:
        """As a checkpoint holds it."""
        spans, probabilities = torch.from_numpy(self.spans).int(), torch.tensor(self.probabilities)
        return {"spans": spans, "probabilities": probabilities} | self.scores
