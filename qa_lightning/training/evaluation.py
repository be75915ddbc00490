"""The torchmetrics `Metric` through which a network is scored while it trains."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from qa_lightning import seams
from qa_lightning.batch import Batch
from qa_lightning.config import Config
from qa_lightning.data.batching import evaluation_batches
from qa_lightning.data.dataset import Questions
from qa_lightning.data.text.tokenizer import covering_tokens
from qa_lightning.data.vectors.table import Vectors
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.model.network import Network
from qa_lightning.model.pointers import Pointers
from qa_lightning.scoring.abstaining import Rule
from qa_lightning.scoring.competition import Answer, Reading, compete
from qa_lightning.scoring.metrics import MEANS, score
from qa_lightning.scoring.search import find_spans, steps_needed
from qa_lightning.scoring.steps import NO_SPAN, Steps
from qa_lightning.scoring.unanswerable import choose
from qa_lightning.training.loader import Loader

NOT_ASKED = (-1, -1)  # the span of a question in a batch that the Trainer's limits left out
WAITING_SCORES = 2**22  # the most log-probabilities that stay on the device to be searched


@dataclass
class AsRead:
    """Questions, and the rows that the network reads for them, as `qa evaluate` would."""

    questions: Questions
    rows: Questions
    parts: "seams.Parts | None" = None  # if some contexts are read as their best passages

    @classmethod
    def of(
        cls, questions: Questions, window: int, vocabulary: Vocabulary, vectors: Vectors | None
    ) -> "AsRead":
        if not (parts := seams.passages_of(questions, window, vocabulary)):
            return cls(questions, questions)
        lookup = vocabulary.look_up(parts.corpus.words, vectors)
        return cls(questions, Questions(parts.corpus, lookup, spelling=questions.spelling), parts)

    def by_question(self, rows: Sequence[Reading]) -> Iterable[tuple[list[Reading], list[float]]]:
        return self.parts.by_question(rows) if self.parts else (([row], [0.0]) for row in rows)

    def in_tokens(self, question: int, answer: Answer) -> tuple[int, int]:
        first, length = self.questions.context[question]
        offsets = self.questions.corpus.offsets[first : first + length]
        return covering_tokens(offsets, answer.start, answer.end) if answer.text else NO_SPAN

    def answers(self, evaluation: Mapping[str, Any]) -> dict[str, Answer]:
        """By id, from an evaluation of these questions."""
        corpus, answers = self.questions.corpus, {}
        columns = self.questions.indices, evaluation["spans"], evaluation["probabilities"]
        for i, span, probability in zip(*(each.tolist() for each in columns), strict=True):
            if tuple(span) != NOT_ASKED:
                example, (start, end) = corpus.examples[i], corpus.characters(i, *span)
                answers[example.id] = Answer(example.context[start:end], start, end, probability)
        return answers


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
        self._waiting: list[tuple[Tensor, Tensor, Callable[[], Steps]]] = []
        self._waiting_scores = 0

    def update(self, batch: Batch, pointers: Pointers) -> None:
        """The search runs on the host, so it is put off: each one would wait for the device."""
        B, P = batch.context.words.shape
        count, loss = steps_needed(self.config.search, P), pointers.loss(batch.gold).float()
        self._waiting.append((batch.examples.clone(), loss, pointers.for_later_search(count)))
        self._waiting_scores += B * P * count
        if self._waiting_scores >= WAITING_SCORES:
            self._search()

    def _search(self) -> None:
        for positions, loss, for_search in self._waiting:
            steps = for_search()
            first, last, given = find_spans(self.config.search, [steps])
            odds = np.zeros(len(given)) if steps.odds is None else steps.odds
            spans, figures = np.column_stack([first, last]), np.column_stack([given, odds])
            self.answers.append(torch.column_stack([positions, positions.new_tensor(spans)]))
            self.figures.append(torch.column_stack([loss.new_tensor(figures), loss]))
        self._waiting, self._waiting_scores = [], 0

    def sync(self, *arguments: Any, **named: Any) -> None:
        """torchmetrics calls it before `compute`, with one rank too."""
        self._search()
        super().sync(*arguments, **named)

    def compute(self) -> Evaluation:
        questions, rows = self.read.questions, self.read.rows
        answers, figures = (dim_zero_cat(x).numpy(force=True) for x in (self.answers, self.figures))
        readings = [Reading([], None)] * len(rows)
        for (row, *span), (given, odds, _) in zip(answers.tolist(), figures.tolist(), strict=True):
            odds = odds if self.config.no_answer else None
            readings[row] = Reading.of(rows.corpus, rows.indices[row], [(*span, given)], odds)
        positions, once = np.unique(answers[:, 0], return_index=True)
        spans, probabilities = self._best(readings, complete=len(positions) == rows.usable.sum())
        scored = score(*questions.answered_by(spans), choose(can_abstain=self.config.no_answer))
        scores = {key: scored[key] for key in MEANS if key in scored}
        has_loss = (rows.answer[positions, 0] >= 0) | ~rows.answerable[positions]
        if has_loss.any():
            scores["loss"] = float(figures[once, 2][has_loss].mean(dtype=np.float64))
        return Evaluation(spans, probabilities, scores)

    def _best(self, readings: list[Reading], complete: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each question's span and its probability."""
        count = len(self.read.questions)
        spans, probabilities = np.tile(NOT_ASKED, (count, 1)), np.zeros(count, np.float32)
        for n, (found, priors) in enumerate(self.read.by_question(readings)):
            if complete or any(each.answers for each in found):
                best = compete(found, priors, None, self.rule)[0]
                spans[n], probabilities[n] = self.read.in_tokens(n, best), best.score
        return spans, probabilities


@torch.no_grad()
def evaluate_alone(
    network: Network, read: AsRead, config: Config, device: torch.device
) -> Evaluation:
    """Outside a Trainer's loop, in this process only."""
    metric, training = SquadMetric(read, config, sync_on_compute=False), network.training
    network.eval()
    batches = evaluation_batches(read.rows, config.data.batch_size, config.data.max_tokens)
    for batch in Loader(read.rows, len(batches), batches.copy, device):
        metric.update(batch, network(batch))
    network.train(training)
    return metric.compute()
