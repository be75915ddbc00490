"""What can be reported on: a run, a model file, or any system's predictions file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from qa_lightning.config import Config
from qa_lightning.data.configured_files import data_file
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.columns import ColumnNames
from qa_lightning.data.files.examples import Example, require_answers
from qa_lightning.data.files.predictions import read_predictions
from qa_lightning.errors import QAError
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.member import Member
from qa_lightning.scoring.metrics import scored_ones
from qa_lightning.storage.run_folder import RunFolder


@dataclass
class System:
    name: str
    examples: list[Example]
    predictions: dict[str, str]
    member: Member | None = None
    folder: RunFolder | None = None  # for its training curves
    scores: dict[str, float] | None = None  # each prediction's probability


def dev_file(config: Config, run: Path) -> Path:
    if path := data_file(config, "dev"):
        return path
    raise QAError(f"{run}: it was trained without a dev set; name a file with --data")


def scored_questions(folder: RunFolder) -> tuple[list[Example], dict[str, str]]:
    """The questions that gave a finished run its score, and its answers to them."""
    config, predictions = folder.config(), read_predictions(folder.predictions)
    dev = data_file(config, "dev")
    path = dev or Path(config.data.train or "")
    examples = Corpus.read(path, config.data.columns).examples
    if not predictions.keys() <= {example.id for example in examples}:
        raise QAError(f"{path}: it no longer holds the questions that {folder.path} answered")
    return [e for e in examples if e.id in predictions or (dev and not e.answers)], predictions


def from_predictions(path: Path, examples: list[Example], source: object) -> System:
    predictions = read_predictions(path)
    if not any(example.id in predictions for example in examples):
        raise QAError(f"{path}: none of its ids is a question of {source}")
    return System(str(path), examples, predictions)


def labelled_corpus(data: Path, columns: ColumnNames, or_unanswerable: bool = False) -> Corpus:
    corpus = Corpus.read(data, columns)
    require_answers(data, corpus.examples, corpus.notes, or_unanswerable)
    return corpus


def questions_for(
    engine: Engine, data: Path | None, columns: ColumnNames, or_unanswerable: bool = False
) -> tuple[Path, Corpus]:
    """Of `data`, or else of the first model's dev set."""
    if data is None:
        saved = engine.members[0].saved
        data, columns = dev_file(saved.config, saved.path), columns or saved.config.data.columns
    corpus = engine.read(data, columns)
    require_answers(data, corpus.examples, corpus.notes, or_unanswerable)
    return data, corpus


def load_systems(paths: Sequence[Path], data: Path | None, columns: ColumnNames) -> list[System]:
    """Without `data`, a predictions file is scored on the questions of the model beside it."""
    suffixes = (".json", ".jsonl", ".json.gz", ".jsonl.gz", ".csv", ".tsv")
    models = {p: _from_model(p, data, columns) for p in paths if not p.name.endswith(suffixes)}
    if data:
        source, examples = data, labelled_corpus(data, columns).examples
    elif models:
        source, examples = next((path, each.examples) for path, each in models.items())
    else:
        raise QAError(f"{paths[0]}: a predictions file needs its questions; name them with --data")
    return [models.get(path) or from_predictions(path, examples, source) for path in paths]


def _from_model(path: Path, data: Path | None, columns: ColumnNames) -> System:
    engine, folder = Engine([path]), RunFolder(path)
    (member,) = engine.members
    if data is None and folder.finished:
        examples, predictions = scored_questions(folder)
        if scores := _stored_scores(member, examples, predictions):
            return System(str(path), examples, predictions, member, folder, scores)
        corpus = Corpus.of(examples, Counter(), engine.tokenizer, engine.subwords)
    else:
        predictions, (_, corpus) = {}, questions_for(engine, data, columns)
    found = {e.id: best for e, (best,) in zip(corpus.examples, engine.answer(corpus), strict=True)}
    predictions = {name: answer.text for name, answer in found.items()} | predictions
    scores = {name: answer.score for name, answer in found.items()}
    curves = folder if folder.holds_run else None
    return System(str(path), corpus.examples, predictions, member, curves, scores)


def _stored_scores(
    member: Member, examples: list[Example], predictions: dict[str, str]
) -> dict[str, float] | None:
    """A checkpoint keeps those of the questions that picked it, which may be the scored ones."""
    config, stored = member.saved.config, member.saved.header.get("evaluation") or {}
    scores = stored.get("probabilities", [])
    picked_by_others = config.data.holdout and data_file(config, "dev")
    if picked_by_others or not len(scores) == len(predictions) == len(scored_ones(examples, True)):
        return None
    return dict(zip(predictions, scores.tolist(), strict=True))
