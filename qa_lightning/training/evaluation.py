"""The torchmetrics `Metric` through which a network is scored while it trains."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from qa_lightning.batch import Batch
from qa_lightning.config import Config
from qa_lightning.data.batching import evaluation_batches
from qa_lightning.data.dataset import Questions
from qa_lightning.model.network import Network
from qa_lightning.model.pointers import Pointers
from qa_lightning.scoring.abstaining import abstains, mean_odds, whereabouts
from qa_lightning.scoring.metrics import MEANS, score
from qa_lightning.scoring.search import find_spans
from qa_lightning.scoring.steps import NO_SPAN
from qa_lightning.scoring.unanswerable import choose

NOT_ASKED = (-1, -1)  # the span of a question in a batch that the Trainer's limits left out


@dataclass
class Evaluation:
    spans: np.ndarray  # (questions, 2): each answer's first and last token
    probabilities: np.ndarray  # (questions,)
    scores: dict[str, float]

    def stored(self) -> dict[str, Any]:
        """As a checkpoint holds it."""
        spans, probabilities = torch.from_numpy(self.spans).int(), torch.tensor(self.probabilities)
        return {"spans": spans, "probabilities": probabilities} | self.scores


class SquadMetric(Metric):
    """Gathers every rank's answers, and gives them to the project's scorer.

    torchmetrics' own `SQuAD` has no unanswerable questions, and would count a question twice where
    the ranks' batches are padded to one number.
    """

    answers: list[Tensor]  # (B, 3): the question's position, and its answer's first and last token
    figures: list[Tensor]  # (B, 2): the answer's probability, and the loss

    def __init__(self, questions: Questions, config: Config, **options: Any) -> None:
        super().__init__(**options)
        self.questions, self.config = questions, config
        self.add_state("answers", [], dist_reduce_fx="cat")
        self.add_state("figures", [], dist_reduce_fx="cat")

    def update(self, batch: Batch, pointers: Pointers) -> None:
        steps, spans, probabilities = [pointers.for_search()], [], []
        found = (column[:, 0].tolist() for column in find_spans(self.config.search, steps))
        for first, last, given, odds in zip(*found, mean_odds(steps), strict=True):
            (here,), none = whereabouts([odds])
            best = here * math.exp(given)
            empty = abstains(best, none, self.config.answer_bias)
            spans.append(NO_SPAN if empty else (first, last))
            probabilities.append(none if empty else best)
        positions, loss = batch.examples, pointers.loss(batch.gold).float()
        self.answers.append(torch.column_stack([positions, positions.new_tensor(spans)]))
        self.figures.append(torch.column_stack([loss.new_tensor(probabilities), loss]))

    def compute(self) -> Evaluation:
        questions = self.questions
        answers, figures = (dim_zero_cat(x).numpy(force=True) for x in (self.answers, self.figures))
        positions, once = np.unique(answers[:, 0], return_index=True)
        complete = len(positions) == questions.usable.sum()
        spans = np.tile(NO_SPAN if complete else NOT_ASKED, (len(questions), 1))
        probabilities = np.zeros(len(questions), np.float32)
        spans[positions], probabilities[positions] = answers[once, 1:], figures[once, 0]
        scored = score(*questions.answered_by(spans), choose(can_abstain=self.config.no_answer))
        scores = {key: scored[key] for key in MEANS if key in scored}
        has_loss = (questions.answer[positions, 0] >= 0) | ~questions.answerable[positions]
        if has_loss.any():
            scores["loss"] = float(figures[once, 1][has_loss].mean(dtype=np.float64))
        return Evaluation(spans, probabilities, scores)


@torch.no_grad()
def evaluate_alone(
    network: Network, questions: Questions, config: Config, device: torch.device
) -> Evaluation:
    """Outside a Trainer's loop, in this process only."""
    metric, training = SquadMetric(questions, config, sync_on_compute=False), network.training
    network.eval()
    for positions in evaluation_batches(questions, config.data.batch_size, config.data.max_tokens):
        batch = questions[positions].map(partial(torch.tensor, device=device))
        metric.update(batch, network(batch))
    network.train(training)
    return metric.compute()
