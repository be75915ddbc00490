"""A saved model's answers to labelled questions, and their scores."""

from dataclasses import dataclass
from pathlib import Path

from qa_lightning.data.configured_files import data_file
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.columns import ColumnNames
from qa_lightning.data.files.examples import Source
from qa_lightning.data.notes import Notes
from qa_lightning.errors import QAError
from qa_lightning.inference.answers import Answer
from qa_lightning.inference.engine import Engine
from qa_lightning.scoring.metrics import score
from qa_lightning.scoring.unanswerable import Unanswerable, check_scorable, choose, notes_under


@dataclass
class Evaluated:
    corpus: Corpus
    answers: dict[str, Answer]  # by id, in the order of the questions
    unanswerable: Unanswerable

    @property
    def predictions(self) -> dict[str, str]:
        return {name: answer.text for name, answer in self.answers.items()}

    @property
    def scores(self) -> dict[str, float]:
        return score(self.corpus.examples, self.predictions, self.unanswerable)

    @property
    def notes(self) -> Notes:
        return notes_under(self.corpus.notes, self.unanswerable)


def evaluate(
    engine: Engine,
    data: Source | None = None,
    columns: ColumnNames = None,
    unanswerable: str | None = None,
) -> Evaluated:
    """On `data`, or else on the first model's dev set."""
    unanswerable = choose(unanswerable, can_abstain=engine.abstains)
    if data is None:
        data, columns = dev_file(engine), columns or engine.members[0].saved.config.data.columns
    corpus = engine.read(data, columns)
    check_scorable(data, corpus.examples, corpus.notes, unanswerable)
    return Evaluated(corpus, engine.best_answers(corpus), unanswerable)


def dev_file(engine: Engine) -> Path:
    saved = engine.members[0].saved
    if path := data_file(saved.config, "dev"):
        return path
    raise QAError(f"{saved.path}: it was trained without a dev set; name a file with --data")
