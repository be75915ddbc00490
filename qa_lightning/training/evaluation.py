"""The torchmetrics `Metric` through which a network is scored while it trains."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from qa_lightning.batch import Batch
from qa_lightning.config import Config
from qa_lightning.data.batching import evaluation_batches
from qa_lightning.data.dataset import Questions
from qa_lightning.data.text.tokenizer import covering_tokens
from qa_lightning.data.vectors.table import Vectors
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.documents.long_texts import Parts
from qa_lightning.documents.passages import Passage
from qa_lightning.model.network import Network
from qa_lightning.model.pointers import Pointers
from qa_lightning.scoring.abstaining import Rule, whereabouts
from qa_lightning.scoring.metrics import MEANS, score
from qa_lightning.scoring.search import find_spans
from qa_lightning.scoring.steps import NO_SPAN
from qa_lightning.scoring.unanswerable import choose

Span = tuple[int, int]  # a first and a last token
NOT_ASKED = (-1, -1)  # the span of a question in a batch that the Trainer's limits left out


@dataclass
class AsRead:
    """Questions, and the rows that the network reads for them, as `qa evaluate` would."""

    questions: Questions
    parts: Parts
    rows: Questions

    @classmethod
    def of(
        cls, questions: Questions, window: int, vocabulary: Vocabulary, vectors: Vectors | None
    ) -> "AsRead":
        tokenizers = vocabulary.tokenizer, vocabulary.subwords
        parts = Parts.of(questions.corpus, questions.indices, window, *tokenizers)
        if parts.corpus is questions.corpus:
            return cls.whole(questions)
        lookup = vocabulary.look_up(parts.corpus.words, vectors)
        return cls(questions, parts, Questions(parts.corpus, lookup, spelling=questions.spelling))

    @classmethod
    def whole(cls, questions: Questions) -> "AsRead":
        return cls(questions, Parts(questions.corpus, [()] * len(questions)), questions)

    def in_context(self, question: int, row: int, passage: Passage, span: Span) -> Span:
        """From tokens of a row's passage to tokens of its question's whole context."""
        start, end = self.rows.corpus.characters(row, *span)
        first, length = self.questions.context[question]
        offsets = self.questions.corpus.offsets[first : first + length]
        return covering_tokens(offsets, *passage.in_document(start, end))


class Found(NamedTuple):
    """The best span of one row."""

    span: Span
    given: float  # its log-probability, given that the row holds an answer
    odds: float | None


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

    answers: list[Tensor]  # (B, 3): the row's position, and its best span's first and last token
    figures: list[Tensor]  # (B, 3): that span's log-probability, the row's odds, and its loss

    def __init__(self, read: AsRead, config: Config, **options: Any) -> None:
        super().__init__(**options)
        self.read, self.config, self.rule = read, config, Rule.of([config])
        self.add_state("answers", [], dist_reduce_fx="cat")
        self.add_state("figures", [], dist_reduce_fx="cat")

    def update(self, batch: Batch, pointers: Pointers) -> None:
        steps = pointers.for_search()
        first, last, given = find_spans(self.config.search, [steps])
        odds = np.zeros(len(given)) if steps.odds is None else steps.odds
        positions, loss = batch.examples, pointers.loss(batch.gold).float()
        spans, figures = np.column_stack([first, last]), np.column_stack([given, odds])
        self.answers.append(torch.column_stack([positions, positions.new_tensor(spans)]))
        self.figures.append(torch.column_stack([loss.new_tensor(figures), loss]))

    def compute(self) -> Evaluation:
        questions, rows = self.read.questions, self.read.rows
        answers, figures = (dim_zero_cat(x).numpy(force=True) for x in (self.answers, self.figures))
        found = {
            row: Found((first, last), given, odds if self.config.no_answer else None)
            for (row, first, last), (given, odds, _) in zip(
                answers.tolist(), figures.tolist(), strict=True
            )
        }
        spans, probabilities = self._answers(found)
        scored = score(*questions.answered_by(spans), choose(can_abstain=self.config.no_answer))
        scores = {key: scored[key] for key in MEANS if key in scored}
        positions, once = np.unique(answers[:, 0], return_index=True)
        has_loss = (rows.answer[positions, 0] >= 0) | ~rows.answerable[positions]
        if has_loss.any():
            scores["loss"] = float(figures[once, 2][has_loss].mean(dtype=np.float64))
        return Evaluation(spans, probabilities, scores)

    def _answers(self, found: dict[int, Found]) -> tuple[np.ndarray, np.ndarray]:
        """Each question's span and its probability. The rows of a long context compete."""
        count, complete = len(self.read.questions), len(found) == self.read.rows.usable.sum()
        spans = np.tile(NO_SPAN if complete else NOT_ASKED, (count, 1))
        probabilities = np.zeros(count, np.float32)
        for question, (rows, passages, priors) in enumerate(self.read.parts):
            if not any(row in found for row in rows):
                continue
            read = [found.get(row, Found(NO_SPAN, -math.inf, None)) for row in rows]
            holding, none = whereabouts([each.odds for each in read], priors)
            scores = [
                0 if passages and each.span == NO_SPAN else here * math.exp(each.given)
                for each, here in zip(read, holding, strict=True)
            ]
            best = scores.index(max(scores))
            span, probability = read[best].span, scores[best]
            if self.rule.abstains(probability, none):
                span, probability = NO_SPAN, none
            elif passages and span != NO_SPAN:
                span = self.read.in_context(question, rows[best], passages[best], span)
            spans[question], probabilities[question] = span, probability
        return spans, probabilities


@torch.no_grad()
def evaluate_alone(
    network: Network, read: AsRead, config: Config, device: torch.device
) -> Evaluation:
    """Outside a Trainer's loop, in this process only."""
    metric, training = SquadMetric(read, config, sync_on_compute=False), network.training
    network.eval()
    for positions in evaluation_batches(read.rows, config.data.batch_size, config.data.max_tokens):
        batch = read.rows[positions].map(partial(torch.tensor, device=device))
        metric.update(batch, network(batch))
    network.train(training)
    return metric.compute()
