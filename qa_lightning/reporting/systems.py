"""What can be reported on: a run, a model file, or any system's predictions file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from qa_lightning.data.configured_files import data_file
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.columns import ColumnNames
from qa_lightning.data.files.examples import Example
from qa_lightning.data.files.predictions import read_predictions
from qa_lightning.errors import QAError
from qa_lightning.inference.answers import Answer
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.evaluation import evaluate
from qa_lightning.inference.member import Member
from qa_lightning.scoring.unanswerable import Unanswerable, check_scorable, choose, is_scored
from qa_lightning.storage.run_folder import RunFolder


@dataclass
class System:
    name: str
    examples: list[Example]
    predictions: dict[str, str]
    member: Member | None = None
    folder: RunFolder | None = None  # for its training curves
    scores: dict[str, float] | None = None  # each prediction's probability


def stored_questions(folder: RunFolder) -> tuple[list[Example], dict[str, str]]:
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


def completed(
    folder: RunFolder, examples: list[Example], predictions: dict[str, str]
) -> dict[str, str]:
    """A run that skipped the unanswerable questions answers them now, if they are to be scored."""
    if not (skipped := [example for example in examples if example.id not in predictions]):
        return predictions
    found = _answers(Engine([folder.path]), skipped)
    return predictions | {name: answer.text for name, answer in found.items()}


def load_systems(
    paths: Sequence[Path], data: Path | None, columns: ColumnNames, unanswerable: str | None
) -> tuple[list[System], Unanswerable]:
    """Without `data`, a predictions file is scored on the questions of the model beside it."""
    suffixes = (".json", ".jsonl", ".json.gz", ".jsonl.gz", ".csv", ".tsv")
    engines = {path: Engine([path]) for path in paths if not path.name.endswith(suffixes)}
    unanswerable = choose(unanswerable, can_abstain=any(e.abstains for e in engines.values()))
    models = {p: _from_model(p, e, data, columns, unanswerable) for p, e in engines.items()}
    if data:
        corpus = Corpus.read(data, columns)
        check_scorable(data, corpus.examples, corpus.notes, unanswerable)
        source, examples = data, corpus.examples
    elif models:
        source, examples = next((path, each.examples) for path, each in models.items())
    else:
        raise QAError(f"{paths[0]}: a predictions file needs its questions; name them with --data")
    systems = [models.get(path) or from_predictions(path, examples, source) for path in paths]
    return systems, unanswerable


def _from_model(
    path: Path, engine: Engine, data: Path | None, columns: ColumnNames, unanswerable: Unanswerable
) -> System:
    (member,), folder = engine.members, RunFolder(path)
    if data is None and folder.finished:
        examples, predictions = stored_questions(folder)
        if scores := _stored_scores(member, examples, predictions):
            return System(str(path), examples, predictions, member, folder, scores)
        found = _answers(engine, examples)
    else:
        evaluated = evaluate(engine, data, columns, unanswerable)
        examples, found, predictions = evaluated.corpus.examples, evaluated.answers, {}
    predictions = {name: answer.text for name, answer in found.items()} | predictions
    scores = {name: answer.score for name, answer in found.items()}
    curves = folder if folder.holds_run else None
    return System(str(path), examples, predictions, member, curves, scores)


def _answers(engine: Engine, examples: list[Example]) -> dict[str, Answer]:
    return engine.best_answers(Corpus.of(examples, Counter(), engine.tokenizer, engine.subwords))


def _stored_scores(
    member: Member, examples: list[Example], predictions: dict[str, str]
) -> dict[str, float] | None:
    """A checkpoint keeps those of the questions that picked it, which may be the scored ones."""
    config, stored = member.saved.config, member.saved.header.get("evaluation") or {}
    scores = stored.get("probabilities", [])
    picked_by_others = config.data.holdout and data_file(config, "dev")
    if picked_by_others or not len(scores) == len(predictions) == sum(
        is_scored(e, "score") for e in examples
    ):
        return None
    return dict(zip(predictions, scores.tolist(), strict=True))
