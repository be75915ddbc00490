"""A saved model's answers to labelled questions, and their scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from qa_lightning.config import Search
from qa_lightning.data.configured_files import data_file
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.columns import ColumnNames, check_columns
from qa_lightning.data.files.examples import Source, name_of
from qa_lightning.data.notes import Notes
from qa_lightning.data.summary import long_answers
from qa_lightning.documents.collection import Documents
from qa_lightning.errors import QAError
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.questions import Asked
from qa_lightning.scoring.competition import Answer
from qa_lightning.scoring.metrics import score
from qa_lightning.scoring.unanswerable import Unanswerable, check_scorable, choose, notes_under


@dataclass
class Evaluated:
    corpus: Corpus
    answers: dict[str, Answer]  # by id, in the order of the questions
    unanswerable: Unanswerable
    search: Search

    @property
    def predictions(self) -> dict[str, str]:
        return {name: answer.text for name, answer in self.answers.items()}

    @property
    def scores(self) -> dict[str, float]:
        return score(self.corpus.examples, self.predictions, self.unanswerable)

    @property
    def notes(self) -> Notes:
        repairs = notes_under(self.corpus.notes, self.unanswerable)
        return repairs + long_answers(self.corpus, self.search)


def evaluate(
    engine: Engine,
    data: Source | None = None,
    columns: ColumnNames = None,
    unanswerable: str | None = None,
    documents: Documents | None = None,
) -> Evaluated:
    """On `data`, or else on the first model's dev set."""
    sources = [] if data is None else [data]
    return next(evaluate_each(engine, sources, columns, unanswerable, documents))


def evaluate_each(
    engine: Engine,
    sources: Sequence[Source],
    columns: ColumnNames = None,
    unanswerable: str | None = None,
    documents: Documents | None = None,
) -> Iterator[Evaluated]:
    """All are read before any is answered, so that a bad file fails at once.

    A name in `columns` must be in one of them, unless the model was trained with these names.
    With documents, unanswerable questions are scored by default, whatever the model.
    """
    trained = engine.members[0].saved.config.data.columns
    if not sources:
        sources, columns = [dev_file(engine)], columns or trained
    corpora = [(source, engine.read(source, columns, documents)) for source in sources]
    of_documents = any(isinstance(each, Asked) and each.documents for _, each in corpora)
    unanswerable = choose(unanswerable, can_abstain=engine.abstains or of_documents)
    if columns != trained:
        check_columns(columns, {name_of(source): corpus.fields for source, corpus in corpora})
    for source, corpus in corpora:
        check_scorable(source, corpus.examples, corpus.notes, unanswerable)
    for _, corpus in corpora:
        yield Evaluated(corpus, engine.best_answers(corpus), unanswerable, engine.search)


def dev_file(engine: Engine) -> Path:
    saved = engine.members[0].saved
    if path := data_file(saved.config, "dev"):
        return path
    raise QAError(f"{saved.path}: it names no dev set; name a file with --data")
